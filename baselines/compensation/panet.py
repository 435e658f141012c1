"""CompenHR's photometric network.

Layers keep the authors' names, so that their state dictionaries load.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from procam.baselines.compensation.photometric import PhotometricNet

_SHUFFLE = 4


class PANet(PhotometricNet):
    """It works on 4×4 blocks of pixels, with two attention gates. Sides must divide by 16."""

    def __init__(self) -> None:
        super().__init__()
        self.pa1 = _PixelAttention(48)
        self.pa2 = _PixelAttention(48)
        self._add_layers(fine=48, middle=48, rise_kernel=2)

    def encode(self, warped: Tensor) -> list[Tensor]:
        packed = functional.pixel_unshuffle(warped, _SHUFFLE)
        fine = self.pa1(packed.contiguous(memory_format=torch.channels_last))
        return self._features(fine, self.pa2(self.conv1(fine)))

    def decode(self, image: Sequence[Tensor], surface: Sequence[Tensor]) -> Tensor:
        fine, raised = self._differences(image, surface)
        packed = self.conv6((raised + fine).relu_())
        return functional.pixel_shuffle(packed.contiguous(), _SHUFFLE).clamp(0, 1)


class _PixelAttention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        return features * self.conv1(features).sigmoid()
