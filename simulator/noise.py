"""Gaussian noise that depends on its seed alone: not on batch, threads or device."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

_LEVELS = 2**16


def standard_normal(seeds: Sequence[int], shape: Sequence[int], device: torch.device) -> Tensor:
    """One draw of ``shape`` per seed, stacked.

    Sixteen random bits pick one of the normal distribution's quantiles, at under half the cost
    of ``torch.randn``. The tails therefore end at 4.3 standard deviations.
    """
    count = math.prod(shape)
    bits = np.empty((len(seeds), count), np.int32)
    for row, seed in zip(bits, seeds, strict=True):
        row[:] = np.random.SFC64(seed).random_raw(math.ceil(count / 4)).view(np.uint16)[:count]
    picks = torch.from_numpy(bits).to(device).flatten()
    return _quantiles(device).index_select(0, picks).view(len(seeds), *shape)


@cache
def _quantiles(device: torch.device) -> Tensor:
    shares = (torch.arange(_LEVELS, dtype=torch.float64) + 0.5) / _LEVELS
    return torch.special.ndtri(shares).float().to(device)
