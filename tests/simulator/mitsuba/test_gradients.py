import pytest
import torch

from procam.errors import ProcamError
from procam.simulator.mitsuba.frames import MitsubaRenderer
from procam.simulator.mitsuba.gradients import DifferentiableScene
from procam.simulator.patterns import checkers
from procam.simulator.setup import Setup

SIDE_PX = 16
STRIPES = checkers((1, SIDE_PX), 4).expand(1, 3, SIDE_PX, SIDE_PX)
CORNER = {"shape": "corner", "size_m": [1, 2]}
SLAB = {"shape": "box", "size_m": [0.6, 0.6, 0.03]}


def make_setup(shape, material, **rest):
    device = {"width_px": SIDE_PX, "height_px": SIDE_PX, "fov_x_deg": 30}
    device |= {"position_m": [0, 0, 1], "look_at_m": [0, 0, 0]}
    return Setup(projector=device, camera=device, objects=[shape | {"material": material}], **rest)


def loss(radiance):
    """Bright stripes count against dark ones, so that it matters where the light goes."""
    return (radiance * (1.25 - STRIPES) * torch.tensor([1.0, 2, 3])[:, None, None]).mean()


def central_difference(setup_at, value, step, samples_per_pixel):
    """Through ``MitsubaRenderer``, from two setups that share nothing with the gradient's."""
    above, below = (
        loss(MitsubaRenderer(setup_at(value + sign * step), samples_per_pixel).radiance(STRIPES))
        for sign in (1, -1)
    )
    return float(above - below) / (2 * step)


def gradients(setup, samples_per_pixel):
    scene = DifferentiableScene(setup, samples_per_pixel).requires_grad_()
    loss(scene(STRIPES)).backward()
    return {name: value.grad for name, value in scene.materials[0].named_parameters()}


def test_albedo_and_roughness_gradients_match_finite_differences():
    def setup_at(green=0.6, roughness=0.5):
        material = {"albedo": [0.8, green, 0.3], "gloss": 0.4, "roughness": roughness}
        return make_setup(CORNER, material, ambient={"uniform": 0.1})

    found = gradients(setup_at(), 1024)

    by_green = central_difference(lambda green: setup_at(green=green), 0.6, 0.05, 256)
    by_roughness = central_difference(lambda value: setup_at(roughness=value), 0.5, 0.05, 1024)
    # Noise; for roughness, also the curvature over the step.
    assert found["albedo"][0, 0, 1] == pytest.approx(by_green, rel=0.01)
    assert found["roughness"] == pytest.approx(by_roughness, rel=0.05)


def test_medium_gradients_match_finite_differences():
    def setup_at(scattering=0.05, absorption=0.01):
        medium = {
            "scattering_per_mm": [0.02, 0.03, scattering],
            "absorption_per_mm": [0.004, absorption, 0.005],
        }
        return make_setup(SLAB, {"subsurface": medium})

    found = gradients(setup_at(), 1024)

    by_scattering = central_difference(lambda value: setup_at(scattering=value), 0.05, 0.01, 2048)
    by_absorption = central_difference(lambda value: setup_at(absorption=value), 0.01, 0.003, 2048)
    # The noise of a difference of two random walks, and the curvature over so wide a step.
    assert found["scattering_per_mm"][2] == pytest.approx(by_scattering, rel=0.05)
    assert found["absorption_per_mm"][1] == pytest.approx(by_absorption, rel=0.05)


def test_a_textures_gradient_obeys_eulers_theorem_on_a_lone_plane():
    wall = {"shape": "rectangle", "size_m": [2, 2]}
    scene = DifferentiableScene(make_setup(wall, {"albedo": {"pattern": "clouds"}}), 256)
    albedo = scene.materials[0].albedo.requires_grad_()

    value = loss(scene(STRIPES.repeat(2, 1, 1, 1)))
    value.backward()

    # Direct light is linear in the texels, so Σ texel · gradient is the value itself.
    assert (albedo * albedo.grad).sum().item() == pytest.approx(value.item(), rel=0.002)
    assert not albedo.grad[:4].any(), "the camera cannot see the top of the texture"


def test_what_has_no_gradient_says_so():
    with pytest.warns(UserWarning, match="perfect mirror"):
        scene = DifferentiableScene(make_setup(CORNER, {"gloss": 0.5, "roughness": 0}))

    assert not list(scene.parameters())
    with pytest.raises(ProcamError, match="differentiate through a Rig"):
        scene(STRIPES.clone().requires_grad_())


def test_a_parameter_out_of_range_is_refused():
    scene = DifferentiableScene(make_setup(CORNER, {}))
    scene.materials[0].albedo.fill_(1.2)
    with pytest.raises(ProcamError, match=r"objects\[0\].albedo: must be 0..1; clamp"):
        scene(STRIPES)
