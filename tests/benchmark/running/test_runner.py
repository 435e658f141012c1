import math

import numpy as np
import pytest

from procam import ProcamError
from procam.baselines.compensation.uncompensated import Uncompensated
from procam.baselines.entry import CompensationMethod
from procam.baselines.registry import find_method
from procam.benchmark.planning.budget import budget_label, steps_for
from procam.benchmark.session import Request, run_benchmark


class Crashes(Uncompensated):
    def fit(self, data):
        raise RuntimeError("out of\nluck")


class ReturnsNan(Uncompensated):
    def compensate(self, desired):
        return super().compensate(desired) * math.nan


class ReturnsCameraFrames(Uncompensated):
    def compensate(self, desired):
        return desired


@pytest.fixture
def rows_of(walls, tmp_path_factory):
    def run(methods, **choices):
        request = Request(methods, steps=2, device="cpu", setups=["tinted"], **choices)
        return run_benchmark(walls.folder, tmp_path_factory.mktemp("rows"), request)

    return run


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (Crashes, "RuntimeError: out of luck"),
        (ReturnsNan, "NaN"),
        (ReturnsCameraFrames, "shape (1, 3, 40, 72), not (1, 3, 20, 36)"),
    ],
)
def test_a_broken_method_fails_its_own_rows_only(rows_of, build, cause):
    broken = CompensationMethod(name="broken", build=build, citation="", departures=())

    rows = rows_of([broken, "uncompensated"])

    assert [row.status for row in rows] == ["failed", "failed", "ok", "ok"]
    assert all(cause in row.error and row.psnr is None for row in rows[:2])


def test_scores_depend_on_the_seed_and_not_on_the_other_methods(rows_of):
    def scores(methods, seed):
        rows = rows_of(methods, seed=seed)
        assert all(row.status == "ok" for row in rows)
        return {(row.method, row.protocol): row.psnr for row in rows if row.psnr < math.inf}

    first, other_seed = (scores(["compenhr", "nayar-2"], seed) for seed in (0, 1))

    assert scores(["nayar-2", "compenhr"], 0) == first
    assert all(other_seed[key] != first[key] for key in first)


@pytest.mark.parametrize(
    ("name", "asked", "limit", "pairs", "label"),
    [
        ("compenhr", None, None, 500, "paper"),
        ("compenhr", None, 16000, 500, "paper"),
        ("compenhr", None, 300, 500, "reduced: 300 steps (paper 2000)"),
        ("compenhr", 4000, 300, 500, "extended: 4000 steps (paper 2000)"),
        ("compenhr", 4000, None, 8, "reduced: 4000 steps (paper 2000), 8 pairs (paper 500)"),
        ("uncompensated", 10, None, 8, "none"),
    ],
)
def test_any_budget_but_the_papers_is_labelled(name, asked, limit, pairs, label):
    method = find_method(name)

    assert budget_label(method, steps_for(method, asked, limit), pairs) == label


def test_seeds_may_be_an_array(rows_of):
    rows = rows_of(["uncompensated"], seeds=np.arange(2))

    assert [row.seed for row in rows] == [0, 0, 1, 1]


def test_an_unknown_convention_is_refused_before_it_reaches_the_folder(walls, tmp_path):
    with pytest.raises(ProcamError, match="convention: is 'Paper'; use standard or paper"):
        run_benchmark(walls.folder, tmp_path, Request(["uncompensated"], convention="Paper"))

    assert not [*tmp_path.iterdir()]
