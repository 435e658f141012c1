import pytest
from typer.testing import CliRunner

from procam import ProcamError
from procam.benchmark.planning.ablations import ablations
from procam.benchmark.results import read_results
from procam.cli import app


def test_every_row_of_the_papers_ablation_tables_is_there():
    names = [method.name.removeprefix("compenhr/") for method in ablations()]

    assert names == [
        "compenhr",
        *("pairs-8", "pairs-48", "pairs-125", "pairs-250", "wpga"),
        *("no-r1", "no-r2", "no-r1-r2", "no-p1", "no-p2", "no-p1-p2"),
        *("loss-l1", "loss-l2", "loss-ssim", "loss-l1-l2", "loss-l1-ssim", "loss-l2-ssim"),
    ]


def test_an_unknown_study_is_refused_with_the_choices():
    with pytest.raises(ProcamError, match=r"no 'gate'; choose from pairs, warp, gates, losses"):
        ablations(["gate"])


def test_each_switch_reaches_the_training(walls, tmp_path):
    studies = ["--study", "warp", "--study", "gates", "--study", "losses", "--study", "pairs"]
    arguments = [walls.folder, "--setup", "tinted", "--steps", 2, "--out", tmp_path, *studies]

    ran = CliRunner().invoke(app, ["ablate", *map(str, arguments)])

    rows = [row for row in read_results(tmp_path / "results.csv") if row.protocol == "surrogate"]
    failed = {row.method: row.error for row in rows if row.status != "ok"}
    # The dataset has 6 pairs.
    assert ran.exit_code == 1
    assert [*failed] == [f"compenhr/pairs-{count}" for count in (8, 48, 125, 250)]
    assert all("6" in error and "pairs" in error for error in failed.values())
    outcomes = {(row.parameters, row.psnr) for row in rows if row.status == "ok"}
    assert len(outcomes) == len(rows) - len(failed) == 14
