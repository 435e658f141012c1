import csv
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from procam import ProcamError
from procam.benchmark.results import Row, read_results, write_results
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

VERSION_1 = (
    "task,setup,method,protocol,status,psnr,rmse,ssim,delta_e,convention,budget,steps,weights,"
    "sees_truth,clipped_share,captures,parameters,flops,fit_s,frame_s,peak_memory_mb,seed,suite,"
    "renderer,data_hash,versions,device,format_version,error\r\n"
    "separation,'-20,nayar-2,direct,ok,inf,0.0,1.0,0.0,standard,none,,,False,,2,,8640,,0.001,0.3,0,"
    "tiny v1,transport,0f,procam 0.1.0,cpu (2 threads),1,\r\n"
    "compensation,007,oracle,closed-loop,failed,,,,,standard,none,,,True,,,,,,,,0,"
    "tiny v1,transport,0f,procam 0.1.0,cpu (2 threads),1,no rig\r\n"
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


def test_each_group_has_a_mean_and_a_method_that_misses_a_setup_has_none():
    setups = {"a": ("matte", 20.0), "b": ("matte", 24.0), "c": ("specular", 10.0)}
    rows = [replace(ROW, setup=name, group=group, psnr=dB) for name, (group, dB) in setups.items()]

    lines = format_table([*rows, replace(rows[0], method="tps")]).splitlines()

    means = [line.split()[-5] for line in lines if line.startswith("(mean")]
    assert means == ["22.00", "partial", "10.00", "18.00", "partial"]


@given(st.text("'=+-@ ,;\"\r\n0é", max_size=5), st.floats(allow_nan=False))
def test_rows_are_read_as_they_were_written(tmp_path_factory, text, number):
    path = tmp_path_factory.getbasetemp() / "results.csv"
    rows = [replace(ROW, setup=text, group=text, notes=text, psnr=number, sees_truth=True), ROW]

    write_results(rows, path)

    assert read_results(path) == rows


def test_version_1_is_read_and_its_columns_keep_their_places(tmp_path):
    (tmp_path / "old.csv").write_bytes(VERSION_1.encode())

    separated, failed = read_results(tmp_path / "old.csv")
    write_results([separated], tmp_path / "new.csv")

    assert (separated.setup, separated.psnr, separated.captures) == ("-20", float("inf"), 2)
    assert (separated.reference, failed.reference) == ("truth", "")
    assert (failed.setup, failed.psnr, failed.sees_truth) == ("007", None, True)
    assert (tmp_path / "new.csv").read_text().startswith(VERSION_1.split()[0] + ",group,")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("),1,no rig", "),4,no rig", "line 3: format_version 4 is newer"),
        (",inf,", ",high,", "line 2: psnr: is 'high'"),
        (",inf,", ",,", "lacks a score"),
        (",1,no rig", "", "another number of cells"),
        (",", ";", "separated by ';', not by commas"),
        ("no rig", "no r\xedg", "is not UTF-8"),
        ("sees_truth", "", "lacks the column 'sees_truth'"),
        (",error", ",remarks", "unknown column 'remarks'"),
    ],
)
def test_a_damaged_file_is_refused_with_its_line(tmp_path, old, new, cause):
    (tmp_path / "results.csv").write_text(VERSION_1.replace(old, new), "cp1252", newline="")

    with pytest.raises(ProcamError, match=cause):
        read_results(tmp_path / "results.csv")


def test_a_file_that_a_spreadsheet_has_saved_gives_the_same_rows(tmp_path):
    row = replace(ROW, flops=157_000_000_000, frame_s=0.00001, sees_truth=True, verified=False)
    write_results([row], path := tmp_path / "results.csv")
    text = path.read_text("utf-8").replace("\n", ",,\n") + ",,,\n"
    for old, new in (
        ("157000000000", "1.57E+11"),
        ("1e-05", "1.00E-05"),
        ("True", "TRUE"),
        ("False", "FALSE"),
        ("20.0", "20"),
    ):
        assert old in text
        text = text.replace(old, new)

    path.write_text(text, "utf-8-sig")

    assert read_results(path) == [row]
