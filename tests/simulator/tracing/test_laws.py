"""The operator against light whose value is known on paper."""

import math

import numpy as np
import pytest
import torch

from procam.errors import ProcamError

WHITE = torch.ones(1, 3, 16, 16)


def wall(**fields):
    return {"shape": "rectangle", "size_m": (9, 9), "material": {"albedo": 1.0}} | fields


def centre(layer):
    return float(layer[..., 7:9, 7:9].mean())


def test_irradiance_falls_with_the_square_of_distance(make_setup, traced):
    def radiance(distance_m):
        setup = make_setup(wall(), projector={"position_m": (0, 0, distance_m), "brightness": 3})
        return centre(traced(setup).transport.radiance(WHITE))

    # Every sample on a plane facing the lens has the same value: only float32 rounding is left.
    assert radiance(1) == pytest.approx(3, rel=1e-4)
    assert radiance(2) == pytest.approx(3 / 4, rel=1e-4)


@pytest.mark.parametrize("size_m", [1e-5, 1e4])
def test_the_size_of_a_scene_only_scales_its_light(make_setup, traced, size_m):
    device = {"position_m": (0, 0, size_m)}
    lamp = {"position_m": (0, 0, size_m), "brightness": 2}
    plane = wall(size_m=(size_m, size_m))
    setup = make_setup(plane, projector=device, camera=device, ambient={"lamps": [lamp]})

    layers = traced(setup).transport.layers(WHITE)

    assert centre(layers.direct) * size_m**2 == pytest.approx(1, rel=1e-4)
    # The lamp's light falls by 0.1% across the central pixels.
    assert centre(layers.ambient) * size_m**2 == pytest.approx(2, rel=3e-3)


@pytest.mark.parametrize("tilt_deg", [30, 60])
def test_irradiance_follows_the_cosine(make_setup, traced, tilt_deg):
    setup = make_setup(wall(rotation_deg=(0, tilt_deg, 0)), camera={"fov_x_deg": 1.0})

    radiance = centre(traced(setup).transport.radiance(WHITE))

    # The central pixels span 0.1°, over which the distance changes only to first order.
    assert radiance == pytest.approx(math.cos(math.radians(tilt_deg)), rel=1e-3)


def test_a_lone_diffuse_plane_has_no_global_light(make_setup, traced):
    setup = make_setup(wall(rotation_deg=(20, 35, 0)), projector={"position_m": (0.3, 0, 1)})

    layers = traced(setup).transport.layers(WHITE)

    assert layers.direct.mean() > 0.1
    assert not layers.global_.any()


def test_an_integrating_sphere_holds_the_light_of_all_bounces(make_setup, traced):
    albedo, radius_m = np.array([0.9, 0.6, 0.3]), 2.0
    sphere = {"shape": "sphere", "radius_m": radius_m, "material": {"albedo": tuple(albedo)}}
    setup = make_setup(
        sphere, projector={"fov_x_deg": 90.0}, camera={"width_px": 96, "height_px": 96}
    )

    bounced = traced(setup, quality=0.25).transport.layers(WHITE).interreflection[0].numpy()

    flux = math.pi * (2 * math.tan(math.radians(45))) ** 2
    expected = albedo**2 / (1 - albedo) * flux / (4 * math.pi * radius_m**2) / math.pi
    # 150,000 paths leave 0.3% of noise in the mean. The light is the same everywhere.
    assert bounced.mean(axis=(1, 2)) == pytest.approx(expected, rel=0.01)
    assert (bounced.std(axis=(1, 2)) / expected).max() < 0.1


def test_white_things_vanish_in_a_uniform_light(make_setup, traced):
    white = {"albedo": 1.0, "gloss": 0.3, "roughness": 0.0}
    setup = make_setup(
        {"shape": "corner", "size_m": (0.2, 0.3), "material": white},
        {"shape": "box", "size_m": (0.1, 0.1, 0.1), "position_m": (0, 0, 0.2), "material": white},
        ambient={"uniform": (0.5, 1.0, 2.0)},
    )

    ambient = traced(setup).transport.ambient / torch.tensor([0.5, 1.0, 2.0]).view(3, 1, 1)

    # No path loses any light, so the only noise is in pixels that straddle a silhouette.
    assert float(ambient.mean()) == pytest.approx(1, abs=0.002)
    assert float((ambient - 1).abs().max()) < 0.06


def test_lamps_add_up_and_cast_shadows(make_setup, traced):
    lamps = [{"position_m": (x_m, 0, 1), "brightness": 2} for x_m in (-1, 1)]
    blind = {"shape": "rectangle", "size_m": (0.2, 0.2), "position_m": (0.5, 0, 0.5)}
    tables = {"camera": {"fov_x_deg": 1.0}, "ambient": {"lamps": lamps}}

    both = traced(make_setup(wall(), **tables)).transport.ambient
    one = traced(
        make_setup(wall(), blind | {"material": {"albedo": 0}}, **tables)
    ).transport.ambient

    each = 2 * math.cos(math.radians(45)) / 2
    assert centre(both) == pytest.approx(2 * each, rel=1e-3)
    assert centre(one) == pytest.approx(each, rel=1e-3)


def test_pixel_gaps_keep_the_flux(make_setup, traced):
    setup = make_setup(
        wall(), projector={"pixel_gap": 0.5}, camera={"width_px": 64, "height_px": 64}
    )

    row = traced(setup).transport.radiance(WHITE)[0, 0, 1]

    # Four camera pixels span a projector pixel; the middle two of the middle rows get it all.
    assert row[:8].tolist() == pytest.approx([0, 4, 4, 0] * 2, abs=1e-3)


def test_a_projector_that_lights_nothing_in_view_is_refused(make_setup, traced):
    with pytest.raises(ProcamError, match="lights nothing that the camera sees"):
        traced(make_setup(wall(), projector={"position_m": (0, 0, -1)}))
