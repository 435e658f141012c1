"""How far a mean over setups can be trusted, and whether two methods differ."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

RESAMPLES = 4000
LEVEL = 0.95
ALPHA = 0.05
SEED = 0
_DRAWS_AT_ONCE = 2**20

Floats = NDArray[np.float64]


def bootstrap_intervals(values: Floats) -> Floats:
    """Percentile intervals ``(K, 2)`` for the means of ``(setups, K)`` values.

    The draws depend only on the number of setups, so adding a method moves no other's interval.
    An interval is NaN if there is one setup, or an infinite value.
    """
    count, columns = values.shape
    intervals = np.full((columns, 2), np.nan)
    finite = np.isfinite(values).all(axis=0)
    if count > 1 and finite.any():
        generator, usable = np.random.default_rng(SEED), values[:, finite]
        batch = max(1, _DRAWS_AT_ONCE // count)
        sums = [
            generator.multinomial(count, np.full(count, 1 / count), min(batch, left)) @ usable
            for left in range(RESAMPLES, 0, -batch)
        ]
        tails = (1 - LEVEL) / 2, (1 + LEVEL) / 2
        intervals[finite] = np.quantile(np.concatenate(sums) / count, tails, axis=0).T
    return intervals


def paired_p_values(differences: Floats) -> Floats:
    """Two-sided paired t-tests of ``(setups, K)`` differences. NaN where a value is infinite."""
    count = len(differences)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = differences.mean(axis=0) / differences.std(axis=0, ddof=1) * np.sqrt(count)
    return np.where(differences.any(axis=0), 2 * stdtr(count - 1, -np.abs(t)), 1.0)


def holm(p_values: Floats) -> Floats:
    """Adjusted so that ``ALPHA`` bounds the chance of any false finding among these tests."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full_like(p_values, np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
