"""What a user's method returns, as the protocols take it, or else why it cannot be taken."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from procam.baselines.separation.protocol import Separated
from procam.errors import ProcamError

Shape = tuple[int | None, ...]
"""None stands for any length above zero."""
ROUNDING = 1e-3
MAX_MEDIAN = 2.0
"""Overshoot is clipped. Images whose median is above this are on another scale than 0..1."""


def as_inputs(output: Any, desired: Tensor, input_size: tuple[int, int], what: str) -> Tensor:
    """What ``compensate`` returned for ``desired``. ``what`` names the call, in all of these."""
    inputs = _as_images(output, (len(desired), 3, *input_size), what, desired.shape[2:])
    _require_unit_range(inputs, what)
    return inputs.to(desired.device)


def as_tiles(output: Any, what: str) -> Tensor:
    """What ``patterns`` returned."""
    tiles = _as_images(output, (None, 3, None, None), what)
    low, high = map(float, tiles.aminmax())
    if low < -ROUNDING or high > 1 + ROUNDING:
        raise ProcamError(
            f"{what} returned values from {low:.3g} to {high:.3g}; "
            "a projector shows only 0..1, so scale or clamp them"
        )
    return tiles.clamp(0, 1)


def as_layers(output: Any, captures: Tensor, what: str) -> Separated:
    """What ``separate`` returned for ``captures``."""
    if not isinstance(output, tuple | list) or len(output) != 2:
        raise ProcamError(f"{what} returned {_kind(output)}; return two layers: direct, global")
    direct, global_ = (_as_images(layer, (1, *captures.shape[1:]), what) for layer in output)
    _require_unit_range(direct + global_, what)
    return Separated(direct.to(captures.device), global_.to(captures.device))


def _kind(output: Any) -> str:
    if isinstance(output, tuple | list):
        return f"a {type(output).__name__} of {len(output)}"
    return "None" if output is None else f"one {type(output).__name__}"


def _as_images(
    output: Any, shape: Shape, what: str, camera_size: tuple[int, ...] | None = None
) -> Tensor:
    """``output`` as finite float32 of that shape."""
    if isinstance(output, np.ndarray) and output.dtype.kind in "biuf":
        output = torch.from_numpy(output.copy())
    wanted = f"({', '.join(map(_length, shape, 'NChw'))})"
    if not isinstance(output, Tensor):
        found = _kind(output)
        raise ProcamError(f"{what} returned {found}; return a tensor or an array of shape {wanted}")
    if not _fits(tuple(output.shape), shape):
        fix = _shape_fix(tuple(output.shape), shape, camera_size)
        raise ProcamError(f"{what} returned shape {tuple(output.shape)}, not {wanted}{fix}")
    if not output.is_floating_point():
        kind = str(output.dtype).removeprefix("torch.")
        raise ProcamError(f"{what} returned {kind}; return floats in 0..1, such as codes / 255")
    images = output.detach().float()
    # These checks are timed with the method, so sound images get only the cheapest.
    if not all(map(math.isfinite, images.aminmax())):
        bad = int((~images.isfinite()).sum())
        raise ProcamError(
            f"{what} returned NaN or infinity in {bad:,} of {images.numel():,} values; "
            "look for a division by a dark pixel, a root or power of a negative value, "
            "or training that diverged"
        )
    return images


def _require_unit_range(images: Tensor, what: str) -> None:
    """Refuse images that are plainly on another scale."""
    if images.max() > MAX_MEDIAN and images.median() > MAX_MEDIAN:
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
