import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from procam import Rig
from procam.baselines.registry import find_method
from procam.baselines.separation.protocol import Separated
from procam.benchmark.protocols.separation import score_layers, separate_through, true_layers
from procam.simulator.light import Layers


class TextbookScene(torch.nn.Module):
    """Nayar's assumption made exact: global light follows the mean of the pattern."""

    def __init__(self, direct, global_, ambient):
        super().__init__()
        self.shares = direct, global_, ambient

    def layers(self, emitted):
        direct, global_, ambient = self.shares
        mean = emitted.mean((2, 3), keepdim=True).expand_as(emitted)
        return Layers(direct * emitted, global_ * mean, 0 * emitted, 0 * emitted + ambient)

    def radiance(self, emitted):
        return self.layers(emitted).total


@given(
    st.sampled_from(["nayar-25", "nayar-2"]),
    st.floats(0, 0.2),
    st.floats(0, 0.2),
    st.sampled_from([{"bit_depth": "float"}, {"bit_depth": 16, "response": {"gamma": 2.4}}]),
)
def test_black_level_ambient_light_and_responses_leave_the_layers_alone(
    facing_a_wall, name, black_level, ambient, camera
):
    panel = {"width_px": 48, "height_px": 32}
    setup = facing_a_wall(projector=panel | {"black_level": black_level}, camera=panel | camera)
    rig = Rig(setup, TextbookScene(0.5, 0.3, ambient), geometry=None)

    found = separate_through(rig, find_method(name).build())

    # Rounding to 16 bits, doubled by the formula and again by the response.
    for layers in found, true_layers(rig):
        assert (layers.direct - 0.5).abs().max() < 1e-4
        assert (layers.global_ - 0.3).abs().max() < 1e-4


def test_a_lone_wall_is_all_direct_light(walls):
    rig = walls["8-bit"].rig()

    found = separate_through(rig, find_method("nayar-25").build())
    scores = score_layers(found, true_layers(rig))

    # The truth holds the trace's own noise, which is cut off at saturation.
    assert scores["direct"].psnr > 45
    assert scores["global"].psnr > 45


def test_blur_leaves_two_patterns_a_grid_of_errors_that_twenty_five_avoid(facing_a_wall):
    panel = {"width_px": 48, "height_px": 32}
    setup = facing_a_wall(projector=panel, camera=panel | {"blur_sigma_px": 1.0})
    rig = Rig(setup, TextbookScene(0.5, 0.3, 0.0), geometry=None)

    few, many = (
        score_layers(separate_through(rig, find_method(name).build()), true_layers(rig))
        for name in ("nayar-2", "nayar-25")
    )

    assert few["direct"].psnr < 20 < 35 < many["direct"].psnr


def test_light_beyond_saturation_is_not_scored():
    flat = torch.full((1, 3, 16, 16), 0.5)
    highlight = flat.index_fill(3, torch.tensor([4]), 30.0)

    scores = score_layers(Separated(highlight.clamp(max=1), flat + 0.1), Separated(highlight, flat))

    assert scores["direct"].rmse == 0
    assert scores["global"].psnr == pytest.approx(20)
