"""Patterns to project: float32 ``(B, 3, H, W)`` in 0..1, gray, with ``shape = (H, W)``.

The values are codes. For a pattern to be proportional to light, pass it through
``rig.projector.response.from_linear`` first; black and white patterns need no such care.
"""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

Shape = tuple[int, int]


def checkers(
    shape: Shape, square_px: int = 8, shifts_px: Sequence[tuple[int, int]] = ((0, 0),)
) -> Tensor:
    """One checkerboard per shift (dx, dy): ``(⌊(x+dx)/s⌋ + ⌊(y+dy)/s⌋) mod 2``."""
    y, x = _pixels(shape)
    boards = [((x + dx) // square_px + (y + dy) // square_px) % 2 for dx, dy in shifts_px]
    return _frames(boards, shape)


def sinusoids(
    shape: Shape, period_px: float = 16, phases: int = 3, along: Literal["x", "y"] = "x"
) -> Tensor:
    """Frame k is ``½ + ½·sin(2π·(x / period + k / phases))``, or the same in y."""
    y, x = _pixels(shape)
    turns = (x if along == "x" else y).double() / period_px
    waves = [0.5 + 0.5 * torch.sin(2 * math.pi * (turns + k / phases)) for k in range(phases)]
    return _frames(waves, shape)


def gray_codes(shape: Shape) -> Tensor:
    """Gray codes in OpenCV's order, followed by white and black.

    The column bits come first, then the row bits; the most significant leads, and each is
    followed by its inverse.
    """
    y, x = _pixels(shape)
    planes = []
    for index, size in ((x, shape[1]), (y, shape[0])):
        for bit in reversed(range(_bits(size))):
            plane = (index ^ (index >> 1)) >> bit & 1
            planes += [plane, 1 - plane]
    return _frames([*planes, torch.tensor(1), torch.tensor(0)], shape)


def decode_gray_codes(captures: Tensor, shape: Shape, min_contrast: float = 0.05) -> Tensor:
    """The projector pixel (x, y) that each camera pixel sees: ``(Hc, Wc, 2)``.

    It is NaN where white exceeds black by less than ``min_contrast``, or the code is off the panel.
    """
    gray = captures.mean(dim=1)
    bits = (gray[:-2:2] > gray[1:-2:2]).long()
    indices = []
    for code in bits.split([_bits(shape[1]), _bits(shape[0])]):
        index = bits.new_zeros(bits.shape[1:])
        for bit in code:
            index = index << 1 | (index & 1) ^ bit
        indices.append(index)
    x, y = indices
    valid = (gray[-2] - gray[-1] >= min_contrast) & (x < shape[1]) & (y < shape[0])
    return torch.where(valid[..., None], torch.stack([x, y], dim=-1), torch.nan)


def _bits(size: int) -> int:
    return (size - 1).bit_length()


def _pixels(shape: Shape) -> tuple[Tensor, Tensor]:
    return torch.arange(shape[0])[:, None], torch.arange(shape[1])


def _frames(planes: Sequence[Tensor], shape: Shape) -> Tensor:
    return torch.stack([plane.float().expand(3, *shape) for plane in planes])
