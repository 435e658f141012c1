"""Scores of sets of images: means over pixels, and then over images."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import torch
from torch import Tensor
from torch.nn import functional

from procam.allocator import reusing_memory
from procam.compute import cache_pixels
from procam.errors import ProcamError
from procam.metrics.colour_difference import delta_e_map
from procam.metrics.images import (
    Convention,
    Encoding,
    Images,
    as_batch,
    as_float,
    as_mask,
    check_choices,
)
from procam.metrics.similarity import RADIUS_PX, WINDOW_PX, padded, ssim_map

_MAX_PIXELS_AT_ONCE = 2**22
"""ΔE holds some thirty temporaries, which must fit on a GPU beside the images."""


@dataclass(frozen=True)
class Scores:
    """How close a set of images is to its reference."""

    psnr: float
    """In dB, with a peak of 1. Infinite for identical images."""
    rmse: float
    ssim: float
    """NaN if no 11×11 window fits inside the image and its mask."""
    delta_e: float
    """CIEDE2000."""


def score(
    a: Images,
    b: Images,
    convention: Convention = "standard",
    *,
    mask: Images | None = None,
    encoding: Encoding = "srgb",
) -> Scores:
    """Compare two images or two batches.

    Args:
        a, b: Tensors ``(B, 3, H, W)`` or ``(3, H, W)``; arrays may also be ``(B, H, W, 3)`` or
            ``(H, W, 3)``. Floats have a peak of 1; uint8 and uint16 span their range.
        convention: ``"standard"`` scores each image and averages. ``"paper"`` follows the
            evaluation of CompenHR (Wang, Ling and Huang 2023), quirks included.
        mask: True where pixels count: ``(H, W)``, ``(B, H, W)`` or ``(B, 1, H, W)``. Pixels
            outside it have no effect, so SSIM uses only the windows that lie inside it.
        encoding: Whether ΔE must first undo the sRGB curve. Other metrics use the values as given.
    """
    return _scores(_pieces(a, b, mask, convention, encoding), convention)


def score_batches(
    pairs: Iterable[tuple[Tensor, Tensor]],
    convention: Convention = "standard",
    *,
    encoding: Encoding = "srgb",
) -> Scores:
    """The ``score`` of a set that is too large to hold, given as pairs of ``(B, 3, H, W)``."""
    pieces = (piece for a, b in pairs for piece in _pieces(a, b, None, convention, encoding))
    return _scores(pieces, convention)


def ssim(
    a: Images, b: Images, convention: Convention = "standard", *, mask: Images | None = None
) -> float:
    """The ``ssim`` of ``score``, without the cost of the others."""
    return float(_measured(_pieces(a, b, mask, convention), [_Piece.ssim], convention).mean())


def delta_e(
    a: Images,
    b: Images,
    convention: Convention = "standard",
    *,
    mask: Images | None = None,
    encoding: Encoding = "srgb",
) -> float:
    """The ``delta_e`` of ``score``, without the cost of the others."""
    pieces = _pieces(a, b, mask, convention, encoding)
    return float(_measured(pieces, [_Piece.delta_e], convention).mean())


@dataclass(frozen=True)
class _Piece:
    """A few pairs of images. Each method gives one float64 for each pair."""

    a: Tensor
    b: Tensor
    inside: Tensor | None
    convention: Convention
    encoding: Encoding

    def pixels(self) -> Tensor:
        return _counts(self.inside, self.a, 0)

    def mse(self) -> Tensor:
        return _mean(lambda a, b: (a - b).square_(), self.a, self.b, self.inside)

    def delta_e(self) -> Tensor:
        measure = partial(delta_e_map, convention=self.convention, encoding=self.encoding)
        return _mean(measure, self.a, self.b, self.inside)

    def ssim(self) -> Tensor:
        a, b, inside = self.a.float(), self.b.float(), self.inside
        if self.convention == "paper":
            a, b = padded(a), padded(b)
            inside = None if inside is None else functional.pad(inside, (RADIUS_PX,) * 4, value=1)
        if min(a.shape[2:]) < WINDOW_PX:
            return a.new_full((len(a),), math.nan, dtype=torch.float64)
        if inside is not None:
            for axis in 2, 3:
                inside = reduce(torch.logical_and, inside.unfold(axis, WINDOW_PX, 1).unbind(-1))
        return _mean(partial(ssim_map, pad=False), a, b, inside, lost_px=WINDOW_PX - 1)


def _pieces(
    a: Images, b: Images, mask: Images | None, convention: Convention, encoding: Encoding = "srgb"
) -> Iterator[_Piece]:
    check_choices(convention, encoding)
    first, second = as_batch(a), as_batch(b)
    if first.shape != second.shape:
        raise ProcamError(
            f"cannot compare images of shapes {tuple(a.shape)} and {tuple(b.shape)}; "
            "give both the same size and count"
        )
    inside = None if mask is None else as_mask(mask, first)
    count = _at_once(first, first.shape[2] * first.shape[3])
    for start in range(0, len(first), count):
        few = slice(start, start + count)
        x, y = as_float(first[few]), as_float(second[few].to(first.device))
        yield _Piece(x, y, None if inside is None else inside[few], convention, encoding)


def _mean(
    measure: Callable[[Tensor, Tensor], Tensor],
    a: Tensor,
    b: Tensor,
    inside: Tensor | None,
    lost_px: int = 0,
) -> Tensor:
    """Of each image's map, which is ``lost_px`` lower and narrower than it. It goes in bands."""
    rows = max(lost_px, _at_once(a, len(a) * a.shape[3]))
    sums = []
    for top in range(0, a.shape[2] - lost_px, rows):
        values = measure(*(x[:, :, top : top + rows + lost_px] for x in (a, b)))
        values = values if inside is None else values.where(inside[:, :, top : top + rows], 0)
        sums.append(values.sum((2, 3), dtype=torch.float64).mean(1))
    return torch.stack(sums).sum(0) / _counts(inside, a, lost_px)


def _counts(inside: Tensor | None, images: Tensor, lost_px: int) -> Tensor:
    if inside is not None:
        return inside.sum((1, 2, 3)).double()
    pixels = math.prod(side - lost_px for side in images.shape[2:])
    return images.new_full((len(images),), pixels, dtype=torch.float64)


def _at_once(images: Tensor, pixels_each: int) -> int:
    return max(1, min(cache_pixels(images.device), _MAX_PIXELS_AT_ONCE) // pixels_each)


def _measured(
    pieces: Iterable[_Piece], metrics: Sequence[Callable[[_Piece], Tensor]], convention: Convention
) -> Tensor:
    """A row for each metric, and a column for each image. The paper pools all pixels into one."""
    with reusing_memory():
        parts = [torch.stack([of(piece) for of in (_Piece.pixels, *metrics)]) for piece in pieces]
    if not parts:
        raise ProcamError("there are no images to score; give at least one pair")
    pixels, values = torch.cat(parts, dim=1).split([1, len(metrics)])
    if convention == "paper":
        return (values * (pixels / pixels.sum())).sum(1, keepdim=True)
    return values


def _scores(pieces: Iterable[_Piece], convention: Convention) -> Scores:
    metrics = _Piece.mse, _Piece.ssim, _Piece.delta_e
    mse, similarity, difference = _measured(pieces, metrics, convention)
    return Scores(
        psnr=float((-10 * mse.log10()).mean()),
        rmse=float((mse * (3 if convention == "paper" else 1)).sqrt().mean()),
        ssim=float(similarity.mean()),
        delta_e=float(difference.mean()),
    )
