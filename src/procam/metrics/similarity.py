"""SSIM (Wang et al. 2004), with an 11×11 Gaussian window and population moments."""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

WINDOW_PX = 11
RADIUS_PX = WINDOW_PX // 2
_SIGMA_PX = 1.5
_LANES = 16
"""A CPU blurs this many channels in the time of one."""


def ssim_map(a: Tensor, b: Tensor, *, pad: bool) -> Tensor:
    """SSIM per pixel and channel of ``(B, C, H, W)``. Differentiable.

    With ``pad`` the border is replicated and the map has the images' size; without, the map
    loses 5 pixels on each side.
    """
    a, b = (padded(a), padded(b)) if pad else (a, b)
    count, channels, _, width = a.shape
    strips, width = max(1, _LANES // (count * channels)), width - 2 * RADIUS_PX
    step = math.ceil(width / strips)

    def as_channels(images: Tensor) -> Tensor:
        images = functional.pad(images, (0, strips * step - width))
        cut = images.unfold(3, step + 2 * RADIUS_PX, step)
        return cut.permute(2, 4, 0, 1, 3).flatten(2)[None].movedim(3, 1)

    factors = ssim_factors(as_channels(a), as_channels(b))
    cut = (factors.luminance * factors.structure)[0].unflatten(0, (count, channels, strips))
    return cut.movedim(2, 3).flatten(3)[..., :width]


def padded(images: Tensor) -> Tensor:
    """With the border replicated, so that a window fits around every pixel."""
    return functional.pad(images, (RADIUS_PX,) * 4, mode="replicate")


class SsimFactors(NamedTuple):
    """SSIM is ``luminance * structure``. The rest is what its derivative needs."""

    mean_a: Tensor
    mean_b: Tensor
    luminance: Tensor
    structure: Tensor
    power: Tensor
    """The denominator of ``luminance``."""
    variance: Tensor
    """The denominator of ``structure``."""


def ssim_factors(a: Tensor, b: Tensor) -> SsimFactors:
    """For every window that fits inside ``(B, C, H, W)``. It is fastest on channels-last."""
    # The two variances only appear as a sum, which saves one blur in five.
    mean_a, mean_b, squares, product = map(gaussian_mean, (a, b, (a * a).addcmul_(b, b), a * b))
    c1, c2 = 0.01**2, 0.03**2
    cross, power = mean_a * mean_b, (mean_a * mean_a).addcmul_(mean_b, mean_b)
    variance, covariance = squares.sub_(power).add_(c2), product.sub_(cross).mul_(2).add_(c2)
    luminance = cross.mul_(2).add_(c1) / power.add_(c1)
    return SsimFactors(mean_a, mean_b, luminance, covariance / variance, power, variance)


def gaussian_mean(images: Tensor, padding_px: int = 0) -> Tensor:
    """Under SSIM's window, after padding with zeros."""
    channels = images.shape[1]
    window = _window(channels, images.dtype, images.device)
    # A variance is a small difference of large moments, and cuDNN may keep only 10 bits of them.
    with torch.backends.cudnn.flags(enabled=False):
        # Down first: that pass is the cheaper, and the other then has fewer rows.
        columns = functional.conv2d(images, window.mT, padding=(padding_px, 0), groups=channels)
        return functional.conv2d(columns, window, padding=(0, padding_px), groups=channels)


@cache
@torch.inference_mode(False)  # It outlives the call, and a later one may need gradients.
def _window(channels: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    offsets = torch.arange(-RADIUS_PX, RADIUS_PX + 1, dtype=dtype, device=device)
    return torch.softmax(-0.5 * (offsets / _SIGMA_PX) ** 2, dim=0).repeat(channels, 1, 1, 1)
