"""Gaussian noise that depends on its seed alone: not on batch, threads or device."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

_LEVELS = 2**16


def random_bits(seeds: Sequence[int], shape: Sequence[int], device: torch.device) -> Tensor:
    """One uint16 draw of ``shape`` per seed, stacked."""
    count = math.prod(shape)
    words = [np.random.SFC64(seed).random_raw(math.ceil(count / 4)) for seed in seeds]
    bits = np.stack([each.view(np.uint16)[:count] for each in words])
    return torch.from_numpy(bits).to(device).view(len(seeds), *shape)


def standard_normal(bits: Tensor) -> Tensor:
    """Sixteen bits pick one of the distribution's quantiles, at under half ``torch.randn``'s cost.

    The tails therefore end at 4.3 standard deviations.
    """
    return _quantiles(bits.device).index_select(0, bits.int().flatten()).view(bits.shape)


@cache
def _quantiles(device: torch.device) -> Tensor:
    shares = (torch.arange(_LEVELS, dtype=torch.float64) + 0.5) / _LEVELS
    return torch.special.ndtri(shares).float().to(device)
