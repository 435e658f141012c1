"""Nayar's method on traced scenes, where its assumption holds and where it does not."""

import pytest

from procam import Rig, Setup
from procam.baselines.registry import find_method
from procam.benchmark.protocols.separation import score_layers, separate_through, true_layers
from procam.simulator.tracing.settings import TraceSettings

CORNER = [{"shape": "corner", "size_m": (0.6, 0.8), "material": {"albedo": (0.8, 0.7, 0.6)}}]
WALL = {"shape": "rectangle", "size_m": (2, 2), "material": {"albedo": 0.6}}


def traced(objects, **projector):
    device = {"width_px": 64, "height_px": 48, "position_m": (0, 0, 2), "look_at_m": (0, 0, 0)}
    return Rig.trace(
        Setup(
            rig="coaxial",
            projector=device | {"throw_ratio": 4} | projector,
            camera={"bit_depth": "float", "exposure": 2.5},
            objects=objects,
        ),
        settings=TraceSettings(quality=0.06),
    )


def estimate(rig, name):
    return separate_through(rig, find_method(name).separator())


def test_ideal_devices_on_a_diffuse_corner_give_the_true_layers():
    # Within a square of the crease, global light follows the pattern. That must be a small share.
    rig = traced(CORNER, width_px=768, height_px=192)
    truth = true_layers(rig)

    scores = score_layers(estimate(rig, "nayar-25"), truth)

    assert truth.global_.mean() > 0.03, "calling all light direct would score under 31 dB"
    assert scores["direct"].psnr > 40
    assert scores["global"].psnr > 40


@pytest.mark.parametrize("name", ["nayar-25", "nayar-sinusoid", "nayar-1"])
def test_defocus_moves_direct_light_into_the_global_layer(name, defocused):
    found, truth = estimate(defocused, name), true_layers(defocused)

    inside = ..., slice(12, -12), slice(12, -12)
    lost = (truth.direct - found.direct)[inside].mean().item()
    assert truth.global_.max() == 0
    assert lost > 0.2 * truth.direct[inside].mean()
    assert found.global_[inside].mean() == pytest.approx(lost, rel=0.1)


@pytest.fixture(scope="module")
def defocused():
    # The circle of confusion is 13 pixels wide.
    return traced([WALL], aperture_radius_m=0.05, focus_distance_m=1.0)


def test_a_mirror_puts_ghosts_of_the_pattern_in_both_layers():
    mirror = {
        "shape": "rectangle",
        "size_m": (0.4, 1),
        "position_m": (-0.17, 0, 0.19),
        "rotation_deg": (0, 70, 0),
        "material": {"albedo": 0.9, "metal": True, "roughness": 0},
    }
    rig = traced([WALL, mirror])
    found, truth = estimate(rig, "nayar-25"), true_layers(rig)

    # The wall where the mirror adds a second, sharp copy of the pattern.
    twice_lit = (truth.direct > 0.2) & (truth.global_ > 0.1)
    direct_error = (found.direct - truth.direct)[twice_lit]
    global_error = (found.global_ - truth.global_)[twice_lit]
    assert twice_lit.float().mean() > 0.1
    assert direct_error.mean() > 0.05
    assert global_error.mean() < -0.05
    for error in direct_error, global_error:
        assert error.std() > 2 * truth.global_[twice_lit].std()


def test_scattering_shorter_than_a_square_counts_as_direct():
    marble = {"shape": "box", "size_m": (1, 1, 0.1), "material": {"subsurface": "marble"}}
    rig = traced([marble], width_px=24, height_px=16)
    found, truth = estimate(rig, "nayar-25"), true_layers(rig)

    assert truth.global_.mean() > 10 * truth.direct.mean()
    assert found.direct.mean() > 10 * found.global_.mean()
