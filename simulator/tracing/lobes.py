"""A material's three lobes inside a kernel. Directions are local, with the normal along +z."""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from procam.simulator.tracing.kernels import Array, channel_mean

DIFFUSE, GLOSS, TRANSMISSION = range(3)
LOBES = (DIFFUSE, GLOSS, TRANSMISSION)


def choose(odds: Array, uniform: Array) -> tuple[Array, Array]:
    """One of three, in proportion to ``odds``, and the probability of that choice."""
    total = dr.sum(odds)
    second = (uniform * total >= odds.x) & (odds.y + odds.z > 0)
    third = (uniform * total >= odds.x + odds.y) & (odds.z > 0)
    chosen = dr.select(third, mi.UInt32(2), dr.select(second, mi.UInt32(1), mi.UInt32(0)))
    return chosen, pick(odds, chosen) / total


def pick(three: Array, chosen: Array) -> Array:
    return dr.select(chosen == 0, three.x, dr.select(chosen == 1, three.y, three.z))


@dataclass
class Lobes:
    """The BSDF is the sum over lobes of ``colour`` times a grey shape that loses no light."""

    weights: Array
    alpha: Array
    metal: Array
    albedo: Array

    def colour(self, lobe: Array) -> Array:
        return pick(self.weights, lobe) * dr.select(~self.metal & (lobe == GLOSS), 1, self.albedo)

    def strengths(self) -> Array:
        """The mean of each lobe's colour."""
        grey = channel_mean(self.albedo)
        return self.weights * mi.Vector3f(grey, dr.select(self.metal, grey, 1), grey)

    def width(self, lobe: Array) -> Array:
        """GGX α, or 1 for the Lambertian lobes."""
        return dr.select(lobe == GLOSS, self.alpha, 1)

    def shapes(self, back: Array, onward: Array, least_alpha: Array = 0.0) -> Array:
        """Each lobe's grey BSDF times the cosine of ``onward``. A perfect mirror gives 0."""
        alpha = dr.maximum(self.alpha, least_alpha)
        ggx = mi.MicrofacetDistribution(mi.MicrofacetType.GGX, alpha)
        half = dr.normalize(back + onward)
        gloss = ggx.eval(half) * ggx.G(back, onward, half) / (4 * back.z)
        return mi.Vector3f(
            dr.maximum(onward.z, 0) * dr.inv_pi,
            dr.select((onward.z > 0) & (alpha > 0), gloss, 0),
            dr.maximum(-onward.z, 0) * dr.inv_pi,
        )

    def reflected(self, back: Array, onward: Array, least_alpha: Array = 0.0) -> Array:
        """The whole BSDF times the cosine of ``onward``."""
        shapes = self.shapes(back, onward, least_alpha)
        return sum(self.colour(mi.UInt32(lobe)) * shapes[lobe] for lobe in LOBES)

    def sample(self, lobe: Array, back: Array, uniform: Array) -> tuple[Array, Array]:
        """A direction from one lobe's shape, and its weight."""
        onward = mi.warp.square_to_cosine_hemisphere(uniform)
        onward.z = dr.select(lobe == TRANSMISSION, -onward.z, onward.z)

        def glossy() -> tuple[Array, Array]:
            ggx = mi.MicrofacetDistribution(mi.MicrofacetType.GGX, self.alpha)
            half = dr.select(self.alpha > 0, ggx.sample(back, uniform)[0], mi.Normal3f(0, 0, 1))
            bounced = mi.reflect(back, half)
            return bounced, dr.select(bounced.z > 0, ggx.smith_g1(bounced, half), 0)

        return dr.if_stmt((), lobe == GLOSS, glossy, lambda: (onward, mi.Float(1)))
