"""A run that is stopped, repeated or extended, and one that must not be."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from procam import ProcamError
from procam.baselines import resuming
from procam.baselines.compensation.uncompensated import Uncompensated
from procam.baselines.entry import CompensationMethod
from procam.baselines.registry import find_method
from procam.benchmark.results import read_results
from procam.benchmark.session import Request, run_benchmark
from procam.datasets.generate import generate
from procam.datasets.options import GenerateOptions


def method(name, on_fit, **fields):
    class Watched(Uncompensated):
        def fit(self, data):
            on_fit(data)
            super().fit(data)

    return CompensationMethod(name=name, build=Watched, citation="", departures=(), **fields)


def request(*methods, **choices):
    return Request(methods, **{"device": "cpu", "setups": ["tinted"], "steps": 4} | choices)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Steps:
    """A ``Progress`` that lists the training steps, and presses Ctrl-C at one label and count."""

    def __init__(self, stop_at=None):
        self.taken, self._stop_at = [], stop_at

    def __call__(self, label, done, total):
        if label.endswith(": training"):
            self.taken.append(done)
        if (label, done) == self._stop_at:
            raise KeyboardInterrupt


def test_only_failed_and_missing_rows_are_run_again(walls, tmp_path):
    fits = []

    def fails_once(data):
        fits.append("flaky")
        assert fits.count("flaky") > 1

    steady, added = (method(name, lambda _, n=name: fits.append(n)) for name in ("steady", "added"))
    flaky = method("flaky", fails_once)

    first = run_benchmark(walls.folder, tmp_path, request(flaky, steady))
    second = run_benchmark(walls.folder, tmp_path, request(flaky, steady, added))

    assert fits == ["flaky", "steady", "flaky", "added"]
    assert [row.status for row in first] == ["failed", "failed", "ok", "ok"]
    assert [row.status for row in second] == ["ok"] * 6
    assert second[2:4] == first[2:4]
    assert read_results(tmp_path / "results.csv") == second


def test_the_picture_of_two_runs_is_that_of_one(walls, tmp_path):
    for methods, name in (["uncompensated"], "a"), (["nayar-2"], "a"):
        run_benchmark(walls.folder, tmp_path / name, request(*methods))
    run_benchmark(walls.folder, tmp_path / "b", request("uncompensated", "nayar-2"))

    resumed, whole = (np.asarray(Image.open(tmp_path / name / "examples.png")) for name in "ab")

    assert np.array_equal(resumed, whole)


def test_a_stopped_training_goes_on_to_the_same_scores(walls, tmp_path, monkeypatch):
    monkeypatch.setattr(resuming.LoopState, "is_due", True)
    whole = run_benchmark(walls.folder, tmp_path / "whole", request("compenhr"))
    with pytest.raises(KeyboardInterrupt):
        run_benchmark(
            walls.folder,
            tmp_path / "cut",
            request("compenhr"),
            Steps(("tinted: compenhr: training", 3)),
        )

    resumed = run_benchmark(walls.folder, tmp_path / "cut", request("compenhr"), steps := Steps())

    assert steps.taken == [4]
    assert [row.psnr for row in resumed] == [row.psnr for row in whole]
    assert not (tmp_path / "cut" / "checkpoints").exists()


def test_a_training_that_fails_keeps_its_checkpoint(walls, tmp_path, monkeypatch):
    monkeypatch.setattr(resuming.LoopState, "is_due", True)

    def runs_out(label, done, total):
        if label.endswith(": training") and done == 3:
            raise MemoryError

    failed = run_benchmark(walls.folder, tmp_path, request("compenhr"), runs_out)
    resumed = run_benchmark(walls.folder, tmp_path, request("compenhr"), steps := Steps())

    assert [row.status for row in failed + resumed] == ["failed", "failed", "ok", "ok"]
    assert steps.taken == [4]
    assert not (tmp_path / "checkpoints").exists()


def test_methods_that_share_a_model_keep_it_over_a_stop(walls, tmp_path):
    def stop(data):
        raise KeyboardInterrupt

    first, second = (replace(find_method("compenhr"), name=name, model="one") for name in "ab")
    with pytest.raises(KeyboardInterrupt):
        run_benchmark(walls.folder, tmp_path, request(first, method("stop", stop), second))

    rows = run_benchmark(walls.folder, tmp_path, request(first, second), steps := Steps())

    assert steps.taken == []
    assert rows[0].psnr == rows[2].psnr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"convention": "paper"}, "convention = standard, not paper"),
        ({"steps": 5}, "trained steps = 4, not 5"),
        ({"pairs": 3}, "trained pairs = 6, not 3"),
    ],
)
def test_a_changed_run_is_refused_and_changes_nothing(walls, tmp_path, change, cause):
    trained = method("trained", lambda data: None, paper_steps=9, paper_pairs=9)
    run_benchmark(walls.folder, tmp_path, request(trained))
    before = contents(tmp_path)

    with pytest.raises(ProcamError, match=cause):
        run_benchmark(walls.folder, tmp_path, request(trained, **change))

    assert contents(tmp_path) == before


def test_a_dataset_may_move_but_not_change(facing_a_wall, tmp_path):
    for seed in 0, 1:
        options = GenerateOptions(train=0, test=1, seed=seed)
        generate({"tinted": facing_a_wall()}, tmp_path / f"{seed}", options, device="cpu")
    run_benchmark(tmp_path / "0", tmp_path / "out", request("uncompensated"))

    run_benchmark(shutil.move(tmp_path / "0", tmp_path / "x"), tmp_path / "out", request("nayar-2"))
    with pytest.raises(ProcamError, match="other compensation data for tinted"):
        run_benchmark(tmp_path / "1", tmp_path / "out", request("tps"))


def test_a_second_run_on_a_busy_folder_is_refused(walls, tmp_path):
    intrudes = method("x", lambda _: run_benchmark(walls.folder, tmp_path, request("nayar-2")))

    rows = run_benchmark(walls.folder, tmp_path, request(intrudes))

    assert ["another run is using it" in row.error for row in rows] == [True, True]


@pytest.mark.parametrize(("pairs", "validation"), [(6, 2), (5, 1), (3, 1), (2, 0)])
def test_fewer_pairs_are_the_first_and_take_their_share_of_validation(
    walls, tmp_path, pairs, validation
):
    seen = []
    asked = method("asked", seen.append, paper_pairs=500)
    fixed = method("fixed", seen.append, paper_pairs=500, pairs=1)

    rows = run_benchmark(walls.folder, tmp_path, request(asked, fixed, pairs=pairs))

    assert [(len(data.train), len(data.validation)) for data in seen] == [
        (pairs, validation),
        (1, 0),
    ]
    assert seen[0].train[np.arange(pairs)][0].equal(walls["tinted"].inputs("train")[:pairs])
    assert rows[0].captures == pairs + validation
    assert rows[0].budget == f"reduced: {pairs} pairs (paper 500)"
