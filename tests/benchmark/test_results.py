import csv
from dataclasses import replace

import pytest

from procam.benchmark.results import Row, write_results
from procam.benchmark.table import format_table

ROW = Row(
    task="compensation",
    setup="wall",
    method="compenhr",
    protocol="surrogate",
    status="ok",
    psnr=20.0,
    rmse=0.1,
    ssim=-0.5,
    delta_e=7.0,
    convention="paper",
    budget="reduced: 5 steps (paper 2000)",
    steps=5,
    seed=0,
    suite="",
    renderer="transport",
    data_hash="0f",
    versions="procam 0",
    device="cpu",
)


def line_of(table, start):
    return next(line.split() for line in table.splitlines() if line.startswith(start))


@pytest.mark.parametrize(
    ("name", "stored"),
    [("=1+1", "'=1+1"), (" @x", "' @x"), ("-20 °C", "'-20 °C"), ('a,"b"\nc', 'a,"b"\nc')],
)
def test_a_name_stays_text_and_a_number_stays_a_number(tmp_path, name, stored):
    write_results([replace(ROW, setup=name)], tmp_path / "results.csv")

    with (tmp_path / "results.csv").open(newline="", encoding="utf-8") as file:
        [found] = csv.DictReader(file)

    assert (found["setup"], found["ssim"], found["fit_s"]) == (stored, "-0.5", "")


def test_the_table_carries_its_labels():
    table = format_table([replace(ROW, setup="[bold]\x1b[2J")])

    assert "paper convention" in table
    assert "* compenhr's budget is reduced: 5 steps (paper 2000)" in table
    assert "simulated" in table
    assert line_of(table, "[bold]?[2J")[1:4] == ["surrogate", "compenhr*", "20.00"]


def test_the_mean_is_over_setups_and_hides_no_failure():
    second = replace(ROW, setup="cloth", psnr=30.0)
    failed = replace(second, status="failed", psnr=None, error="it diverged")

    assert line_of(format_table([ROW, second]), "(mean)")[3] == "25.00"
    assert line_of(format_table([ROW, failed]), "(mean)")[3] == "failed"
    assert "compenhr failed on cloth: it diverged" in format_table([ROW, failed])
