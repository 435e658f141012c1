"""How much of each footprint shape, and of the far light, each camera pixel gets.

Given the curves this is linear least squares, pixel by pixel. Few pairs cannot settle a dozen
amounts, so each pixel is drawn towards the proportions that fit its whole block.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from procam.simulator.twin.footprints import HALOS, SHAPES, SHARP

BLOCK_PX = 8
TERMS = SHAPES + 1
"""The last is the far light."""
POOLING_ROUNDS = 3
LEAST_ERROR = 0.001
"""In the picture: about what rounding to 8 bits leaves."""
FAR_SPREAD = 0.5


@dataclass(frozen=True)
class Solution:
    """For B blocks of K pixels."""

    amounts: Tensor
    """``(3, B, K, TERMS)``"""
    ambient: Tensor
    """``(3, B, K)``"""
    proportions: Tensor
    """``(B, TERMS)``"""


def solve(terms: Tensor, light: Tensor, weights: Tensor, shift_spread: float) -> Solution:
    """Fit ``light ≈ ambient + amounts · terms``.

    Args:
        terms: ``(3, B, K, TERMS, N)``
        light: ``(3, B, K, N)``
        weights: Like ``light``. They multiply its errors.
        shift_spread: How far a footprint may lie off its centre, in its own widths.
    """
    ones = torch.ones_like(light)[..., None, :]
    rows = torch.cat([terms, light[..., None, :], ones], dim=3).mul_(weights[..., None, :])
    moments = rows @ rows.mT
    means = moments[..., -1, :-1] / moments[..., -1, -1:]
    moments = moments[..., :-1, :-1] - means[..., None] * moments[..., -1:, :-1]
    gram, cross, power = moments[..., :-1, :-1], moments[..., :-1, -1], moments[..., -1, -1]
    proportions, gains, variance = _pooled(gram, cross, power, light.shape[3] - 2)
    # A prior's width goes with the pixel's own gain, but never vanishes.
    scale = gains.abs() + 0.1 * gains.abs().mean(dim=(0, 2), keepdim=True) + 1e-4
    spreads = scale[..., None] * _spreads(gram, 1.0, shift_spread, 0.1, 0.04)
    spreads[..., -1] = FAR_SPREAD
    expected = gains[..., None] * proportions[:, None]
    amounts = expected + _ridge_solve(
        gram,
        cross - (gram * expected[..., None, :]).sum(dim=-1),
        spreads / variance.sqrt()[..., None],
    )
    ambient = means[..., -1] - (means[..., :-1] * amounts).sum(dim=-1)
    return Solution(amounts, ambient, proportions)


def _pooled(
    gram: Tensor, cross: Tensor, power: Tensor, freedom: int
) -> tuple[Tensor, Tensor, Tensor]:
    """One set of proportions for a block and a gain for each pixel, and the variance left."""
    plain = _spreads(gram, 1.0, 0.0, 0.0, 0.0).expand(gram.shape[1], -1).clone()
    plain[:, -1] = 0
    proportions, spreads = plain, _spreads(gram, 1.0, 0.5, 0.3, 0.3).expand_as(plain).clone()
    spreads[:, -1] = 10
    for round_ in range(POOLING_ROUNDS + 1):
        outer = (proportions[:, :, None] * proportions[:, None]).flatten(1)
        energy = (gram.flatten(3) @ outer[:, :, None])[..., 0].clamp(min=0)
        along = (cross @ proportions[:, :, None])[..., 0]
        gains = along / (energy + 1e-3)
        variance = ((power - gains * along) / freedom).clamp(min=0) + LEAST_ERROR**2
        if round_ == POOLING_ROUNDS:
            break
        say = gains / variance
        block_gram = ((say * gains)[:, :, None] @ gram.flatten(3)).sum(dim=0).view(-1, TERMS, TERMS)
        block_cross = (say[:, :, None] @ cross).sum(dim=(0, 2))
        rest = block_cross - (block_gram @ plain[..., None])[..., 0]
        proportions = plain + _ridge_solve(block_gram, rest, spreads)
        total = proportions[:, 0] + proportions[:, SHARP:SHAPES].sum(dim=1)
        proportions = proportions / total.clamp(min=0.1)[:, None]
    return proportions, gains, variance


def _spreads(like: Tensor, gain: float, shift: float, width: float, halo: float) -> Tensor:
    return like.new_tensor([gain, shift, shift, width, width, width, *[halo] * HALOS, 1.0])


def _ridge_solve(gram: Tensor, cross: Tensor, spreads: Tensor) -> Tensor:
    """Least squares, for unknowns with these prior deviations around 0."""
    scaled = gram * spreads[..., None] * spreads[..., None, :]
    # The second part outweighs float32's rounding, which could make the matrix singular.
    scaled.diagonal(dim1=-2, dim2=-1).mul_(1 + 1e-5).add_(1)
    return torch.linalg.solve(scaled, cross * spreads) * spreads
