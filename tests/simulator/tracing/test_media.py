import numpy as np
import pytest
import torch

from procam.simulator.setup.materials import MEASURED_MEDIA


def half_space_reflectance(albedo):
    """Under diffuse light, with isotropic scattering: 1 − 2·√(1 − a)·∫ μ H(μ) dμ.

    H is Chandrasekhar's function, from 1/H(μ) = √(1 − a) + a/2 ∫ μ' H(μ') / (μ + μ') dμ'.
    """
    nodes, weights = np.polynomial.legendre.leggauss(64)
    mu, weights, h = (nodes + 1) / 2, weights / 2, np.ones(64)
    for _ in range(500):
        integral = (weights * mu * h / (mu[:, None] + mu)).sum(axis=1)
        h = (h + 1 / (np.sqrt(1 - albedo) + albedo / 2 * integral)) / 2
    return 1 - 2 * np.sqrt(1 - albedo) * (weights * mu * h).sum()


def block(medium, size_m):
    return {
        "shape": "box",
        "size_m": (size_m,) * 3,
        "position_m": (0, 0, -size_m / 2),
        "material": {"subsurface": medium},
    }


def test_the_closed_form_agrees_with_van_de_hulst():
    assert half_space_reflectance(0.9906) == pytest.approx(0.8, abs=0.002)


@pytest.mark.parametrize("name", MEASURED_MEDIA)
def test_a_measured_medium_reflects_as_a_half_space_does(make_setup, traced, name):
    medium = MEASURED_MEDIA[name]
    albedo = medium.scattering_per_mm / np.add(medium.scattering_per_mm, medium.absorption_per_mm)
    setup = make_setup(block(name, 1.0), projector={"fov_x_deg": 50.0}, camera={"fov_x_deg": 5.0})
    # The darkest channels reflect under 1%, and few of their paths come back.
    quality = 4 if albedo.min() < 0.2 else 0.5

    layers = traced(setup, quality=quality).transport.layers(torch.ones(1, 3, 16, 16))

    expected = [half_space_reflectance(channel) for channel in albedo]
    assert layers.subsurface.mean(dim=(0, 2, 3)).tolist() == pytest.approx(expected, rel=0.02)
    assert not layers.direct.any()
    assert not layers.interreflection.any()


def test_reflections_inside_a_medium_make_no_light(make_setup, traced):
    medium = {"scattering_per_mm": (0.5, 1, 2), "absorption_per_mm": 0}
    cube = block(medium, 0.02) | {"material": {"subsurface": medium, "translucency": 0.5}}
    setup = make_setup(cube, camera={"fov_x_deg": 1.0}, ambient={"uniform": 1})

    ambient = traced(setup, quality=1).transport.ambient

    # Nothing absorbs, so the cube vanishes. 260,000 paths leave 0.3% of noise in the mean.
    assert ambient.mean(dim=(1, 2)).tolist() == pytest.approx([1, 1, 1], rel=0.015)


def test_light_creeps_into_the_dark_half_of_a_slab(make_setup, traced):
    # A pixel is 1 mm, which is one mean free path.
    devices = {"width_px": 128, "height_px": 128, "fov_x_deg": None, "throw_ratio": 1 / 0.128}
    medium = {"scattering_per_mm": 0.9906, "absorption_per_mm": 0.0094}
    setup = make_setup(block(medium, 0.5), projector=devices, camera=devices | {"height_px": 32})
    half_lit = torch.zeros(1, 3, 128, 128)
    half_lit[..., :64] = 1

    profile = traced(setup, quality=0.5).transport.radiance(half_lit).mean(dim=(0, 1, 2))

    # Stock Mitsuba's `volpathmis`, 1024 samples per pixel; Cycles lies within 0.007 of it.
    assert float(profile[28:36].mean()) == pytest.approx(0.8, abs=0.01)
    dark_side = profile[[64, 65, 66, 68, 72]].tolist()
    assert dark_side == pytest.approx([0.257, 0.125, 0.070, 0.034, 0.008], abs=0.012)
