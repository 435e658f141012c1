"""Frames as files hold them, ``(..., H, W, 3)`` arrays, and as torch takes them."""

from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor


def frame_dtype(bit_depth: int | str) -> np.dtype[Any]:
    """How the captures of a camera are stored."""
    return np.dtype({8: np.uint8, "float": np.float32}.get(bit_depth, np.uint16))


def to_array(images: Tensor, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """``(..., 3, H, W)`` floats as ``(..., H, W, 3)``. For integers, 0..1 spans the whole type."""
    frames = np.empty((*images.shape[:-3], *images.shape[-2:], images.shape[-3]), dtype)
    images = images.detach()
    if frames.dtype.kind == "u":
        images = images.clamp(0, 1).mul_(np.iinfo(frames.dtype).max).round_().int()
    # Channel by channel is about twice as fast as one transposing copy.
    for channel, plane in enumerate(images.cpu().unbind(-3)):
        frames[..., channel] = plane.numpy()
    return frames


def to_tensor(frames: NDArray[Any]) -> Tensor:
    """The inverse of ``to_array``: float32 ``(..., 3, H, W)``."""
    images = torch.from_numpy(np.moveaxis(frames, -1, -3).astype(np.float32, order="C"))
    return images.div_(np.iinfo(frames.dtype).max) if frames.dtype.kind == "u" else images
