from dataclasses import replace

import pytest
import torch

from procam import Rig, Setup
from procam.simulator.verification import Comparison
from procam.simulator.verification.comparisons import BETWEEN_RENDERERS, Tolerances, compare
from procam.simulator.verification.probes import Probe

WITHIN = Tolerances(40, 35)
DEVICE = {"width_px": 24, "height_px": 24, "fov_x_deg": 20, "look_at_m": [0, 0, 0]}
# The wall's light is mostly direct, so that a wrong global layer hides in the whole frame.
WAX = {"scattering_per_mm": 0.4, "absorption_per_mm": 0.1}
SETUP = Setup(
    projector=DEVICE | {"position_m": [0.05, 0, 0.5]},
    camera=DEVICE | {"position_m": [-0.05, 0, 0.5], "exposure": 0.25},
    objects=[
        {
            "shape": "box",
            "size_m": [0.3, 0.3, 0.05],
            "material": {"subsurface": WAX, "translucency": 0.25},
        }
    ],
    ambient={"uniform": 1.0},
)


@pytest.fixture(scope="module")
def probe():
    return Probe(Rig.trace(SETUP), stride=1)


@pytest.fixture(scope="module")
def reference(probe):
    return probe.reference("mitsuba", 1024, seed=0)


def failures(subject, reference, probe, within=WITHIN):
    return Comparison("", "", "", compare(subject, reference, probe.lit(), within)).failures


def test_the_operator_passes_on_a_translucent_scene(probe, reference):
    assert failures(probe.operator(), reference, probe) == []


def test_a_global_layer_that_ignores_the_pattern_is_rejected_though_frames_look_right(
    probe, reference
):
    emitted = probe.emitted()
    rig = probe.rig
    under_white = rig.layers(rig.projector.flat(1.0)).subsurface.flatten(-2)
    blind = under_white * emitted.mean(dim=(2, 3))[..., None]

    failed = failures(replace(probe.operator(), subsurface=blind[None]), reference, probe)

    assert {"subsurface pattern", "global pattern"} <= set(failed)
    assert not {"photo", "checker"} & set(failed)


@pytest.mark.parametrize(("gain", "failed"), [(1.005, []), (1.02, ["direct mean"])])
def test_a_mean_is_held_to_one_percent(probe, reference, gain, failed):
    converged = reference.map(lambda draws: draws.mean(dim=0, keepdim=True))
    assert failures(replace(converged, direct=converged.direct * gain), reference, probe) == failed


def test_nan_fails(probe, reference):
    broken = replace(reference, direct=reference.direct * torch.nan)
    assert {"photo", "direct mean", "direct pattern"} <= set(failures(broken, reference, probe))


def test_renderers_are_held_to_their_noise_floor(probe, reference):
    other_seed = probe.reference("mitsuba", 256, seed=1)
    shifted = other_seed.map(lambda draws: 0.85 * draws + 0.15 * draws.roll(1, dims=-1))

    assert failures(other_seed, reference, probe, BETWEEN_RENDERERS) == []
    assert "checker" in failures(shifted, reference, probe, BETWEEN_RENDERERS)
