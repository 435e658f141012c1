"""A run that is stopped, repeated or extended, and one that must not be."""

import shutil
import tarfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from procam import ProcamError
from procam.baselines import resuming
from procam.baselines.compensation.uncompensated import Uncompensated
from procam.baselines.entry import CompensationMethod, SeparationMethod
from procam.baselines.registry import find_method
from procam.benchmark.planning.code_hash import code_hash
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


def test_a_new_seed_adds_the_rows_that_it_has_alone_and_reruns_nothing(walls, tmp_path):
    seeds = []
    watched = method("watched", lambda data: seeds.append(data.training.seed))
    first = run_benchmark(walls.folder, tmp_path / "both", request(watched))

    both = run_benchmark(walls.folder, tmp_path / "both", request(watched, seeds=[1, 0]))

    assert len(seeds) == len(set(seeds)) == 2
    alone = run_benchmark(walls.folder, tmp_path / "alone", request(watched, seed=1))
    assert both[:2] == first
    assert [(row.seed, row.psnr) for row in both[2:]] == [(1, row.psnr) for row in alone]
    assert both[3].psnr != both[1].psnr


class Share:
    """A separator whose model is kept."""

    def __init__(self, share):
        self.share = share

    def fit(self, scenes):
        self.learned = self.share + scenes.training.seed / 10

    def save(self, folder):
        (folder / "share").write_text(str(self.learned))

    def load(self, folder):
        self.learned = float((folder / "share").read_text())

    def patterns(self):
        return torch.ones(1, 3, 1, 1)

    def separate(self, captures):
        return captures * self.learned, captures * (1 - self.learned)


def share(value, name="share"):
    return SeparationMethod(name=name, build=partial(Share, value), citation="", departures=())


def test_a_changed_method_runs_again_without_its_models_and_its_rows_are_set_aside(walls, tmp_path):
    before = run_benchmark(walls.folder, tmp_path, request(share(0.5), "nayar-2", seeds=[0, 1]))
    models = sorted(path.read_text() for path in tmp_path.glob("models/*/share"))
    said = []

    after = run_benchmark(walls.folder, tmp_path, request(share(0.9)), announce=said.append)

    [home] = (tmp_path / "superseded").iterdir()
    assert models == ["0.5", "0.6"]
    assert f"share has changed, and runs again; its earlier rows are in {home}" in said
    assert read_results(home / "results.csv") == before[:2] + before[4:6]
    assert after[2:] == before[2:4] + before[6:]
    assert after[0].psnr > before[0].psnr + 10
    assert after[0].method_hash != before[0].method_hash


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("x + 1", "x + 2", True),
        ("GAIN = 2", "GAIN = 3", True),
        ("depth=1", "depth=2", True),
        ("helper(x) * GAIN", "helper(x) / GAIN", True),
        ("OTHER = 1", "OTHER = 2\n# A comment.", False),
    ],
)
def test_the_code_that_a_class_uses_counts_and_other_code_does_not(old, new, counts):
    code = (
        "import torch\nOTHER = 1\nGAIN = 2\ndef helper(x): return x + 1\n"
        "class Base:\n    def __init__(self, depth=1): pass\n"
        "class Mine(Base):\n    @torch.no_grad()\n    def go(self, x): return helper(x) * GAIN\n"
    )
    hashes = []
    for text in code, code.replace(old, new):
        exec(text, notebook := {"__name__": "notebook"})
        hashes.append(code_hash(notebook["Mine"]))

    assert (hashes[0] != hashes[1]) == counts
    assert code_hash(find_method("compenhr").build) == ""


def test_odd_names_stay_text_and_inside_the_folder(walls, facing_a_wall, tmp_path):
    odd = ["<script>", "=1+1", "a_b & 50%", "../x", "..", "/x", "é" * 200]
    out, options = tmp_path / "a" / "b" / "out", GenerateOptions(train=0, test=1)
    for name in "<script>", "../x", "../../x":
        with pytest.raises(ProcamError, match="cannot name a setup's file"):
            generate({name: facing_a_wall()}, out, options, device="cpu")
    setups = dict.fromkeys(["=1+1", "a_b & 50%", ".."], facing_a_wall())
    dataset = generate(setups, tmp_path / "data", options, device="cpu")
    before = contents(tmp_path)

    def keeps_a_checkpoint(data):
        data.training.checkpoints.mkdir(parents=True)
        (data.training.checkpoints / "state").touch()
        raise SystemExit(3)

    methods = [
        *(share(0.5, name) for name in odd),
        *(method(f"{name} ", keeps_a_checkpoint) for name in odd),
    ]
    run_benchmark(dataset.folder, out, request(*methods, setups=[]))

    rows = read_results(out / "results.csv")
    assert {(row.setup, row.method) for row in rows if row.status == "ok"} == {
        (setup, name) for setup in setups for name in odd
    }
    assert {row.error for row in rows} == {"", "the method called sys.exit(3)"}
    assert {
        path: held for path, held in contents(tmp_path).items() if out not in path.parents
    } == before
    assert (len([*out.glob("models/*/share")]), len([*out.glob("checkpoints/*/state")])) == (7, 21)


def test_a_folder_that_version_0_2_wrote_goes_on(tmp_path):
    with tarfile.open(Path(__file__).with_name("data") / "run-0.2.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    out = tmp_path / "run-0.2.0"
    old, methods = read_results(out / "results.csv"), ["uncompensated", "nayar-2"]

    rows = run_benchmark(out / "dataset", out, Request([*methods, "nayar-25"], seeds=[0, 1]))

    fresh = run_benchmark(out / "dataset", tmp_path / "fresh", Request(methods, device="cpu"))
    assert rows[:4] == [replace(row, data_id=fresh[0].data_id) for row in old]
    assert [row.status for row in rows] == ["ok"] * 12
    assert [row.psnr for row in fresh] == pytest.approx([row.psnr for row in old], abs=1e-3)
