"""Random walks through isotropic, homogeneous media."""

from collections.abc import Sequence
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from procam.simulator.scene.parts import Part
from procam.simulator.tracing.kernels import Array, Rows
from procam.simulator.tracing.lobes import choose, pick
from procam.simulator.tracing.samples import Stream

EXACT_STEPS = 32
"""After n steps, if more than these, a step stands for n / ``EXACT_STEPS`` real ones.

Such a walk is deep inside, where only diffusion matters: steps k times longer that each absorb
k² times more keep the diffusion length. So no depth cap is needed, and no light is lost to one.
"""
LEAKED_STEPS = 2**14
"""Standing for millions of real steps, a walk this long has slipped out of its mesh."""
ROULETTE_BELOW = 0.25


@dataclass
class Walk:
    """A walk since it entered its medium. One *hero* channel sets the step lengths.

    Weighting by the balance heuristic over the three possible heroes keeps weights below 3.
    """

    extinction_per_m: Array
    absorbed: Array
    """Absorption over scattering."""
    hero: Array
    likelihood: Array
    """Of this walk under each channel, relative to their mean."""
    survived: Array
    steps: Array

    def stride(self) -> Array:
        return dr.sqrt(dr.maximum(self.steps / EXACT_STEPS, 1))

    def free_path_m(self, stream: Stream) -> Array:
        hero_per_m = pick(self.extinction_per_m, self.hero)
        return -dr.log(1 - stream.next()) * self.stride() / hero_per_m

    def travel(self, distance_m: Array, scatters: Array, stream: Stream) -> Array:
        """Account for a step that ends at an event or at a surface; False if the walk dies."""
        stride = self.stride()
        likelihood = self.likelihood * dr.exp(-self.extinction_per_m * (distance_m / stride))
        likelihood *= dr.select(scatters, self.extinction_per_m, 1)
        self.likelihood = likelihood / dr.mean(likelihood)
        self.survived /= dr.select(scatters, 1 + self.absorbed * dr.square(stride), 1)
        self.steps += 1
        chance = dr.minimum(dr.max(self.weight()) / ROULETTE_BELOW, 1)
        self.survived /= chance
        return (stream.next() < chance) & (self.steps < LEAKED_STEPS)

    def weight(self) -> Array:
        return self.survived * self.likelihood


class Media:
    def __init__(self, parts: Sequence[Part]) -> None:
        media = [part.material.subsurface for part in parts]
        scattering = np.array([m.scattering_per_mm if m else (1, 1, 1) for m in media]) * 1e3
        absorption = np.array([m.absorption_per_mm if m else (0, 0, 0) for m in media]) * 1e3
        self._coefficients = Rows(scattering + absorption, absorption / scattering.clip(1e-9))

    def enter(self, part: Array, uniform: Array, active: Array) -> Walk:
        row = self._coefficients.fetch(part, active)
        hero, _ = choose(mi.Vector3f(1), uniform)
        return Walk(
            mi.Vector3f(row[:3]),
            mi.Vector3f(row[3:]),
            hero,
            mi.Vector3f(1),
            mi.Vector3f(1),
            mi.Float(0),
        )
