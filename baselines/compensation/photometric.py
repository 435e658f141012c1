"""The photometric half of CompenHR and CmpSt: from a warped capture and surface to the input.

Layers keep the authors' names, so that their state dictionaries load.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from procam.compute import mixed_precision


class PhotometricNet(nn.Module, ABC):
    """One encoder for the image and the surface, and a decoder of their differences.

    The papers subtract after the last layer of each skip path. That layer is linear, so here it
    comes after the subtraction: the surface skips it, and its bias, which cancels, is not used.
    """

    def forward(self, warped: Tensor, fast: bool = False) -> Tensor:
        """Projector inputs, from a batch that ends with the surface. ``fast`` allows bfloat16."""
        with mixed_precision(warped.device, fast):
            features = self.encode(warped)
            parts = (_rows(scale).split([len(warped) - 1, 1]) for scale in features)
            return self._restored([(images - surface).movedim(3, 1) for images, surface in parts])

    def encode(self, warped: Tensor, fast: bool = False) -> list[Tensor]:
        """Features at three scales, the finest first.

        ``fast`` allows bfloat16 at the two coarser ones. The finest carry each pixel's own colour,
        and rounding them before the subtraction moves the output by up to an 8-bit step.
        """
        fine = self._finest(_as_autocast(warped))
        detail = self.skipConv12(self.skipConv11(fine).relu_()).relu_()
        with mixed_precision(warped.device, fast):
            middle = self._halved(fine)
            coarse = self.conv3(self.conv2(middle).relu_()).relu_()
            return [detail, self.skipConv21(middle).relu_(), coarse]

    def decode(
        self, image: Sequence[Tensor], surface: Sequence[Tensor], fast: bool = False
    ) -> Tensor:
        """Projector inputs, from the features of a batch of images and of the one surface."""
        pairs = zip(image, surface, strict=True)
        with mixed_precision(image[0].device, fast):
            return self._restored([(_rows(a) - _rows(b)).movedim(3, 1) for a, b in pairs])

    @abstractmethod
    def _finest(self, warped: Tensor) -> Tensor:
        """What the finest skip path starts from, channels-last."""

    @abstractmethod
    def _halved(self, fine: Tensor) -> Tensor:
        """What the two coarser scales start from."""

    @abstractmethod
    def _colours(self, middle: Tensor, fine: Tensor) -> Tensor:
        """Contiguous images, from the decoded middle scale and the finest difference."""

    def _restored(self, differences: Sequence[Tensor]) -> Tensor:
        fine, middle, coarse = differences
        coarse = self.conv5(self.conv4(coarse).relu_()).relu_()
        middle = joined(self.transConv1, coarse, self.skipConv22, middle)
        return functional.hardtanh(self._colours(middle, fine), 0, 1)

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


def joined(
    rise: nn.ConvTranspose2d, coarser: Tensor, skip: nn.Conv2d, difference: Tensor
) -> Tensor:
    """The ReLU of both layers' sum. ``skip`` adds the bias of ``rise``, at no cost."""
    return raised(rise, coarser).add_(skipped(skip, difference, rise.bias)).relu_()


def raised(layer: nn.ConvTranspose2d, features: Tensor) -> Tensor:
    """Without the layer's bias, on which oneDNN would spend most of the backward pass."""
    assert not isinstance(layer.padding, str)
    return functional.conv_transpose2d(
        features, layer.weight, None, layer.stride, layer.padding, layer.output_padding
    )


def skipped(layer: nn.Conv2d, difference: Tensor, bias: Tensor | None = None) -> Tensor:
    return functional.conv2d(difference, layer.weight, bias, layer.stride, layer.padding)


def _as_autocast(images: Tensor) -> Tensor:
    """Or the first gate, which is no convolution, would promote its product to float32."""
    kind = images.device.type
    return images.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else images


def _rows(features: Tensor) -> Tensor:
    """Channels-last features in their memory's order, where sums over a batch are plain loops."""
    return features.movedim(1, 3)
