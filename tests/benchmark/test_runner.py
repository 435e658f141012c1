import math

import pytest
import torch

from procam.baselines.compensation.uncompensated import Uncompensated
from procam.baselines.entry import CompensationMethod
from procam.baselines.registry import find_method
from procam.benchmark.budget import budget_label, steps_for
from procam.benchmark.picture import Picture
from procam.benchmark.runner import Plan, run
from procam.datasets.reader import Dataset


class Crashes(Uncompensated):
    def fit(self, data):
        raise RuntimeError("out of\nluck")


class ReturnsNan(Uncompensated):
    def compensate(self, desired):
        return super().compensate(desired) * math.nan


class ReturnsCameraFrames(Uncompensated):
    def compensate(self, desired):
        return desired


def rows_on(walls, setup, methods, **options):
    only = walls.manifest.model_copy(update={"setups": {setup: walls.manifest.setups[setup]}})
    plan = Plan(methods, torch.device("cpu"), **options)
    return list(run(Dataset(walls.folder, only), plan, Picture()))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (Crashes, "RuntimeError: out of luck"),
        (ReturnsNan, "NaN"),
        (ReturnsCameraFrames, "shape (1, 3, 40, 72), not (1, 3, 20, 36)"),
    ],
)
def test_a_broken_method_fails_its_own_rows_only(walls, build, cause):
    broken = CompensationMethod(name="broken", build=build, citation="", departures=())

    rows = rows_on(walls, "tinted", {broken: None, find_method("uncompensated"): None})

    assert [row.status for row in rows] == ["failed", "failed", "ok", "ok"]
    assert all(cause in row.error and row.psnr is None for row in rows[:2])


def test_scores_depend_on_the_seed_and_not_on_the_other_methods(walls):
    compenhr, nayar = {find_method("compenhr"): 2}, {find_method("nayar-2"): None}

    def scores(methods, seed):
        rows = rows_on(walls, "tinted", methods, seed=seed)
        assert all(row.status == "ok" for row in rows)
        return {(row.method, row.protocol): row.psnr for row in rows if row.psnr < math.inf}

    first, other_seed = scores(compenhr | nayar, 0), scores(compenhr | nayar, 1)

    assert scores(nayar | compenhr, 0) == first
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
