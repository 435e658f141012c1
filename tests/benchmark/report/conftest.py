"""Rows made by hand, and one report with every awkward name in it."""

import warnings
from dataclasses import replace

import pytest
import torch
from typer.testing import CliRunner

from procam.benchmark.report.build import write_report
from procam.benchmark.results import Row, write_results
from procam.benchmark.results.about import About, add_about
from procam.benchmark.running.picture import Picture
from procam.cli import app

AWKWARD = (
    "<script>",
    "=1+1",
    "a_b & 50%",
    "../x",
    '"><img src=x onerror=alert(1)>',
    r"[$\x{$ | *#~^é名--",
)
ROW = Row(
    task="compensation",
    setup="",
    method="",
    protocol="closed-loop",
    status="ok",
    convention="standard",
    budget="none",
    steps=None,
    captures=1,
    frame_s=0.01,
    seed=0,
    suite="walls v1",
    renderer="transport",
    data_hash="0f",
    data_id="described",
    versions="procam 0",
    device="cpu",
)


def pytest_configure(config):
    config.addinivalue_line("markers", "browser: needs Playwright and the system's chromium")


def _rows(method, psnrs, setups="abcdefgh", **columns):
    """A row for each PSNR, on the setups in turn. None is a failure."""
    made = []
    for setup, psnr in zip(setups, psnrs, strict=False):
        if psnr is None:
            scores = {"status": "failed", "error": "it diverged"}
        else:
            scores = {"psnr": psnr, "rmse": 10 ** (-psnr / 20), "ssim": 0.5, "delta_e": 100 / psnr}
        made.append(replace(ROW, setup=setup, method=method, **scores | columns))
    return made


@pytest.fixture(scope="session")
def rows():
    return _rows


@pytest.fixture
def run_folder(tmp_path):
    def make(name, rows):
        (tmp_path / name).mkdir(parents=True)
        write_results(rows, tmp_path / name / "results.csv")
        return tmp_path / name

    return make


@pytest.fixture(scope="session")
def procam():
    return lambda *words: CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)


@pytest.fixture(scope="session")
def awkward_names():
    return AWKWARD


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """The folder of a report, alone with its run in their parent. Each name is in every field."""
    run = tmp_path_factory.mktemp("awkward") / "inside" / "run"
    run.mkdir(parents=True)
    made, frame = [], torch.full((1, 3, 8, 8), 0.5)
    for place, name in enumerate(AWKWARD):
        texts = dict.fromkeys(("label", "notes", "device", "weights"), name)
        psnrs = [20 + place + 0.1 * (place * setup % 3) for setup in range(len(AWKWARD))]
        its = _rows(name, psnrs, AWKWARD, budget=f"reduced: {name}", suite=AWKWARD[0], **texts)
        made += [replace(row, group=row.setup) for row in its]
        add_about(run, {name: About(citation=name, departures=(name,))})
        Picture(run).add_compensation(name, name, frame, frame, frame, frame)
    made += [replace(made[0], method="broken", status="failed", error=" ".join(AWKWARD))]
    write_results(made, run / "results.csv")
    with warnings.catch_warnings(action="error"):
        write_report([run], run.with_name("site"), title=AWKWARD[0])
    return run.with_name("site")


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    out = tmp_path_factory.mktemp("published")
    return out, write_report(["published"], out)
