"""What a lens does to an image besides its geometry: vignetting and blur."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from procam.simulator.lens import Lens
from procam.simulator.parameters import frozen, matters


class Vignetting(nn.Module):
    """Light falls with the squared distance from the axis, by ``loss`` in the farthest corner."""

    radius_squared: Tensor

    def __init__(self, loss: float, lens: Lens) -> None:
        super().__init__()
        self.loss = frozen(loss)
        sizes_px = (lens.width_px, lens.height_px)
        axes = list(zip(sizes_px, lens.centre_px, lens.focal_px, strict=True))
        x, y = ((torch.arange(size) + 0.5 - centre) / focal for size, centre, focal in axes)
        corner = sum((max(centre, size - centre) / focal) ** 2 for size, centre, focal in axes)
        self.register_buffer("radius_squared", (x**2 + y[:, None] ** 2) / corner, persistent=False)

    def forward(self, light: Tensor) -> Tensor:
        return light * (1 - self.loss * self.radius_squared) if matters(self.loss) else light


def blur(images: Tensor, sigma_px: Tensor) -> Tensor:
    """Gaussian blur of ``(B, C, H, W)`` images, whose border pixels continue outward."""
    return convolve(images, gaussian_taps(sigma_px))


def convolve(images: Tensor, taps: Sequence[Tensor]) -> Tensor:
    """Along both axes, by a symmetric kernel from its centre outward. No taps change nothing."""
    if not taps:
        return images
    padded = pad(images, (len(taps) - 1,) * 4, mode="replicate")
    return (_inside if taps[0].requires_grad else _FixedKernel.apply)(padded, taps)


class _FixedKernel(torch.autograd.Function):
    """A symmetric kernel is its own adjoint. Autograd would fill a whole image for each tap."""

    @staticmethod
    def forward(context: Any, images: Tensor, taps: Sequence[Tensor]) -> Tensor:
        context.taps = taps
        return _inside(images, taps)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _inside(pad(gradients[0], (2 * len(context.taps) - 2,) * 4), context.taps), None


def _inside(images: Tensor, taps: Sequence[Tensor]) -> Tensor:
    """The convolution, where the whole kernel lies inside the images."""
    radius = len(taps) - 1
    # Sums of shifted views: on a CPU, many times faster than a depthwise convolution.
    for axis in (-2, -1):
        size = images.shape[axis] - 2 * radius
        blurred = images.narrow(axis, radius, size) * taps[0]
        for step in range(1, radius + 1):
            for start in (radius - step, radius + step):
                blurred.addcmul_(images.narrow(axis, start, size), taps[step])
        images = blurred
    return images


def gaussian_taps(sigma_px: Tensor) -> Sequence[Tensor]:
    """One half of the kernel exp(-σ²)·Iₙ(σ²), from its centre outward.

    Its variance is σ² at every σ; a sampled Gaussian has under a tenth of that at σ = 0.3.
    """
    if not matters(sigma_px):
        return ()
    radius = math.ceil(3.5 * abs(sigma_px.item()) + 1)
    frequency = torch.linspace(0, math.pi, 2 * radius + 1, dtype=torch.float64).to(sigma_px.device)
    taps = torch.fft.irfft(torch.exp(sigma_px.double() ** 2 * (frequency.cos() - 1)))[: radius + 1]
    return (taps / (2 * taps.sum() - taps[0])).to(sigma_px.dtype).unbind()
