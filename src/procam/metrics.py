"""PSNR, RMSE, SSIM and ΔE, in the standard convention and in the CompenHR paper's."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from procam.colour import linear_to_lab, linear_to_paper_lab, srgb_to_linear
from procam.errors import ProcamError

Convention = Literal["standard", "paper"]
Encoding = Literal["srgb", "linear"]
Images = Tensor | np.ndarray

SSIM_WINDOW_PX = 11
_RADIUS_PX = SSIM_WINDOW_PX // 2
_SIGMA_PX = 1.5
# ΔE holds some thirty temporaries, which stay in the cache if they are small.
_PIXELS_AT_ONCE = 2**17
_FULL_SCALE = {torch.uint8: 255, torch.uint16: 65535}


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
    first, second = as_batch(a), as_batch(b)
    if first.shape != second.shape:
        raise ProcamError(
            f"cannot compare images of shapes {tuple(a.shape)} and {tuple(b.shape)}; "
            "give both the same size and count"
        )
    inside = None if mask is None else _as_mask(mask, first)
    return _combine(_measure(first, second, inside, convention, encoding), convention)


def score_batches(
    pairs: Iterable[tuple[Tensor, Tensor]],
    convention: Convention = "standard",
    *,
    encoding: Encoding = "srgb",
) -> Scores:
    """The ``score`` of a set that is too large to hold, given as pairs of ``(B, 3, H, W)``."""
    return _combine(
        (part for a, b in pairs for part in _measure(a, b, None, convention, encoding)), convention
    )


def ssim_map(a: Tensor, b: Tensor, *, pad: bool) -> Tensor:
    """SSIM (Wang et al. 2004) per pixel and channel of ``(B, C, H, W)``. Differentiable.

    With ``pad`` the border is replicated and the map has the images' size; without, the map
    loses 5 pixels on each side.
    """
    shape = a.shape
    # As the channels of one image, a batch fills the CPU's vector units.
    a, b = (x.flatten(0, 1)[None].contiguous(memory_format=torch.channels_last) for x in (a, b))
    if pad:
        a, b = (functional.pad(x, (_RADIUS_PX,) * 4, mode="replicate") for x in (a, b))
    factors = ssim_factors(a, b)
    return (factors.luminance * factors.structure)[0].unflatten(0, shape[:2])


class SsimFactors(NamedTuple):
    """SSIM is ``luminance * structure``. The rest is what its derivative needs."""

    mean_a: Tensor
    mean_b: Tensor
    luminance: Tensor
    structure: Tensor
    power: Tensor
    """The denominator of ``luminance``."""
    variance: Tensor
    """The denominator of ``structure``."""


def ssim_factors(a: Tensor, b: Tensor) -> SsimFactors:
    """For every window that fits inside ``(B, C, H, W)``."""
    # The two variances only appear as a sum, which saves one blur in five.
    mean_a, mean_b, squares, product = map(gaussian_mean, (a, b, (a * a).addcmul_(b, b), a * b))
    c1, c2 = 0.01**2, 0.03**2
    cross, power = mean_a * mean_b, (mean_a * mean_a).addcmul_(mean_b, mean_b)
    variance, covariance = squares.sub_(power).add_(c2), product.sub_(cross).mul_(2).add_(c2)
    luminance = cross.mul_(2).add_(c1) / power.add_(c1)
    return SsimFactors(mean_a, mean_b, luminance, covariance / variance, power, variance)


def gaussian_mean(images: Tensor, padding_px: int = 0) -> Tensor:
    """Under SSIM's window, after padding with zeros."""
    offsets = torch.arange(-_RADIUS_PX, _RADIUS_PX + 1, dtype=images.dtype, device=images.device)
    channels = images.shape[1]
    window = torch.softmax(-0.5 * (offsets / _SIGMA_PX) ** 2, dim=0).repeat(channels, 1, 1, 1)
    # A variance is a small difference of large moments, and cuDNN may keep only 10 bits of them.
    with torch.backends.cudnn.flags(enabled=False):
        rows = functional.conv2d(images, window, padding=(0, padding_px), groups=channels)
        return functional.conv2d(rows, window.mT, padding=(padding_px, 0), groups=channels)


def ciede2000(lab1: Tensor, lab2: Tensor, convention: Convention = "standard") -> Tensor:
    """CIEDE2000 (Sharma, Wu and Dalal 2005) between Lab colours ``(..., 3)``.

    The paper's variant shifts one cosine of the hue weight by 9°, and counts only lightness
    where either colour is exactly neutral.
    """
    (l1, a1, b1), (l2, a2, b2) = lab1.unbind(-1), lab2.unbind(-1)
    stretch = 1.5 - 0.5 * _chroma_weight((torch.hypot(a1, b1) + torch.hypot(a2, b2)) / 2)
    a1, a2 = a1 * stretch, a2 * stretch
    c1, c2 = torch.hypot(a1, b1), torch.hypot(a2, b2)
    h1, h2 = torch.atan2(b1, a1) % math.tau, torch.atan2(b2, a2) % math.tau

    # With a neutral colour the hue term is zero, so the mean hue needs no special case.
    hue_step = h2 - h1
    wraps = hue_step.abs() > math.pi
    hue_step = torch.where(wraps, hue_step - math.tau * hue_step.sign(), hue_step)
    hue = torch.where(wraps, (h1 + h2) / 2 + math.pi, (h1 + h2) / 2) % math.tau
    chroma, from_mid_gray = (c1 + c2) / 2, ((l1 + l2) / 2 - 50) ** 2
    hue_weight = (
        1
        - 0.17 * torch.cos(hue - math.radians(39 if convention == "paper" else 30))
        + 0.24 * torch.cos(2 * hue)
        + 0.32 * torch.cos(3 * hue + math.radians(6))
        - 0.20 * torch.cos(4 * hue - math.radians(63))
    )
    blue_turn = math.radians(60) * torch.exp(-(((hue.rad2deg() - 275) / 25) ** 2))
    rotation = -2 * _chroma_weight(chroma) * torch.sin(blue_turn)

    by_lightness = (l2 - l1) / (1 + 0.015 * from_mid_gray / torch.sqrt(20 + from_mid_gray))
    by_chroma = (c2 - c1) / (1 + 0.045 * chroma)
    by_hue = 2 * torch.sqrt(c1 * c2) * torch.sin(hue_step / 2) / (1 + 0.015 * chroma * hue_weight)
    by_colour = by_chroma**2 + by_hue**2 + rotation * by_chroma * by_hue
    if convention == "paper":
        by_colour = by_colour * ((c1 != 0) & (c2 != 0))
    return torch.sqrt(by_lightness**2 + by_colour)


