import pytest
import torch

from procam.baselines.registry import find_method
from procam.baselines.separation.calibration import pattern_codes, pattern_light
from procam.simulator.patterns import checkers
from procam.simulator.response import Curve, PowerCurve


def test_it_inverts_the_formula_with_a_leaking_projector():
    # Direct 0.5, global 0.3 and a black level of 0.08 give these; black shows 0.08 of their sum.
    lit, unlit, black = (torch.full((1, 3, 1, 1), value) for value in (0.662, 0.202, 0.064))

    light = pattern_light(torch.cat([unlit, lit]), black, Curve(), black_level=0.08)
    direct, global_ = find_method("nayar-2").build().separate(light)

    assert (direct.mean().item(), global_.mean().item()) == pytest.approx((0.5, 0.3))


@pytest.mark.parametrize(("name", "times_lit"), [("nayar-25", {12, 13}), ("nayar-2", {1})])
def test_every_pixel_is_lit_in_half_of_the_patterns(name, times_lit):
    patterns = find_method(name).build().patterns()

    assert set(patterns.sum(0).unique().tolist()) == times_lit


def test_tiles_cover_a_panel_of_any_size():
    tile = find_method("nayar-2").build().patterns()[:1]

    assert torch.equal(pattern_codes(tile, (7, 45), Curve()), 255 * checkers((7, 45), 8).byte())


def test_gray_tiles_are_encoded_for_the_projectors_response():
    codes = pattern_codes(torch.full((1, 3, 1, 1), 0.25), (1, 1), PowerCurve((1.0, 2.0, 0.5)))

    assert codes.flatten().tolist() == [64, 128, 16]
