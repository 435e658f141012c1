from dataclasses import astuple

import h5py
import pytest
import torch
from torch.nn import functional

from procam.baselines.compensation import protocol
from procam.baselines.compensation.field_of_view import direct_light_mask, outline_patterns
from procam.baselines.compensation.uncompensated import Uncompensated
from procam.baselines.training import Training
from procam.benchmark.protocols import pairs
from procam.benchmark.protocols.compensation import CompensationTask
from procam.colour import linear_to_srgb, srgb_to_linear
from procam.datasets.generate import generate
from procam.datasets.options import GenerateOptions
from procam.metrics import score
from procam.simulator.presets import load_preset

CPU = torch.device("cpu")
TINT = torch.tensor([1, 0.5, 0.25]).view(3, 1, 1)


class Untint(Uncompensated):
    """The exact inverse of the tinted wall."""

    def compensate(self, desired):
        return linear_to_srgb(srgb_to_linear(super().compensate(desired)) / TINT)


def fitted(method, recording):
    task = CompensationTask(recording, CPU)
    method.fit(task.data(Training()))
    return task, method


def test_the_projection_is_found_from_the_captures(walls):
    task = CompensationTask(walls["tinted"], CPU)

    # All but the four corner pixels, which the mask's blur rounds off.
    assert task.mask.sum() == task.mask[10:30, 18:54].sum() == 36 * 20 - 4
    assert (task.rectangle.width, task.rectangle.height) == (34, 19)


@pytest.mark.parametrize("camera", ["8-bit", "12-bit", "linear-16-bit", "float"])
def test_an_ideal_rig_needs_no_compensation_whatever_its_camera_stores(walls, camera):
    task, method = fitted(Uncompensated(), walls[camera])

    # The surrogate loses the mask's four corner pixels. Unencoded captures would be far off.
    assert task.surrogate(method).delta_e < 0.5
    assert task.closed_loop(method, walls[camera].rig()).psnr > 40


def test_only_the_closed_loop_counts_what_the_gamut_cannot_show(walls):
    recording = walls["tinted"]
    task, method = fitted(Untint(), recording)
    targets = task.rectangle.crop(task.rectangle.frame(recording.inputs("test")[:], (40, 72)))
    reachable = linear_to_srgb(torch.minimum(srgb_to_linear(targets), TINT))

    closed_loop = task.closed_loop(method, recording.rig(), "paper")

    # Shot noise, near 45 dB, is all that separates either from its closed form.
    assert closed_loop.psnr == pytest.approx(score(reachable, targets, "paper").psnr, abs=0.3)
    assert task.surrogate(method, "paper").psnr > closed_loop.psnr + 3


def test_batches_change_neither_the_noise_nor_the_scores(walls, monkeypatch):
    task, method = fitted(Uncompensated(), walls["tinted"])
    rig = walls["tinted"].rig()
    together = task.closed_loop(method, rig, seed=1)

    monkeypatch.setattr(protocol, "PIXELS_PER_BATCH", 1)

    assert astuple(task.closed_loop(method, rig, seed=1)) == pytest.approx(astuple(together))
    assert task.closed_loop(method, rig, seed=2) != together


@pytest.mark.parametrize("held_values", [0, pairs.MAX_HELD_VALUES])
@pytest.mark.parametrize("camera", ["12-bit", "8-bit"])
@pytest.mark.parametrize("picks", [torch.tensor([4, 1, 4]), -1, slice(1, 5, 2), slice(0)])
def test_methods_get_the_stored_pairs_held_or_not(walls, monkeypatch, held_values, camera, picks):
    monkeypatch.setattr(pairs, "MAX_HELD_VALUES", held_values)
    recording = walls[camera]
    data = CompensationTask(recording, CPU).data(Training())

    inputs, captures = data.train[picks]

    assert (len(data.train), len(data.validation)) == (6, 2)
    assert torch.equal(inputs, recording.inputs("train")[picks])
    assert torch.equal(captures, recording.captures("train")[picks] * data.mask)


def test_a_projection_without_an_outline_is_found_by_its_direct_light(tmp_path):
    setups = {"close-up": load_preset("still-life").rescaled(0.25)}
    options = GenerateOptions(train=0, test=1, trace={"quality": 0.25})
    recording = generate(setups, tmp_path, options, device="cpu")["close-up"]
    lit = torch.from_numpy(recording.geometry().lit)

    task = CompensationTask(recording, CPU)

    assert task.mask_captures == 4
    assert task.mask[lit].float().mean() > 0.98

    with h5py.File(recording.path, "r+") as file:
        del file["transport"]
    with pytest.warns(UserWarning, match="close-up: the projection has no clear outline"):
        without_rig = CompensationTask(recording, CPU)
    assert without_rig.mask[lit].float().mean() < 0.9


def test_direct_light_outlines_the_projection_on_a_dark_patch_and_in_a_bright_room():
    inside = torch.zeros(40, 72, dtype=torch.bool)
    inside[10:30, 18:54] = True
    albedo = torch.where(torch.arange(72) < 30, 0.1, 0.6)
    patterns = torch.cat([torch.ones(1, 3, 20, 36), outline_patterns((20, 36))])
    bounced = 0.6 * patterns.mean(dim=(2, 3), keepdim=True)
    white, outlines = (albedo * (functional.pad(patterns, (18, 18, 10, 10)) + bounced)).split(
        [1, 4]
    )

    mask = direct_light_mask(white, torch.zeros_like(white), outlines)

    assert mask[inside].all()
    assert not mask[~inside].any()
