"""Separation by high-frequency light (Nayar, Krishnan, Grossberg and Raskar, SIGGRAPH 2006).

A lit point shows its direct light and half its global light; an unlit one, that half. This holds
where global light varies slowly with the pattern. Blur, mirrors and scattering shorter than the
pattern's period all break it. The variants differ in how they find the lit and the unlit image.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import interpolate, max_pool1d

from procam.baselines.separation.protocol import Separated, SeparationScenes
from procam.simulator.patterns import checkers, sinusoids

SQUARE_PX = 8
TWENTY_FIVE_SHIFTS_PX = tuple(product(range(0, 15, 3), range(0, 15, 3)))
COMPLEMENTARY_SHIFTS_PX = ((0, 0), (SQUARE_PX, 0))
SINUSOID_PERIOD_PX = 16
STRIPE_PX = 4
WINDOW_STRIPES = 7 / 4
"""A longer window reaches the next ridge, and finds no ridge at all on a slope."""
MIN_PERIODS = 3
"""How many periods of the stripes a frame is taken to hold at least."""
PERIOD_SPREAD = 1.15
"""The factor by which perspective may stretch or shrink the stripes within a frame."""
BAND_ROWS = 256


class Nayar:
    """Shifted checkerboards: each pixel's brightest frame is lit, and its darkest unlit."""

    def __init__(self, shifts_px: Sequence[tuple[int, int]] = TWENTY_FIVE_SHIFTS_PX) -> None:
        self.shifts_px = shifts_px

    def fit(self, scenes: SeparationScenes) -> None:
        """There is nothing to learn."""

    def patterns(self) -> Tensor:
        return checkers((2 * SQUARE_PX, 2 * SQUARE_PX), SQUARE_PX, self.shifts_px)

    def separate(self, captures: Iterable[Tensor]) -> Separated:
        """Takes a stack, or its frames ``(C, H, W)`` one at a time, and keeps only two."""
        frames = iter(captures)
        lit = next(frames).clone()
        unlit = lit.clone()
        for frame in frames:
            lit.clamp_(min=frame)
            unlit.clamp_(max=frame)
        return _layers(lit[None], unlit[None])


class NayarSinusoid:
    """Three phases of a sinusoid, whose crest is lit and whose trough is unlit.

    The phase at a pixel need not be known, but both devices must have been made linear.
    """

    def fit(self, scenes: SeparationScenes) -> None:
        """There is nothing to learn."""

    def patterns(self) -> Tensor:
        return sinusoids((1, SINUSOID_PERIOD_PX), SINUSOID_PERIOD_PX)

    def separate(self, captures: Tensor) -> Separated:
        first, second, third = captures.split(1)
        mean = captures.mean(dim=0, keepdim=True)
        # The real and imaginary parts of (2/3)·Σ Iₖ·exp(2πik/3).
        amplitude = torch.hypot(first - mean, (second - third) / math.sqrt(3))
        return _layers(mean + amplitude, mean - amplitude)


class NayarStripes:
    """One photo of stripes, whose ridges are lit and whose valleys are unlit.

    Both are interpolated across the stripes, so detail finer than a period is lost. The stripes'
    width in the camera, and whether they stand or lie, are measured from the photo.
    """

    def fit(self, scenes: SeparationScenes) -> None:
        """There is nothing to learn."""

    def patterns(self) -> Tensor:
        return checkers((1, 2 * STRIPE_PX), STRIPE_PX)

    def separate(self, captures: Tensor) -> Separated:
        axis, period_px = find_stripes(captures[0].mean(dim=0))
        stripe_px = period_px / 2
        reach_px = max(1, round((WINDOW_STRIPES * stripe_px - 1) / 2))
        bands = captures[0].movedim(axis, -1).split(BAND_ROWS, dim=1)
        size = captures.shape[-2:]
        reduced = [max(1, round(side / stripe_px)) for side in size]

        def envelope(sign: int) -> Tensor:
            full = torch.cat([sign * _through_ridges(sign * band, reach_px) for band in bands], 1)
            small = interpolate(full.movedim(-1, axis)[None], reduced, mode="area")
            return interpolate(small, size, mode="bilinear")

        return _layers(envelope(1), envelope(-1))


def find_stripes(brightness: Tensor) -> tuple[int, float]:
    """The axis (-1 or -2) that crosses the stripes of an ``(H, W)`` image, and their period."""
    best = (0.0, -1, 2.0 * STRIPE_PX)
    for axis in (-1, -2):
        side = brightness.shape[axis]
        if side < 2 * MIN_PERIODS:
            continue
        spectrum = torch.fft.rfft(brightness.movedim(axis, -1), norm="forward")
        cycles = torch.arange(spectrum.shape[1], device=spectrum.device)
        # Times frequency, a scene's edges give each band the same power, and stripes stand out.
        power = spectrum.abs().square().mean(dim=0) * cycles / side
        ratio = cycles / cycles[MIN_PERIODS:, None]
        bands = power * ((ratio > 1 / PERIOD_SPREAD) & (ratio < PERIOD_SPREAD))
        band = bands[bands.sum(dim=1).argmax()]
        if (strength := float(band.sum())) > best[0]:
            best = strength, axis, side * strength / float((band * cycles).sum())
    return best[1:]


def _through_ridges(image: Tensor, reach_px: int) -> Tensor:
    """Straight lines along each row of ``(C, H, W)``, between the pixels that top their window."""
    brightness = image.mean(dim=0)
    width = image.shape[-1]
    x = torch.arange(width, device=image.device)
    tops = max_pool1d(brightness, min(2 * reach_px + 1, width), stride=1)
    # Windows stop at the frame's edge: one that was cut short might hold a dark stripe alone.
    is_ridge = brightness == tops[:, (x - reach_px).clamp(0, tops.shape[1] - 1)]
    left = torch.where(is_ridge, x, -1).cummax(dim=1).values
    right = torch.where(is_ridge, x, width).flip(1).cummin(dim=1).values.flip(1)
    left, right = torch.where(left < 0, right, left), torch.where(right == width, left, right)
    before, after = (image.gather(2, ridge.expand_as(image)) for ridge in (left, right))
    return before.lerp(after, ((x - left) / (right - left).clamp(min=1)).to(image.dtype))


def _layers(lit: Tensor, unlit: Tensor) -> Separated:
    """The paper's equations for a perfect black, which ``pattern_light`` has made it."""
    return Separated(direct=(lit - unlit).clamp_(min=0), global_=unlit.clamp(min=0).mul_(2))
