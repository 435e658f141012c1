"""The kinds of draw that the sampler makes."""

import colorsys
import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from procam.seeds import derive_seed

T = TypeVar("T")
K = TypeVar("K", bound=str)


class Dice:
    """A stream of draws that depends on ``identity`` alone."""

    def __init__(self, *identity: int | str) -> None:
        self._rng = np.random.default_rng(derive_seed(*identity))

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self._rng.random()

    def scale(self, low: float, high: float) -> float:
        """Even on a logarithmic axis, unless the span starts at 0."""
        if low == 0:
            return self.between(low, high)
        return low * math.exp(self.between(0, math.log(high / low)))

    def count(self, low: int, high: int) -> int:
        """Both ends included."""
        return min(high, math.floor(self.between(low, high + 1)))

    def chance(self, share: float) -> bool:
        return self._rng.random() < share

    def sign(self) -> int:
        return 1 if self.chance(0.5) else -1

    def pick(self, options: Sequence[T]) -> T:
        return options[self.count(0, len(options) - 1)]

    def weighted(self, weights: Mapping[K, float]) -> K:
        # Sorted, so that the order of a file's lines changes nothing.
        names = sorted(weights)
        shares = np.array([weights[name] for name in names], dtype=float)
        return names[self._rng.choice(len(names), p=shares / shares.sum())]

    def seed(self) -> int:
        return self.count(0, 999_999)

    def colour(self, saturation: tuple[float, float], value: tuple[float, float]) -> list[float]:
        """Linear RGB of any hue."""
        hue = self.between(0, 1)
        return list(colorsys.hsv_to_rgb(hue, self.between(*saturation), self.between(*value)))
