"""CompenHR's geometric network.

Layers keep the authors' names, so that their state dictionaries load.
"""

from torch import Tensor, nn
from torch.nn import functional

from procam.baselines.compensation.warping import SplineWarp


class GANet(SplineWarp):
    """A spline of 5×5 control points, refined by a small attention network."""

    def __init__(
        self, affine: Tensor, camera_size: tuple[int, int], output_size: tuple[int, int]
    ) -> None:
        super().__init__(
            affine,
            camera_size,
            output_size,
            controls_per_side=5,
            refinement=_Refinement(),
            side_multiple_px=16,
        )


class _Refinement(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(2, 32, 7, 4, 3)
        self.conv2 = nn.Conv2d(32, 64, 3, 1, 1)
        self.conv31 = nn.Conv2d(64, 64, 7, 4, 3)
        self.conv32 = nn.Conv2d(64, 128, 3, 1, 1)
        self.conv33 = nn.Conv2d(128, 64, 3, 1, 1)
        self.conv3f = nn.Conv2d(64, 64, 1)
        self.trans2 = nn.ConvTranspose2d(64, 64, 4, 4)
        self.conv3 = nn.Conv2d(64, 32, 3, 1, 1)
        self.conv2f = nn.Conv2d(32, 32, 1)
        self.trans1 = nn.ConvTranspose2d(32, 2, 4, 4)

    def forward(self, grid: Tensor) -> Tensor:
        fine = self.conv1(grid).relu()
        coarse = self.conv31(self.conv2(fine).relu()).relu()
        coarse = self.conv33(self.conv32(coarse).relu()).relu() * self.conv3f(coarse).sigmoid()
        raised = self.conv3(functional.leaky_relu(self.trans2(coarse))).relu()
        return functional.leaky_relu(self.trans1(raised * self.conv2f(fine).sigmoid()))
