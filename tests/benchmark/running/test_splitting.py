"""Runs in other processes: split in any way, and with methods that take their process down."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from procam import ProcamError
from procam.benchmark.results import read_results, write_results
from procam.benchmark.running import folder, runner
from procam.benchmark.running.folder import RunFolder
from procam.benchmark.session import Request, run_benchmark
from procam.cli import app
from procam.workers import Shard, Workers, run_jobs
from procam.workspace.locks import locked

MINE = """
import ctypes, os, pathlib, sys, torch
from procam.baselines.compensation.uncompensated import Uncompensated


class Segfaults(Uncompensated):
    batches = 0

    def compensate(self, desired):
        self.batches += len(desired) > 1
        if self.batches == 2:  # That of the closed loop.
            ctypes.string_at(0)
        return super().compensate(desired)


class Hangs(Uncompensated):
    def fit(self, data):
        ctypes.PyDLL(None).sleep(600)  # It keeps the interpreter's lock.


class Exits(Uncompensated):
    def fit(self, data):
        sys.exit(3)


class Halves:
    def __init__(self, dies=False):
        self.dies = dies

    def fit(self, scenes):
        with pathlib.Path(__file__).with_name("fits.log").open("a") as log:
            print(self.dies, scenes.training.seed, file=log)
        if self.dies:
            os._exit(7)

    def patterns(self):
        return torch.ones(1, 3, 1, 1)

    def separate(self, captures):
        return captures / 2, captures / 2


class KilledOnce(Halves):
    def separate(self, captures):
        if not (mark := pathlib.Path(__file__).with_name("killed")).exists():
            mark.touch()
            os.kill(os.getpid(), 9)  # As the kernel does when memory runs out.
        return super().separate(captures)
"""


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path / "mine.py"


def scores(rows):
    return [replace(row, fit_s=0, frame_s=0, peak_memory_mb=0, device="") for row in rows]


def test_a_hard_crash_fails_its_own_rows_and_no_others(walls, mine, tmp_path):
    methods = [f"{mine}:{name}" for name in ("Exits", "KilledOnce")]
    options = [word for method in (*methods, "nayar-2") for word in ("--method", method)]
    command = ["bench", str(walls.folder), "--out", str(tmp_path / "out"), "--setup", "tinted"]

    finished = CliRunner().invoke(app, [*command, "--setup", "8-bit", *options])

    rows = read_results(tmp_path / "out" / "results.csv")
    assert finished.exit_code == 1
    assert [row.status for row in rows[::2]] == ["failed", "failed", "ok", "failed", "ok", "ok"]
    assert "the code exits" in rows[0].error
    assert "SIGKILL" in rows[2].error
    assert not (tmp_path / "out" / "pending").exists()


def test_a_segfault_spares_the_row_that_was_scored_before_it(walls, mine, tmp_path):
    request = Request([f"{mine}:Segfaults"], setups=["tinted"], workers=Workers())

    surrogate, closed_loop = run_benchmark(walls.folder, tmp_path / "out", request)

    assert (surrogate.status, closed_loop.status) == ("ok", "failed")
    assert "SIGSEGV" in closed_loop.error


def test_a_time_out_ends_code_that_hangs_in_a_library(walls, mine, tmp_path):
    request = Request([f"{mine}:Hangs"], setups=["tinted"], timeout_s=1.5)

    rows = run_benchmark(walls.folder, tmp_path / "out", request)

    assert [row.error for row in rows] == ["timed out after 1.5 s; raise --timeout"] * 2


def test_rows_do_not_depend_on_workers_or_shards(walls, mine, tmp_path, monkeypatch):
    methods = ["uncompensated", "nayar-2", f"{mine}:Halves"]
    request = Request(methods, device="cpu", setups=["8-bit", "tinted"], seeds=[0, 1])
    whole = run_benchmark(walls.folder, tmp_path / "whole", request)
    dying = replace(request, methods=[*methods, f"{mine}:Halves(dies=True)"], seeds=[1])

    by_two = run_benchmark(walls.folder, tmp_path / "two", replace(dying, workers=Workers(2)))
    monkeypatch.setattr(runner, "run_jobs", lambda *given, isolated, **k: run_jobs(*given, **k))
    counts = []
    for number in 3, 1, 2:
        where = Workers(shard=Shard(number, 3))
        shared = run_benchmark(walls.folder, tmp_path / "shards", replace(request, workers=where))
        counts.append(len(shared))

    assert [row.status for row in whole] == ["ok"] * 24
    assert scores(shared) == scores(whole)
    assert 0 < counts[0] < counts[1] < counts[2]
    assert scores(row for row in by_two if row.status == "ok") == scores(whole[12:])
    assert ["worker died" in row.error for row in by_two if row.error] == [True] * 4
    # Once for each seed and folder, and a fit that dies is not tried for the next scene.
    fits = sorted((tmp_path / "fits.log").read_text().splitlines())
    assert fits == [*["False 0"] * 2, *["False 1"] * 3, "True 1"]


@pytest.mark.parametrize(
    ("second", "is_let_in"), [("2/3", True), ("0/3", False), ("1/2", False), ("1/1", False)]
)
def test_only_the_other_shards_of_an_array_may_join_a_run(walls, tmp_path, second, is_let_in):
    request = Request(
        ["uncompensated"], setups=["tinted"], workers=Workers(shard=Shard.parse(second))
    )

    with locked(tmp_path, Shard(3, 3)):
        if is_let_in:
            assert run_benchmark(walls.folder, tmp_path, request) == []
        else:
            with pytest.raises(ProcamError, match="another run is using it"):
                run_benchmark(walls.folder, tmp_path, request)


def test_runs_that_add_rows_at_once_lose_none(walls, tmp_path):
    [row, _] = run_benchmark(walls.folder, tmp_path, Request(["uncompensated"], setups=["tinted"]))

    def add(name):
        for seed in range(60):
            RunFolder(tmp_path).add([replace(row, setup=name, seed=seed)])

    # The lock is on an open file, so threads contend for it as processes do.
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add, "abc"))

    rows = run_benchmark(walls.folder, tmp_path, Request(["uncompensated"], setups=["tinted"]))
    assert len(rows) == 2 + 180
    assert row in rows


def test_a_large_results_file_is_not_rewritten_for_each_row(walls, tmp_path, monkeypatch):
    [row, _] = run_benchmark(walls.folder, tmp_path, Request(["uncompensated"], setups=["tinted"]))
    write_results([replace(row, seed=seed) for seed in range(500)], tmp_path / "results.csv")
    monkeypatch.setattr(folder, "REST_S_PER_MB", 1e6)

    RunFolder(tmp_path).add([replace(row, seed=500)])
    unchanged = read_results(tmp_path / "results.csv")
    monkeypatch.setattr(folder, "REST_S_PER_MB", 0)
    RunFolder(tmp_path).add([replace(row, seed=501)])

    assert (len(unchanged), len(read_results(tmp_path / "results.csv"))) == (500, 502)
