"""The frozen separation suites."""

import math

import pytest

from procam.baselines.separation.learned import LearnedSettings
from procam.benchmark.suites import find_suite

SIZES = ("tiny", "small", "full")


@pytest.fixture(scope="module")
def suites():
    return {size: find_suite(f"separation-{size}") for size in SIZES}


@pytest.mark.parametrize("size", SIZES)
def test_scenes_are_coaxial_and_all_differ(suites, size):
    setups = suites[size].setups.values()

    assert len({setup.objects[0].seed for setup in setups}) == len(setups)
    for setup in setups:
        assert setup.rig == "coaxial"
        assert setup.camera.width_px == setup.projector.width_px
        assert setup.camera.throw_ratio == setup.projector.throw_ratio


@pytest.mark.parametrize("size", SIZES)
def test_every_test_scene_is_in_one_of_three_groups(suites, size):
    groups = suites[size].groups

    assert list(groups) == ["subsurface", "diffuse", "mirror-like"]
    assert sorted(sum(groups.values(), ())) == sorted(suites[size].splits.test)


@pytest.mark.parametrize("size", SIZES)
def test_the_trained_methods_share_one_budget(suites, size):
    outline, methods = suites[size].outline(), ("duan", "learned-1", "learned-2", "learned-3")

    budgets = {(outline.steps_of(m), LearnedSettings(**outline.settings_of(m))) for m in methods}

    ((steps, settings),) = budgets
    assert (steps is None) == (not settings.shortfalls()) == (size == "full")


def test_small_and_full_show_the_same_scenes(suites):
    small, full = suites["small"], suites["full"]

    assert small.splits == full.splits
    assert len(small.splits.train) >= 22
    assert len(small.splits.test) >= 10
    assert all(full.setups[name].objects == setup.objects for name, setup in small.setups.items())


def test_side_by_side_the_same_scenes_never_map_their_pixels_alike(suites):
    small, side = suites["small"], find_suite("separation-side-small")

    assert (side.splits, side.groups) == (small.splits, small.groups)
    assert all(side.setups[name].objects == setup.objects for name, setup in small.setups.items())
    assert len({setup.camera.throw_ratio for setup in side.setups.values()}) == len(side.setups)
    for setup in side.setups.values():
        assert 0.04 < math.dist(setup.camera.position_m, setup.projector.position_m) < 0.13
