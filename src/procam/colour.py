"""Colour encodings: the sRGB curve and CIELAB.

Each curve joins its straight toe by a minimum or maximum, since on a CPU ``torch.where`` costs
more than the curve itself.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

_Triple = tuple[float, float, float]

_LINEAR_KNEE = 0.04045 / 12.92


def power(base: Tensor, exponent: float | Tensor) -> Tensor:
    """``base ** exponent`` to a few roundings, in half the time. Its gradient needs base > 0."""
    return (base.log2() * exponent).exp2_()


def srgb_to_linear(srgb: Tensor) -> Tensor:
    """Decode sRGB values (IEC 61966-2-1). Values outside [0, 1] are not clipped."""
    curve = power(srgb.clamp(min=0).add_(0.055).div_(1.055), 2.4)
    return torch.maximum(srgb / 12.92, functional.threshold(curve, _LINEAR_KNEE, -math.inf))


def linear_to_srgb(linear: Tensor) -> Tensor:
    """Encode linear values as sRGB. Values outside [0, 1] are not clipped."""
    curve = (power(linear.clamp(min=_LINEAR_KNEE), 1 / 2.4) - 1).mul_(1.055).add_(1)
    return torch.minimum(linear * 12.92, curve)


def linear_to_lab(linear: Tensor) -> Tensor:
    """CIELAB under D65 of linear Rec. 709 images, ``(..., 3, H, W)``."""
    share = _share_of_white(
        linear,
        rgb_to_xyz=(
            (0.412453, 0.357580, 0.180423),
            (0.212671, 0.715160, 0.072169),
            (0.019334, 0.119193, 0.950227),
        ),
        white=(0.95047, 1.0, 1.08883),
    )
    return _opponents(_compress(share))


def linear_to_paper_lab(linear: Tensor) -> Tensor:
    """CIELAB as CompenHR's evaluation has it: rounded constants, and L* = -16 for pure black."""
    share = _share_of_white(
        linear,
        rgb_to_xyz=((0.4124, 0.3576, 0.1805), (0.2126, 0.7152, 0.0722), (0.0193, 0.1192, 0.9504)),
        white=(0.950489, 1.0, 1.08884),
    )
    return _opponents(_compress(share) * (share != 0))


def _share_of_white(linear: Tensor, rgb_to_xyz: tuple[_Triple, ...], white: _Triple) -> Tensor:
    matrix = linear.new_tensor(rgb_to_xyz) / linear.new_tensor(white)[:, None]
    return (matrix @ linear.flatten(-2)).reshape(linear.shape)


def _compress(share: Tensor) -> Tensor:
    root = power(share.clamp(min=(6 / 29) ** 3), 1 / 3)
    return torch.minimum(root, (share * ((29 / 6) ** 2 / 3)).add_(4 / 29))


def _opponents(compressed: Tensor) -> Tensor:
    x, y, z = compressed.unbind(-3)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], dim=-3)
