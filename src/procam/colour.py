"""Colour encodings: the sRGB curve and CIELAB."""

import torch
from torch import Tensor

_Triple = tuple[float, float, float]

_SRGB_KNEE = 0.04045
_LINEAR_KNEE = _SRGB_KNEE / 12.92


def srgb_to_linear(srgb: Tensor) -> Tensor:
    """Decode sRGB values (IEC 61966-2-1). Values outside [0, 1] are not clipped."""
    # The clamp keeps the unused branch, and so the gradient, finite.
    curve = ((srgb.clamp(min=_SRGB_KNEE) + 0.055) / 1.055) ** 2.4
    return torch.where(srgb <= _SRGB_KNEE, srgb / 12.92, curve)


def linear_to_srgb(linear: Tensor) -> Tensor:
    """Encode linear values as sRGB. Values outside [0, 1] are not clipped."""
    curve = 1.055 * linear.clamp(min=_LINEAR_KNEE) ** (1 / 2.4) - 0.055
    return torch.where(linear <= _LINEAR_KNEE, linear * 12.92, curve)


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
    knee = (6 / 29) ** 3
    root = share.clamp(min=knee) ** (1 / 3)
    return torch.where(share > knee, root, share * (29 / 6) ** 2 / 3 + 4 / 29)


def _opponents(compressed: Tensor) -> Tensor:
    x, y, z = compressed.unbind(-3)
    return torch.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], dim=-3)
