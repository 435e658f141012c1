"""Patterns to project: float32 ``(B, 3, H, W)`` in 0..1, gray, with ``shape = (H, W)``.

The values are codes. For a pattern to be proportional to light, pass it through
``rig.projector.response.from_linear`` first; black and white patterns need no such care.
"""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from procam.errors import ProcamError

Shape = tuple[int, int]

MIN_DIRECT_SHARE = 0.2
"""Of a pixel's contrast, what the finer half of the Gray codes must reach."""
EDGE_PX = 1.5
"""How far from a stripe's edge a camera pixel is taken to see both sides."""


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
    """The projector position (x, y) that each camera pixel sees: ``(Hc, Wc, 2)``.

    Pixel centres are whole numbers. A camera pixel on the edge of a stripe gets a fraction, and
    stripes too fine to be seen leave it in the middle of the finest that is. It is NaN where white
    exceeds black by less than ``min_contrast``, where only the coarse stripes show, as in a shadow
    that other surfaces light, and where the code is off the panel.
    """
    counts = [_bits(shape[1]), _bits(shape[0])]
    expected = 2 * sum(counts) + 2
    if captures.ndim != 4 or len(captures) != expected:
        raise ProcamError(
            f"captures: the Gray codes of a {shape[1]}×{shape[0]} projector need the shape "
            f"({expected}, C, H, W), with white and black last; got {tuple(captures.shape)}"
        )
    gray = captures.float().mean(dim=1)
    contrast = gray[-2] - gray[-1]
    valid, positions = contrast >= min_contrast, []
    for bits, size in zip((gray[:-2:2] - gray[1:-2:2]).split(counts), shape[::-1], strict=True):
        # Global light is alike under a fine pattern and its inverse, so this is direct light.
        swing = bits[len(bits) // 2 :].abs().amax(dim=0) if len(bits) else contrast
        positions.append(_position(bits / swing))
        valid &= (swing > MIN_DIRECT_SHARE * contrast) & (positions[-1] < size - 0.5)
    return torch.where(valid[..., None], torch.stack(positions, dim=-1), torch.nan)


def _position(bits: Tensor) -> Tensor:
    """Decode one axis. A bit is 1 inside a lit stripe, -1 inside a dark one and 0 on their edge."""
    from_middle = bits.new_zeros(bits.shape[1:])
    for level, bit in enumerate(bits.flip(0)):
        # Each coarser bit mirrors the finer ones about its edge.
        to_edge = 2**level / 2 - from_middle
        # Far from the edge a bit that is short of ±1 shows global light, not position.
        from_middle = to_edge * torch.where(to_edge < EDGE_PX, bit.clamp(-1, 1), bit.sign())
    return from_middle + (2 ** len(bits) - 1) / 2


def _bits(size: int) -> int:
    return (size - 1).bit_length()


def _pixels(shape: Shape) -> tuple[Tensor, Tensor]:
    return torch.arange(shape[0])[:, None], torch.arange(shape[1])


def _frames(planes: Sequence[Tensor], shape: Shape) -> Tensor:
    return torch.stack([plane.float().expand(3, *shape) for plane in planes])
