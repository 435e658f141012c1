"""The speed benchmark's arithmetic, and that its peers compute what the product does."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from procam import ProcamError, Rig
from procam.baselines.training import seeded_weights


@pytest.fixture(scope="module")
def speed():
    """Imports a module of the benchmark."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "scripts")
        yield lambda name: importlib.import_module(f"speed.{name}")
    for name in [name for name in sys.modules if name.split(".")[0] == "speed"]:
        del sys.modules[name]


@pytest.fixture
def options(speed, tmp_path):
    return speed("options").Options(tmp_path / "out", 0, 32, 14, 0.01, "cpu", cpu_time=False)


def known_errors(seed, rate, our_error, pixels=8192):
    """A peer whose error is samples^-rate, on pixels of which some are far harder than others."""
    generator = torch.Generator().manual_seed(seed)
    truth = torch.rand(3, pixels, generator=generator)
    hardness = (torch.linspace(0, 1, pixels) * 2).sqrt()

    def off_by(error, draws):
        return truth + error**0.5 * hardness * torch.randn(draws, 3, pixels, generator=generator)

    peer = {samples: off_by(samples**-rate, 2) for samples in (16, 256)}
    return off_by(our_error, 1)[0], peer[256], peer


@pytest.mark.parametrize(("rate", "samples"), [(1.0, 100), (1.2, 1000), (1.5, 600)])
def test_equal_error_finds_a_known_sample_count_as_surely_as_it_says(speed, rate, samples):
    match = speed("equal_error").match
    found = [match(*known_errors(seed, rate, samples**-rate)) for seed in range(30)]

    counts = np.array([each.samples for each in found])
    assert not any(each.is_bound for each in found)
    # Three standard errors of a mean of 30, and of a standard deviation of 30.
    assert counts.mean() == pytest.approx(samples, abs=3 * counts.std() / 30**0.5)
    said = np.mean([each.uncertainty for each in found])
    assert counts.std() / samples == pytest.approx(said, rel=0.4)


def test_an_error_that_noise_hides_never_flatters_the_product(speed):
    found = speed("equal_error").match(*known_errors(0, 1.0, our_error=1e-7))

    assert found.is_bound
    assert 256 < found.samples < 1e7


def test_tiles_and_path_replay_see_what_the_operator_does(speed, options):
    setup = speed("setups").sized(options, "flat", 32)
    rig, generator = Rig.trace(setup), torch.Generator().manual_seed(0)
    image = torch.rand(1, 3, 32, 32, generator=generator)

    found = speed("peers.mitsuba_frames").TiledMitsuba(rig, options).round(image)
    # A tile that is one pixel out misses this image by over 30%; noise is about 1%.
    assert (found.reference.mean(0) - found.ours).norm() < 0.04 * found.ours.norm()

    emitted, adjoint = rig.projector(image).requires_grad_(), image**2
    (ours,) = torch.autograd.grad(rig.transport.radiance(emitted), emitted, adjoint)
    replayed = speed("peers.path_replay").PathReplay(setup, emitted[0], adjoint[0]).gradient(256, 0)
    assert (replayed - ours[0]).norm() < 0.06 * ours.norm()


@pytest.mark.parametrize("name", ["CompenHR", "CmpSt"])
def test_the_literal_training_step_has_the_products_loss(speed, name):
    training = speed("sections.training")
    with seeded_weights(0):
        batch = torch.rand(2, 3, 16, 16), torch.rand(2, 3, 20, 30), torch.rand(1, 3, 20, 30)
        affine = torch.tensor([[[0.6, 0, 0], [0, 0.8, 0]]])
        network = training.NETWORKS[name](affine, (20, 30), (16, 16))

    literal, ours = (
        training.VERSIONS[v](network, *batch) for v in ("literal", "procam in float32")
    )

    assert literal.item() == pytest.approx(ours.item(), abs=1e-4)


def test_a_run_goes_on_after_a_failure_and_resumes_there(speed, options, monkeypatch, capsys):
    command, calls = speed("command"), []

    def flaky():
        calls.append("flaky")
        if len(calls) == 1:
            raise ProcamError("out of luck")
        return {}

    cases = {"flaky": flaky, "sound": lambda: calls.append("sound") or {}}
    section = speed("section").Section("Toy", lambda _: cases, lambda _, found: " ".join(found))
    monkeypatch.setattr(command, "SECTIONS", {"toy": section})
    monkeypatch.setattr(command, "_warm_up", lambda _: None)

    assert command.run(options, ["toy"], ["*"], again=False) == ["toy/flaky"]
    assert command.run(options, ["toy"], ["*"], again=False) == []
    assert calls == ["flaky", "sound", "flaky"]
    assert capsys.readouterr().out.endswith("## Toy\n\nflaky sound\n")
    with pytest.raises(ProcamError, match="its seed is 0, not 1"):
        command.run(type(options)(**vars(options) | {"seed": 1}), ["toy"], ["*"], again=False)
