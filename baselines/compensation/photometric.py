"""The photometric half of CompenHR and CmpSt: from a warped capture and surface to the input.

Layers keep the authors' names, so that their state dictionaries load.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn


class PhotometricNet(nn.Module, ABC):
    """One encoder for the image and the surface, and a decoder of their differences."""

    @abstractmethod
    def encode(self, warped: Tensor) -> list[Tensor]:
        """Features at three scales, the finest first."""

    @abstractmethod
    def restore(self, differences: Sequence[Tensor]) -> Tensor:
        """Projector inputs, from the images' features less the surface's."""

    def decode(self, image: Sequence[Tensor], surface: Sequence[Tensor]) -> Tensor:
        """Projector inputs, from the features of a batch of images and of the one surface."""
        pairs = zip(image, surface, strict=True)
        return self.restore([(_rows(a) - _rows(b)).movedim(3, 1) for a, b in pairs])

    def forward(self, warped: Tensor) -> Tensor:
        """The same, from one batch whose last image is the surface."""
        if torch.is_autocast_enabled(warped.device.type):
            # Or the first gate, which is no convolution, would promote its product to float32.
            warped = warped.to(torch.get_autocast_dtype(warped.device.type))
        parts = (_rows(features).split([len(warped) - 1, 1]) for features in self.encode(warped))
        return self.restore([(images - surface).movedim(3, 1) for images, surface in parts])

    def _add_layers(self, fine: int, middle: int, rise_kernel: int) -> None:
        """The layers that both networks have, given the channels at the two finer scales."""
        self.skipConv11 = nn.Conv2d(fine, fine, 1)
        self.skipConv12 = nn.Conv2d(fine, fine, 3, 1, 1)
        self.skipConv13 = nn.Conv2d(fine, fine, 3, 1, 1)
        self.conv1 = nn.Conv2d(fine, middle, 3, 2, 1)
        self.skipConv21 = nn.Conv2d(middle, 64, 1)
        self.skipConv22 = nn.Conv2d(64, 64, 3, 1, 1)
        self.conv2 = nn.Conv2d(middle, 64, 3, 2, 1)
        self.conv3 = nn.Conv2d(64, 128, 3, 1, 1)
        self.conv4 = nn.Conv2d(128, 256, 3, 1, 1)
        self.conv5 = nn.Conv2d(256, 128, 3, 1, 1)
        padding = rise_kernel % 2
        self.transConv1 = nn.ConvTranspose2d(128, 64, rise_kernel, 2, padding, padding)
        self.transConv2 = nn.ConvTranspose2d(64, middle, 2, 2)
        self.conv6 = nn.Conv2d(middle, fine, 3, 1, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _features(self, fine: Tensor, middle: Tensor) -> list[Tensor]:
        return [
            self.skipConv13(self.skipConv12(self.skipConv11(fine).relu_()).relu_()),
            self.skipConv22(self.skipConv21(middle).relu_()),
            self.conv3(self.conv2(middle).relu_()).relu_(),
        ]

    def _raised(self, middle: Tensor, coarse: Tensor) -> Tensor:
        """The two coarser differences, decoded up to the size of the finest."""
        middle = (self.transConv1(self.conv5(self.conv4(coarse).relu_()).relu_()) + middle).relu_()
        return self.transConv2(middle)


def _rows(features: Tensor) -> Tensor:
    """Channels-last features in their memory's order, where sums over a batch are plain loops."""
    return features.movedim(1, 3)
