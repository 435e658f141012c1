"""CmpSt's geometric network.

Layers keep the authors' names, so that their state dictionaries load.
"""

from torch import Tensor, nn

from procam.baselines.compensation.warping import SplineWarp


class WarpingNet(SplineWarp):
    """A spline of 6×6 control points, refined by four plain layers."""

    def __init__(
        self,
        affine: Tensor,
        camera_size: tuple[int, int],
        output_size: tuple[int, int],
        align_corners: bool = False,
        side_multiple_px: int = 4,
    ) -> None:
        refinement = nn.Sequential(
            nn.Conv2d(2, 32, 3, 2, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(32, 64, 3, 2, 1),
            nn.ReLU(inplace=True),
            nn.ConvTranspose2d(64, 32, 2, 2),
            nn.ReLU(inplace=True),
            nn.ConvTranspose2d(32, 2, 2, 2),
            nn.LeakyReLU(0.1),
        )
        super().__init__(
            affine,
            camera_size,
            output_size,
            controls_per_side=6,
            refinement=refinement,
            side_multiple_px=side_multiple_px,
            align_corners=align_corners,
        )
