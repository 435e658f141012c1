from dataclasses import astuple

import pytest
import torch

from procam.baselines.compensation import protocol
from procam.baselines.compensation.uncompensated import Uncompensated
from procam.baselines.training import Training
from procam.benchmark import compensation
from procam.benchmark.compensation import CompensationTask
from procam.colour import linear_to_srgb, srgb_to_linear
from procam.datasets.generate import generate
from procam.datasets.options import GenerateOptions
from procam.metrics import score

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


@pytest.mark.parametrize("held_values", [0, compensation.MAX_HELD_VALUES])
def test_methods_get_the_stored_pairs_held_or_not(walls, monkeypatch, held_values):
    monkeypatch.setattr(compensation, "MAX_HELD_VALUES", held_values)
    recording, picks = walls["12-bit"], torch.tensor([4, 1])
    data = CompensationTask(recording, CPU).data(Training())

    inputs, captures = data.train[picks]

    assert (len(data.train), len(data.validation)) == (6, 2)
    assert torch.equal(inputs, recording.inputs("train")[picks])
    assert torch.equal(captures, recording.captures("train")[picks] * data.mask)


def test_a_projection_without_an_outline_gets_a_warning(facing_a_wall, tmp_path):
    print_ = {"pattern": "clouds", "repeats": 12, "contrast": 0.4}
    setups = {"close-up": facing_a_wall(print_, camera={"throw_ratio": 3})}
    dataset = generate(setups, tmp_path, GenerateOptions(train=0, test=1), device="cpu")

    with pytest.warns(UserWarning, match="close-up: the projection has no clear outline"):
        CompensationTask(dataset["close-up"], CPU)
