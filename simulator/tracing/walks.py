"""A random walk through an isotropic, homogeneous medium."""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from procam.simulator.tracing.kernels import Array, channel_mean
from procam.simulator.tracing.lobes import pick
from procam.simulator.tracing.samples import Stream, scramble

EXACT_STEPS = 32
"""After n steps, if more than these, a step is k = n / ``EXACT_STEPS`` times longer.

Such a walk is deep inside, where only diffusion matters: steps k times longer that each absorb
k² times more keep the diffusion length. So no depth cap is needed, and no light is lost to one.
"""
LEAKED_STEPS = 2**12
"""Standing for millions of real steps, a walk this long has slipped out of its mesh."""
ROULETTE_BELOW = 0.1


@dataclass
class Walk:
    """One *hero* channel sets the step lengths.

    Weighting by the balance heuristic over the three possible heroes keeps weights below 3.
    """

    extinction_per_m: Array
    absorbed: Array
    """Absorption over scattering."""
    frame: Array
    """Its z points out of the medium. Within it, the walk depends on its number alone."""
    stream: Stream
    hero: Array
    likelihood: Array
    """Of this walk under each channel, relative to their mean."""
    survived: Array
    steps: Array

    @classmethod
    def numbered(cls, number: Array, coefficients: list[Array], frame: Array) -> "Walk":
        return cls(
            mi.Vector3f(coefficients[:3]),
            mi.Vector3f(coefficients[3:]),
            frame,
            Stream(scramble(number), scramble(~number) | 1),
            hero=number % 3,
            likelihood=mi.Vector3f(1),
            survived=mi.Vector3f(1),
            steps=mi.Float(0),
        )

    def first_direction(self) -> Array:
        return self.frame.to_world(-mi.warp.square_to_cosine_hemisphere(self._square()))

    def next_direction(self) -> Array:
        return self.frame.to_world(mi.warp.square_to_uniform_sphere(self._square()))

    def free_path_m(self) -> Array:
        hero_per_m = pick(self.extinction_per_m, self.hero)
        return -dr.log(1 - self.stream.next()) * self._stride() / hero_per_m

    def travel(self, distance_m: Array, scatters: Array) -> Array:
        """Account for a step that ends at an event or at a surface; False if the walk dies."""
        stride = self._stride()
        likelihood = self.likelihood * dr.exp(-self.extinction_per_m * (distance_m / stride))
        likelihood *= dr.select(scatters, self.extinction_per_m, 1)
        self.likelihood = likelihood / channel_mean(likelihood)
        self.survived /= dr.select(scatters, 1 + self.absorbed * dr.square(stride), 1)
        self.steps += 1
        chance = dr.minimum(dr.max(self.weight()) / ROULETTE_BELOW, 1)
        self.survived /= chance
        return (self.stream.next() < chance) & (self.steps < LEAKED_STEPS)

    def weight(self) -> Array:
        return self.survived * self.likelihood

    def _stride(self) -> Array:
        return dr.maximum(self.steps / EXACT_STEPS, 1)

    def _square(self) -> Array:
        return mi.Point2f(self.stream.next(), self.stream.next())
