"""What a user's method returns, as the protocols take it, or else why it cannot be taken."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from procam.errors import ProcamError

Shape = tuple[int | None, ...]
"""None stands for any length above zero."""
MAX_MEDIAN = 2.0
"""Overshoot is clipped. Images whose median is above this are on another scale than 0..1."""


def as_images(
    output: Any, shape: Shape, what: str, camera_size: tuple[int, ...] | None = None
) -> Tensor:
    """``output`` as finite float32 of that shape. ``what`` names the call that returned it."""
    if isinstance(output, np.ndarray) and output.dtype.kind in "biuf":
        output = torch.from_numpy(output.copy())
    wanted = f"({', '.join(map(_length, shape, 'NChw'))})"
    if not isinstance(output, Tensor):
        found = "None" if output is None else f"a {type(output).__name__}"
        raise ProcamError(f"{what} returned {found}; return a tensor or an array of shape {wanted}")
    if not _fits(tuple(output.shape), shape):
        fix = _shape_fix(tuple(output.shape), shape, camera_size)
        raise ProcamError(f"{what} returned shape {tuple(output.shape)}, not {wanted}{fix}")
    if not output.is_floating_point():
        kind = str(output.dtype).removeprefix("torch.")
        raise ProcamError(f"{what} returned {kind}; return floats in 0..1, such as codes / 255")
    images = output.detach().float()
    if bad := int((~images.isfinite()).sum()):
        raise ProcamError(
            f"{what} returned NaN or infinity in {bad:,} of {images.numel():,} values; "
            "look for a division by a dark pixel, a root or power of a negative value, "
            "or training that diverged"
        )
    return images


def require_unit_range(images: Tensor, what: str) -> None:
    """Refuse images that are plainly on another scale."""
    if images.median() > MAX_MEDIAN:
        raise ProcamError(
            f"{what} returned values from {float(images.min()):.3g} to {float(images.max()):.3g}; "
            "return them in 0..1, such as codes / 255"
        )


def _length(length: int | None, letter: str) -> str:
    return letter if length is None else str(length)


def _fits(found: tuple[int, ...], shape: Shape) -> bool:
    return len(found) == len(shape) and all(
        length > 0 and wanted in (None, length) for length, wanted in zip(found, shape, strict=True)
    )


def _shape_fix(found: tuple[int, ...], shape: Shape, camera_size: tuple[int, ...] | None) -> str:
    if len(found) == 4 and _fits((found[0], found[3], *found[1:3]), shape):
        return "; the channels come second, so add .permute(0, 3, 1, 2)"
    if _fits(found, shape[1:]):
        return "; keep the first axis, even for one image"
    if len(found) != 4:
        return ""
    if found[2:] == camera_size and found[2:] != shape[2:]:
        return "; that is the camera's size, and the projector's is data.input_size"
    if _fits((*found[:2], found[3], found[2]), shape):
        return "; the height comes before the width"
    if found[1] == 1:
        return "; repeat gray in three channels with .expand(-1, 3, -1, -1)"
    return "; return one image for each that it is given" if found[1:] == shape[1:] else ""
