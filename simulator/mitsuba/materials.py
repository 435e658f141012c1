"""A part's material in Mitsuba's stock BSDFs and media."""

import functools
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np

from procam.simulator.scene.parts import Part
from procam.simulator.setup.materials import Medium

MM_PER_M = 1000.0
LEAST_SURVIVAL = 0.5
"""Below this, walks are short anyway, and more roulette would only add noise."""


def describe_bsdf(part: Part) -> dict[str, Any]:
    """The lobes that have weight, blended. Each lobe has its own copy of the albedo."""
    material = part.material
    diffuse = {"type": "diffuse", "reflectance": _texture(part)}
    gloss: dict[str, Any] = {"type": "conductor", "material": "none"}
    if material.alpha:
        gloss |= {"type": "roughconductor", "distribution": "ggx", "alpha": material.alpha}
    if material.metal:
        gloss["specular_reflectance"] = _texture(part)
    reflection = _blend(diffuse, material.diffuse_weight, gloss, material.gloss_weight)
    # With diff_trans = 2, all that is left of this BSDF is Lambertian transmission.
    transmission = {"type": "principledthin", "diff_trans": 2.0, "base_color": _texture(part)}
    return _blend(
        {"type": "twosided", "bsdf": reflection},
        material.diffuse_weight + material.gloss_weight,
        transmission,
        material.transmission_weight,
    )


def describe_medium(medium: Medium, units_per_m: float) -> dict[str, Any]:
    """A homogeneous interior, in a scene whose unit of length is ``1 / units_per_m`` metres."""
    extinction = np.add(medium.scattering_per_mm, medium.absorption_per_mm)
    albedo = medium.scattering_per_mm / extinction
    return {
        "type": "homogeneous",
        "albedo": _rgb(albedo),
        # Mitsuba refuses an RGB value above 1.
        "sigma_t": _rgb(extinction / extinction.max()),
        "scale": float(extinction.max()) * MM_PER_M / units_per_m,
        "phase": _phase_class(mi.variant())(float(albedo.max())),
        # The boundary scatters, so no shadow ray from inside could reach a light.
        "sample_emitters": False,
    }


def _blend(
    first: dict[str, Any], first_weight: float, second: dict[str, Any], second_weight: float
) -> dict[str, Any]:
    if first_weight <= 0 or second_weight <= 0:
        return first if first_weight > 0 else second
    weight = second_weight / (first_weight + second_weight)
    return {"type": "blendbsdf", "weight": weight, "first": first, "second": second}


def _rgb(colour: Any) -> dict[str, Any]:
    return {"type": "rgb", "value": [float(channel) for channel in colour]}


def _texture(part: Part) -> dict[str, Any]:
    height, width, _ = part.albedo.shape
    if height == width == 1:
        return _rgb(part.albedo[0, 0])
    # Mitsuba resamples a bitmap that is one texel wide.
    texels = np.tile(part.albedo, (1 + (height == 1), 1 + (width == 1), 1))
    return {"type": "bitmap", "data": mi.TensorXf(texels), "raw": True}


@functools.cache
def _phase_class(variant: str) -> Any:
    class IsotropicWithRoulette(mi.PhaseFunction):
        """Isotropic scattering that ends a path as often as the medium would absorb it.

        The integrators' own roulette ends at least 5% of paths at every bounce. In marble or milk,
        where light scatters hundreds of times, that makes the variance infinite.
        """

        def __init__(self, survival: float) -> None:
            super().__init__(mi.Properties())
            self.m_flags = +mi.PhaseFunctionFlags.Isotropic
            self.survival = dr.opaque(mi.Float, survival)

        def traverse(self, callback: Any) -> None:
            callback.put("survival", self.survival, mi.ParamFlags.NonDifferentiable)

        def parameters_changed(self, keys: Any = ()) -> None:
            dr.make_opaque(self.survival)

        def sample(
            self, ctx: Any, mei: Any, sample1: Any, sample2: Any, active: Any = True
        ) -> tuple[Any, Any, Any]:
            survival = dr.maximum(self.survival, LEAST_SURVIVAL)
            weight = mi.Color3f(dr.select(sample1 < survival, 1 / survival, 0))
            return mi.warp.square_to_uniform_sphere(sample2), weight, mi.Float(dr.inv_four_pi)

        def eval_pdf(self, ctx: Any, mei: Any, wo: Any, active: Any = True) -> tuple[Any, Any]:
            return mi.Color3f(dr.inv_four_pi), mi.Float(dr.inv_four_pi)

    return IsotropicWithRoulette
