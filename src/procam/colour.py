"""Colour encodings: the sRGB curve and CIELAB."""

import torch
from torch import Tensor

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
