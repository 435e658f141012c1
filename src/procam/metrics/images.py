"""The images, masks and choices that the metrics take."""

from typing import Literal, get_args

import numpy as np
import torch
from torch import Tensor

from procam.errors import ProcamError

Convention = Literal["standard", "paper"]
Encoding = Literal["srgb", "linear"]
Images = Tensor | np.ndarray

_FULL_SCALE = {torch.uint8: 255, torch.uint16: 65535}


def check_choices(convention: Convention, encoding: Encoding = "srgb") -> None:
    for name, value, kind in (
        ("convention", convention, Convention),
        ("encoding", encoding, Encoding),
    ):
        if value not in get_args(kind):
            raise ProcamError(f"unknown {name} {value!r}; use {' or '.join(get_args(kind))}")


def as_batch(images: Images) -> Tensor:
    """``(B, 3, H, W)`` of the same type, and in the same memory if torch can use that."""
    batch = _as_tensor(images)
    if isinstance(images, np.ndarray) and images.ndim >= 3 and images.shape[-1] == 3:
        batch = batch.movedim(-1, -3)
    if batch.ndim not in (3, 4) or batch.shape[-3] != 3 or 0 in batch.shape[-2:]:
        raise ProcamError(
            f"cannot score images of shape {tuple(images.shape)}; give RGB tensors "
            "(B, 3, H, W) or arrays (B, H, W, 3), with or without B"
        )
    return batch if batch.ndim == 4 else batch[None]


def as_float(images: Tensor) -> Tensor:
    """At least float32, with a peak of 1."""
    if images.dtype in _FULL_SCALE:
        return images.float() / _FULL_SCALE[images.dtype]
    if not images.is_floating_point():
        raise ProcamError(f"cannot score {images.dtype} images; give floats, uint8 or uint16")
    return images.detach().to(torch.promote_types(images.dtype, torch.float32))


def as_mask(mask: Images, images: Tensor) -> Tensor:
    """``(B, 1, H, W)`` bool, for that batch."""
    count, _, height, width = images.shape
    leading = (), (1,), (1, 1), (count,), (count, 1)
    if tuple(mask.shape) not in [(*shape, height, width) for shape in leading]:
        raise ProcamError(
            f"the mask has shape {tuple(mask.shape)}; give ({height}, {width}), "
            f"or ({count}, {height}, {width}) for one per image"
        )
    inside = _as_tensor(mask).to(images.device).bool().reshape(-1, 1, height, width)
    if not inside.flatten(1).any(1).all():
        raise ProcamError("the mask is empty for an image; mark at least one pixel as True")
    return inside.expand(count, -1, -1, -1)


def _as_tensor(values: Images) -> Tensor:
    if isinstance(values, Tensor):
        return values
    # torch refuses arrays that are read-only or flipped, as Pillow and `[..., ::-1]` give them.
    is_usable = values.flags.carray and all(step >= 0 for step in values.strides)
    return torch.from_numpy(values if is_usable else values.copy())
