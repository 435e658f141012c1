"""Errors against a converged image, estimated from noisy ones.

Every argument is ``(draws, ..., pixels)``: one draw of something exact, or two independent draws
of something noisy. Standard errors treat pixels as independent, and nothing else.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from procam.colour import linear_to_srgb


class Estimate(NamedTuple):
    value: float
    standard_error: float


class SquaredError(NamedTuple):
    """Mean squared differences. ``measured`` is ``noise`` plus ``converged``."""

    measured: float
    noise: float
    """What the draws' own noise contributes."""
    converged: Estimate
    """What would be left with unlimited samples. Noise can make it negative."""


def displayed(linear: Tensor) -> Tensor:
    """Clipped and sRGB-encoded."""
    return linear_to_srgb(linear.clamp(0, 1))


def squared_error(
    first: Tensor, second: Tensor, encode: Callable[[Tensor], Tensor] = lambda linear: linear
) -> SquaredError:
    """Compare the means of the draws, after ``encode``."""
    measured = (encode(first.mean(dim=0)) - encode(second.mean(dim=0))).square()
    # The mean of two draws has a quarter of the variance of their difference.
    noise = sum((encode(each[0]) - encode(each[-1])).square() / 4 for each in (first, second))
    converged = _over_pixels(measured - noise)
    total = float(measured.double().mean())
    return SquaredError(total, max(total - converged.value, 0.0), converged)


def mean_difference(first: Tensor, second: Tensor) -> Estimate:
    return _over_pixels(first.mean(dim=0) - second.mean(dim=0))


def decibels(mean_squared_error: float) -> float:
    """PSNR with a peak of 1."""
    return -10 * math.log10(mean_squared_error) if mean_squared_error > 0 else math.inf


def _over_pixels(values: Tensor) -> Estimate:
    per_pixel = values.double().reshape(-1, values.shape[-1]).mean(dim=0)
    spread = float(per_pixel.std(correction=0))
    return Estimate(float(per_pixel.mean()), spread / math.sqrt(len(per_pixel)))
