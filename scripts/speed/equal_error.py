"""How many samples a Monte Carlo peer needs for the product's error. Errors are mean squares."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from torch import Tensor

from procam.simulator.verification.estimates import squared_error

GROUPS = 32
"""Whose spread gives the uncertainty. Neighbours, which err alike, fall in the same one."""
STANDARD_ERRORS = 2
Encode = Callable[[Tensor], Tensor]


class Trial(NamedTuple):
    samples: float
    error: float


class Match(NamedTuple):
    error: float
    """The product's, against a converged result."""
    samples: float
    """With which the peer has that error."""
    uncertainty: float
    """One standard error of ``samples``, as a share of it."""
    is_bound: bool
    """Whether noise hides the product's error, so that the worst it can be stands for it."""
    rate: float


def rate(first: Trial, second: Trial) -> float:
    """The exponent of error ∝ samples^-rate: 1 for independent samples, more for stratified."""
    return math.log(first.error / second.error, second.samples / first.samples)


def samples_to_reach(error: float, trial: Trial, at_rate: float) -> float:
    return trial.samples * (trial.error / error) ** (1 / at_rate)


def noise(draws: Tensor, encode: Encode = lambda linear: linear) -> float:
    """The error of one of two independent, unbiased ``draws``."""
    return float((encode(draws[0]) - encode(draws[1])).double().square().mean()) / 2


def match(
    ours: Tensor,
    reference: Tensor,
    peer: dict[int, Tensor],
    encode: Encode = lambda linear: linear,
) -> Match:
    """Where the peer's power law meets the product's error.

    Args:
        ours: ``(..., units)``. The units, pixels or tiles of them, are a fair sample of the whole.
        reference: Two independent, unbiased draws of the same: ``(2, ..., units)``.
        peer: Two such draws at each of two sample counts.
    """
    (few, coarse), (many, fine) = sorted(peer.items())
    count = min(GROUPS, ours.shape[-1])
    groups = zip(*(each.tensor_split(count, -1) for each in (ours, reference, fine)), strict=True)
    own, theirs = np.transpose(
        [
            (squared_error(mine[None], draws, encode).converged.value, noise(others, encode))
            for mine, draws, others in groups
        ]
    )
    # Both errors are large in the same places, so their ratio is surer than either.
    spread = float(np.std(own - theirs * own.mean() / theirs.mean(), ddof=1)) / math.sqrt(count)
    is_bound = bool(own.mean() < STANDARD_ERRORS * spread)
    error = max(float(own.mean()), 0) + is_bound * STANDARD_ERRORS * spread
    trial = Trial(many, float(theirs.mean()))
    # Less than 1 can only be the chance of a few bright paths, and would flatter the product.
    falls = max(1.0, rate(Trial(few, noise(coarse, encode)), trial))
    samples = samples_to_reach(error, trial, falls)
    return Match(error, samples, spread / error / falls, is_bound, falls)
