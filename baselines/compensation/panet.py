"""CompenHR's photometric network.

Layers keep the authors' names, so that their state dictionaries load.
"""

from collections.abc import Collection, Sequence

from torch import Tensor, nn
from torch.nn import functional

from procam.baselines.compensation.photometric import PhotometricNet

GATES = ("p1", "p2")
_SHUFFLE = 4


class PANet(PhotometricNet):
    """It works on 4×4 blocks of pixels, with two attention gates. Sides must divide by 16."""

    def __init__(self, gates: Collection[str] = GATES) -> None:
        super().__init__()
        self.pa1: nn.Module = _PixelAttention(48)
        self.pa2: nn.Module = _PixelAttention(48)
        self._add_layers(fine=48, middle=48, rise_kernel=2)
        # Dropped afterwards, so that a seed gives the other layers the same weights.
        if "p1" not in gates:
            self.pa1 = nn.Identity()
        if "p2" not in gates:
            self.pa2 = nn.Identity()

    def encode(self, warped: Tensor) -> list[Tensor]:
        # A pixel unshuffle straight into channels-last order, with one copy.
        blocks = warped.unflatten(3, (-1, _SHUFFLE)).unflatten(2, (-1, _SHUFFLE))
        fine = self.pa1(blocks.permute(0, 2, 4, 1, 3, 5).flatten(3).movedim(3, 1))
        return self._features(fine, self.pa2(self.conv1(fine)))

    def restore(self, differences: Sequence[Tensor]) -> Tensor:
        fine, middle, coarse = differences
        packed = self.conv6((self._raised(middle, coarse) + fine).relu_())
        blocks = packed.unflatten(1, (3, _SHUFFLE, _SHUFFLE))
        return functional.hardtanh(blocks.permute(0, 1, 4, 2, 5, 3).flatten(4).flatten(2, 3), 0, 1)


class _PixelAttention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        return features * self.conv1(features).sigmoid()
