"""Pixel unshuffling and shuffling by 4, straight to and from channels-last order.

The four pixels of a block's row stay together, so they move as one wide number. That takes a third
of the time of moving them one by one.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

SIDE_PX = 4


def to_blocks(images: Tensor) -> Tensor:
    """``pixel_unshuffle(images, 4)``, channels-last."""
    return _Rearranged.apply(images, _to_blocks, _to_pixels)


def to_pixels(blocks: Tensor) -> Tensor:
    """``pixel_shuffle(blocks, 4)``, contiguous."""
    return _Rearranged.apply(blocks, _to_pixels, _to_blocks)


def _to_blocks(images: Tensor) -> Tensor:
    rows = images.unflatten(3, (-1, SIDE_PX)).unflatten(2, (-1, SIDE_PX))
    return _permuted(rows, (0, 2, 4, 1, 3)).flatten(3).movedim(3, 1)


def _to_pixels(blocks: Tensor) -> Tensor:
    rows = blocks.movedim(1, 3).unflatten(3, (-1, SIDE_PX, SIDE_PX))
    return _permuted(rows, (0, 3, 1, 4, 2)).flatten(4).flatten(2, 3)


def _permuted(rows: Tensor, order: tuple[int, ...]) -> Tensor:
    """A contiguous copy, with all axes but the last in that order."""
    wide = rows.flatten().contiguous().view(torch.int64 if rows.itemsize == 2 else torch.complex128)
    moved = wide.view(*rows.shape[:-1], -1).permute(*order, -1)
    return moved.flatten().view(rows.dtype).view(*moved.shape[:-1], SIDE_PX)


class _Rearranged(torch.autograd.Function):
    """Autograd cannot see through a change of type. The adjoint of a permutation is its inverse."""

    @staticmethod
    def forward(
        ctx: Any,
        values: Tensor,
        there: Callable[[Tensor], Tensor],
        back: Callable[[Tensor], Tensor],
    ) -> Tensor:
        ctx.moves = back, there
        return there(values)

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, None, None]:
        return _Rearranged.apply(outer, *ctx.moves), None, None
