"""Light that camera paths never find, and on whose absence two path tracers would agree."""

from types import SimpleNamespace

import mitsuba as mi
import pytest
import torch

from procam.simulator.mitsuba.runtime import activate
from procam.simulator.mitsuba.scene import Stage
from procam.simulator.patterns import checkers
from procam.simulator.scene.build import build_scene
from procam.simulator.tracing.paths import adjoint_factor

WALL = {"shape": "rectangle", "size_m": (4, 4), "material": {"albedo": 0.8}}
CHECKER = checkers((16, 16), 3).float()


def mirror(x_m, roughness=0.0):
    return {
        "shape": "rectangle",
        "size_m": (1, 1),
        "position_m": (x_m, 0, 0.7),
        "rotation_deg": (0, 90, 0),
        "material": {"metal": True, "albedo": (0.9, 0.7, 0.5), "roughness": roughness},
    }


def beside_mirror(make_setup, roughness=0.0, wall=WALL):
    """The projector shines into a mirror at x = 0.3, which sends the image to the wall's middle."""
    # A setup must have something in view that is lit directly.
    speck = {"shape": "sphere", "radius_m": 0.002, "position_m": (0.18, 0, 0.7)}
    return make_setup(
        wall,
        mirror(0.3, roughness),
        speck | {"material": {"albedo": 0}},
        projector={"look_at_m": (0.6, 0, 0), "fov_x_deg": 12.0},
        camera={"width_px": 64, "height_px": 64, "fov_x_deg": 20.0, "position_m": (0.25, 0, 1)},
    )


def relative_rms(image, expected):
    return float((image - expected).square().mean().sqrt() / expected.square().mean().sqrt())


@pytest.mark.parametrize("roughness", [0.0, 0.1])
def test_a_checker_off_a_mirror_is_as_sharp_and_bright_as_ptracer_has_it(
    make_setup, traced, roughness
):
    setup = beside_mirror(make_setup, roughness)
    stage = Stage(setup, build_scene(setup))
    stage.show(CHECKER[0])
    expected = stage.render(stage.projected, mi.load_dict({"type": "ptracer"}), 1024, 0)

    layers = traced(setup, quality=1).transport.layers(CHECKER)

    assert not layers.direct.any()
    assert float(layers.interreflection.mean()) == pytest.approx(float(expected.mean()), rel=0.01)
    # ptracer's own noise is 3%; blurring the sharp checker by a 3×3 box gives 25%.
    assert relative_rms(layers.interreflection[0], expected) < 0.07


@pytest.mark.parametrize(
    "material",
    [
        pytest.param({"metal": True, "roughness": 0.44}, id="sharp gloss"),
        pytest.param({"metal": True, "roughness": 0.46}, id="rough gloss"),
        pytest.param({"subsurface": "potato"}, id="medium"),
    ],
)
def test_a_mirror_lights_any_material_as_the_projectors_image_would(make_setup, traced, material):
    wall = {"shape": "box", "size_m": (1, 1, 1), "position_m": (0, 0, -0.5), "material": material}
    folded = beside_mirror(make_setup, wall=wall)
    unfolded = make_setup(
        wall, projector={"position_m": (0.6, 0, 1), "fov_x_deg": 12.0}, camera=dict(folded.camera)
    )

    seen, expected = (
        traced(setup).transport.radiance(torch.ones_like(CHECKER)).mean(dim=(0, 2, 3))
        for setup in (folded, unfolded)
    )

    # The speck shades 0.4% of the beam, and the means have about 0.5% of noise.
    assert (seen / expected).tolist() == pytest.approx([0.9, 0.7, 0.5], rel=0.02)


def test_mirror_caustics_can_be_left_out(make_setup, traced):
    transport = traced(beside_mirror(make_setup), mirror_caustics=False).transport

    assert not transport.radiance(CHECKER).any()


def test_a_caustic_seen_in_the_mirror_equals_the_unfolded_scene(make_setup, traced):
    devices = {
        "projector": {"look_at_m": (0.6, 0, 0), "fov_x_deg": 12.0},
        "camera": {"position_m": (-0.1, 0.1, 1), "look_at_m": (0.6, 0, 0), "fov_x_deg": 14.0},
    }
    folded = traced(make_setup(WALL, mirror(0.3), **devices), quality=0.5).transport
    unfolded = traced(make_setup(WALL, **devices), quality=0.5).transport

    seen = folded.layers(CHECKER).interreflection

    twice_reflected = torch.tensor([0.9, 0.7, 0.5]).view(3, 1, 1) ** 2
    assert relative_rms(seen, unfolded.radiance(CHECKER) * twice_reflected) < 0.03


def test_a_path_along_the_shading_plane_makes_no_bright_blot():
    activate()
    up, tilted = mi.Vector3f(0, 0, 1), mi.Vector3f(0.02, 0, 1)
    point = SimpleNamespace(normal=up, face_normal=tilted)

    # Unbounded, these would be 2e6 and infinite.
    for height in (1e-8, 0.0):
        assert adjoint_factor(point, up, mi.Vector3f(1, 0, height))[0] < 10