def _chroma_weight(chroma: Tensor) -> Tensor:
    power = (chroma * chroma) ** 3 * chroma
    return torch.sqrt(power / (power + 25.0**7))


def _measure(
    a: Tensor, b: Tensor, mask: Tensor | None, convention: Convention, encoding: Encoding
) -> Iterator[Tensor]:
    """Per image: MSE, SSIM, ΔE and the number of pixels that count. ``(B, 4)`` in pieces."""
    for name, value, kind in (
        ("convention", convention, Convention),
        ("encoding", encoding, Encoding),
    ):
        if value not in get_args(kind):
            raise ProcamError(f"unknown {name} {value!r}; use {' or '.join(get_args(kind))}")
    to_lab = linear_to_paper_lab if convention == "paper" else linear_to_lab

    def lab(images: Tensor) -> Tensor:
        return to_lab(srgb_to_linear(images) if encoding == "srgb" else images).movedim(1, -1)

    count = max(1, _PIXELS_AT_ONCE // (a.shape[2] * a.shape[3]))
    for start in range(0, len(a), count):
        piece = slice(start, start + count)
        x, y = _as_float(a[piece]), _as_float(b[piece].to(a.device))
        inside = torch.ones_like(x[:, :1], dtype=torch.bool) if mask is None else mask[piece]
        rows = max(1, _PIXELS_AT_ONCE // x.shape[3])
        strips = zip(x.split(rows, dim=2), y.split(rows, dim=2), strict=True)
        delta_e = torch.cat([ciede2000(lab(p), lab(q), convention) for p, q in strips], dim=1)
        columns = [
            _mean_inside((x - y) ** 2, inside),
            _mean_ssim(x, y, inside, pad=convention == "paper"),
            _mean_inside(delta_e[:, None], inside),
            inside.sum((1, 2, 3)).double(),
        ]
        yield torch.stack(columns, dim=1)


def _mean_ssim(a: Tensor, b: Tensor, inside: Tensor, *, pad: bool) -> Tensor:
    if not pad and min(a.shape[2:]) < SSIM_WINDOW_PX:
        return torch.full((len(a),), math.nan, dtype=torch.float64, device=a.device)
    outside, margin = (~inside).float(), _RADIUS_PX if pad else 0
    outside = functional.max_pool2d(outside, (1, SSIM_WINDOW_PX), 1, (0, margin))
    outside = functional.max_pool2d(outside, (SSIM_WINDOW_PX, 1), 1, (margin, 0))
    return _mean_inside(ssim_map(a.float(), b.float(), pad=pad), outside == 0)


def _mean_inside(values: Tensor, inside: Tensor) -> Tensor:
    total = torch.where(inside, values, 0).sum((1, 2, 3), dtype=torch.float64)
    return total / (inside.sum((1, 2, 3)) * values.shape[1])


def _combine(parts: Iterable[Tensor], convention: Convention) -> Scores:
    measured = list(parts)
    if not measured:
        raise ProcamError("there are no images to score; give at least one pair")
    mse, ssim, delta_e, pixels = torch.cat(measured).unbind(1)
    if convention == "paper":
        share = pixels / pixels.sum()
        mse, ssim, delta_e = ((column * share).sum() for column in (mse, ssim, delta_e))
    return Scores(
        psnr=float((-10 * mse.log10()).mean()),
        rmse=float((mse * (3 if convention == "paper" else 1)).sqrt().mean()),
        ssim=float(ssim.mean()),
        delta_e=float(delta_e.mean()),
    )


def _as_tensor(values: Images) -> Tensor:
    # The copy admits arrays that are read-only or flipped, as Pillow and `[..., ::-1]` give them.
    return values if isinstance(values, Tensor) else torch.from_numpy(np.array(values, order="C"))


def as_batch(images: Images) -> Tensor:
    batch = _as_tensor(images)
    if isinstance(images, np.ndarray) and images.ndim >= 3 and images.shape[-1] == 3:
        batch = batch.movedim(-1, -3)
    if batch.ndim not in (3, 4) or batch.shape[-3] != 3 or 0 in batch.shape[-2:]:
        raise ProcamError(
            f"cannot score images of shape {tuple(images.shape)}; give RGB tensors "
            "(B, 3, H, W) or arrays (B, H, W, 3), with or without B"
        )
    return batch if batch.ndim == 4 else batch[None]


def _as_float(images: Tensor) -> Tensor:
    if images.dtype in _FULL_SCALE:
        return images.float() / _FULL_SCALE[images.dtype]
    if not images.is_floating_point():
        raise ProcamError(f"cannot score {images.dtype} images; give floats, uint8 or uint16")
    return images.detach().to(torch.promote_types(images.dtype, torch.float32))


def _as_mask(mask: Images, images: Tensor) -> Tensor:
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
