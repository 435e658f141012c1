from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from procam.baselines.registry import find_method
from procam.baselines.separation.calibration import pattern_codes, pattern_light
from procam.baselines.separation.nayar import Nayar, NayarSinusoid, NayarStripes, find_stripes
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


@pytest.mark.parametrize(("step_px", "times_lit"), [(4, 12), (2, 0)])
def test_shifts_must_suit_the_squares(step_px, times_lit):
    shifts = list(product(range(0, 5 * step_px, step_px), repeat=2))

    assert checkers((20, 20), 10, shifts).sum(0).min() == times_lit


@given(
    st.sampled_from(["nayar-25", "nayar-2", "nayar-sinusoid", "nayar-1"]),
    st.floats(0.05, 0.6),
    st.floats(0, 0.3),
    st.floats(0, 0.2),
    st.floats(0, 0.1),
)
def test_every_variant_undoes_black_level_and_ambient_light(name, direct, global_, leak, ambient):
    method = find_method(name).separator()
    emitted = leak + (1 - leak) * method.patterns().tile(16, 4)[..., :16, :32]
    photos = emitted * direct + (1 + leak) / 2 * global_ + ambient
    black = torch.tensor(leak * (direct + global_) + ambient)

    found = method.separate(pattern_light(photos, black, Curve(), leak))

    assert (found.direct - direct).abs().max() < 1e-5
    assert (found.global_ - global_).abs().max() < 1e-5


@given(st.floats(0, 2 * torch.pi))
def test_sinusoids_give_the_crest_and_the_trough_at_any_phase(phase):
    pattern = 0.5 + 0.5 * torch.sin(phase + 2 * torch.pi * torch.arange(3) / 3)
    photos = (0.202 + (0.662 - 0.202) * pattern).view(3, 1, 1, 1)
    light = pattern_light(photos, torch.tensor(0.064), Curve(), black_level=0.08)

    direct, global_ = NayarSinusoid().separate(light)

    assert (direct.item(), global_.item()) == pytest.approx((0.5, 0.3), abs=1e-6)
    # The frames' own extremes span at most √3/2 of the swing.
    assert Nayar().separate(light).direct < 0.44


def test_frames_may_come_one_at_a_time():
    stack = torch.rand(25, 3, 4, 5, generator=torch.Generator().manual_seed(0))
    before = stack.clone()

    direct, global_ = Nayar().separate(frame for frame in stack)

    assert torch.equal(direct[0], before.amax(0) - before.amin(0))
    assert torch.equal(global_[0], 2 * before.amin(0))
    assert torch.equal(stack, before)


def test_noise_over_more_shifts_inflates_direct_light_and_deflates_global():
    def means(name):
        method = find_method(name).separator()
        clean = 0.5 * method.patterns().tile(2, 2) + 0.15
        noise = torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))
        return [layer.mean().item() for layer in method.separate(clean + 0.01 * noise)]

    # The expected largest of 12 or 13 normal draws is 1.65 deviations.
    assert means("nayar-25") == pytest.approx([0.533, 0.267], abs=0.002)
    assert means("nayar-2") == pytest.approx([0.5, 0.3], abs=0.002)


@given(st.floats(4, 40), st.booleans())
def test_one_photo_of_stripes_separates_at_any_magnification_and_turn(period_px, lying):
    x, y = torch.arange(240.0), torch.arange(64.0)[:, None]
    direct = (0.3 + x / 800 + y / 640).expand(1, 3, -1, -1)
    global_ = (0.3 - x / 1200).expand_as(direct)
    photo = direct * (x % period_px < period_px / 2) + global_ / 2
    if lying:
        photo, direct, global_ = photo.mT, direct.mT, global_.mT

    axis, found_px = find_stripes(photo[0, 0])
    found = NayarStripes().separate(photo)

    assert axis == (-2 if lying else -1)
    assert 240 / found_px == pytest.approx(240 / period_px, rel=0.03, abs=0.6)
    # Beyond the outermost ridges the slopes are not continued.
    assert (found.direct - direct).abs().mean() < 0.01
    assert (found.global_ - global_).abs().mean() < 0.01


def test_stripes_stand_out_from_a_scene_of_strong_edges_with_little_direct_light():
    scene = 0.2 + 0.6 * checkers((96, 160), 37)[0, 0]

    axis, period_px = find_stripes(scene * (0.8 + 0.3 * checkers((1, 160), 4)[0, 0]))

    assert (axis, period_px) == (-1, pytest.approx(8, rel=0.05))


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (40, 2)])
def test_a_tiny_black_photo_has_no_light(shape):
    for layer in NayarStripes().separate(torch.zeros(1, 3, *shape)):
        assert torch.equal(layer, torch.zeros(1, 3, *shape))
