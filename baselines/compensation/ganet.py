"""CompenHR's geometric network.

Layers keep the authors' names, so that their state dictionaries load.
"""

from collections.abc import Collection

from torch import Tensor, nn
from torch.nn import functional

from procam.baselines.compensation.warping import SplineWarp

GATES = ("r1", "r2")


class GANet(SplineWarp):
    """A spline of 5×5 control points, refined by a small attention network."""

    def __init__(
        self,
        affine: Tensor,
        camera_size: tuple[int, int],
        output_size: tuple[int, int],
        gates: Collection[str] = GATES,
    ) -> None:
        refinement = _Refinement()
        super().__init__(
            affine,
            camera_size,
            output_size,
            controls_per_side=5,
            refinement=refinement,
            side_multiple_px=16,
        )
        # Dropped afterwards, so that a seed gives the other layers the same weights.
        if "r1" not in gates:
            refinement.conv3f = None
        if "r2" not in gates:
            refinement.conv2f = None


class _Refinement(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(2, 32, 7, 4, 3)
        self.conv2 = nn.Conv2d(32, 64, 3, 1, 1)
        self.conv31 = nn.Conv2d(64, 64, 7, 4, 3)
        self.conv32 = nn.Conv2d(64, 128, 3, 1, 1)
        self.conv33 = nn.Conv2d(128, 64, 3, 1, 1)
        self.conv3f: nn.Module | None = nn.Conv2d(64, 64, 1)
        self.trans2 = nn.ConvTranspose2d(64, 64, 4, 4)
        self.conv3 = nn.Conv2d(64, 32, 3, 1, 1)
        self.conv2f: nn.Module | None = nn.Conv2d(32, 32, 1)
        self.trans1 = nn.ConvTranspose2d(32, 2, 4, 4)

    def forward(self, grid: Tensor) -> Tensor:
        fine = self.conv1(grid).relu()
        coarse = self.conv31(self.conv2(fine).relu()).relu()
        coarse = _gated(self.conv33(self.conv32(coarse).relu()).relu(), self.conv3f, coarse)
        raised = self.conv3(functional.leaky_relu(self.trans2(coarse))).relu()
        return functional.leaky_relu(self.trans1(_gated(raised, self.conv2f, fine)))


def _gated(features: Tensor, gate: nn.Module | None, by: Tensor) -> Tensor:
    return features if gate is None else features * gate(by).sigmoid()
