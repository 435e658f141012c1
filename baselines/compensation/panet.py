"""CompenHR's photometric network.

Layers keep the authors' names, so that their state dictionaries load.
"""

from collections.abc import Collection

from torch import Tensor, nn

from procam.baselines.compensation.blocks import to_blocks, to_pixels
from procam.baselines.compensation.photometric import PhotometricNet, joined

GATES = ("p1", "p2")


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

    def _finest(self, warped: Tensor) -> Tensor:
        return self.pa1(to_blocks(warped))

    def _halved(self, fine: Tensor) -> Tensor:
        return self.pa2(self.conv1(fine))

    def _colours(self, middle: Tensor, fine: Tensor) -> Tensor:
        return to_pixels(self.conv6(joined(self.transConv2, middle, self.skipConv13, fine)))


class _PixelAttention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        return features * self.conv1(features).sigmoid_()
