"""Frames as files hold them, ``(..., H, W, 3)`` arrays, and as torch takes them."""

from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from procam.errors import ProcamError


def frame_dtype(bit_depth: int | str) -> np.dtype[Any]:
    """How the captures of a camera are stored."""
    return np.dtype({8: np.uint8, "float": np.float32}.get(bit_depth, np.uint16))


def to_array(images: Tensor, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """``(..., 3, H, W)`` floats as ``(..., H, W, 3)``. For integers, 0..1 spans the whole type."""
    images, kind = images.detach(), torch.from_numpy(np.empty(0, dtype)).dtype
    if not kind.is_floating_point:
        images = images.clamp(0, 1).mul_(torch.iinfo(kind).max).round_().int()
    # Narrowed and interleaved where they are, so that a GPU sends only the finished bytes.
    return torch.stack(images.to(kind).unbind(-3), dim=-1).cpu().numpy()


def to_tensor(frames: NDArray[Any], device: torch.device | str = "cpu") -> Tensor:
    """The inverse of ``to_array``: float32 ``(..., 3, H, W)``."""
    native = np.require(frames, frames.dtype.newbyteorder("="), ["C", "W"])
    stored = torch.from_numpy(native).to(device)
    images = stored.movedim(-1, -3).to(
        torch.float32, memory_format=torch.contiguous_format, copy=True
    )
    return images.div_(np.iinfo(frames.dtype).max) if frames.dtype.kind == "u" else images


def as_codes(frames: NDArray[Any]) -> Tensor:
    """One or more uint8 frames, colour or gray, as a uint8 view ``(B, C, H, W)``."""
    colour = frames.ndim in (3, 4) and frames.shape[-1] == 3
    if frames.dtype != np.uint8 or not (colour or frames.ndim == 2):
        raise ProcamError(
            "images: an array must be uint8 and (H, W), (H, W, 3) or (B, H, W, 3); "
            f"got {frames.dtype} {frames.shape}"
        )
    frames = np.require(frames if colour else frames[..., None], requirements=["C", "W"])
    return torch.from_numpy(frames if frames.ndim == 4 else frames[None]).permute(0, 3, 1, 2)
