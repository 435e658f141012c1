"""CompenHR's photometric network: from a warped capture and surface to the projector input.

Layers keep the authors' names, so that their state dictionaries load.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

_SHUFFLE = 4


class PANet(nn.Module):
    """A siamese encoder and a decoder, at a quarter of the resolution. Sides must divide by 16."""

    def __init__(self) -> None:
        super().__init__()
        self.pa1 = _PixelAttention(48)
        self.pa2 = _PixelAttention(48)
        self.skipConv11 = nn.Conv2d(48, 48, 1)
        self.skipConv12 = nn.Conv2d(48, 48, 3, 1, 1)
        self.skipConv13 = nn.Conv2d(48, 48, 3, 1, 1)
        self.conv1 = nn.Conv2d(48, 48, 3, 2, 1)
        self.skipConv21 = nn.Conv2d(48, 64, 1)
        self.skipConv22 = nn.Conv2d(64, 64, 3, 1, 1)
        self.conv2 = nn.Conv2d(48, 64, 3, 2, 1)
        self.conv3 = nn.Conv2d(64, 128, 3, 1, 1)
        self.conv4 = nn.Conv2d(128, 256, 3, 1, 1)
        self.conv5 = nn.Conv2d(256, 128, 3, 1, 1)
        self.transConv1 = nn.ConvTranspose2d(128, 64, 2, 2)
        self.transConv2 = nn.ConvTranspose2d(64, 48, 2, 2)
        self.conv6 = nn.Conv2d(48, 48, 3, 1, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)

    def encode(self, warped: Tensor) -> list[Tensor]:
        """Features at 1/4, 1/8 and 1/16 of the size."""
        packed = functional.pixel_unshuffle(warped, _SHUFFLE)
        fine = self.pa1(packed.contiguous(memory_format=torch.channels_last))
        middle = self.pa2(self.conv1(fine))
        return [
            self.skipConv13(self.skipConv12(self.skipConv11(fine).relu_()).relu_()),
            self.skipConv22(self.skipConv21(middle).relu_()),
            self.conv3(self.conv2(middle).relu_()).relu_(),
        ]

    def decode(self, image: Sequence[Tensor], surface: Sequence[Tensor]) -> Tensor:
        """Projector inputs, from the features of a batch of images and of the one surface."""
        fine, middle, coarse = (a - b for a, b in zip(image, surface, strict=True))
        middle = (self.transConv1(self.conv5(self.conv4(coarse).relu_()).relu_()) + middle).relu_()
        packed = self.conv6((self.transConv2(middle) + fine).relu_())
        return functional.pixel_shuffle(packed.contiguous(), _SHUFFLE).clamp(0, 1)


class _PixelAttention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        return features * self.conv1(features).sigmoid()
