"""Benchmarks on data that lacks a rig, true layers or captures."""

from dataclasses import replace

import pytest

from procam import ProcamError, Rig
from procam.benchmark.session import Request, run_benchmark
from procam.datasets.generate import generate
from procam.datasets.options import GenerateOptions
from procam.jobs.exporting import export_compennet
from procam.jobs.importing import import_compennet


def import_wall(setup, folder):
    options = GenerateOptions(train=24, validation=2, test=2, trace={"quality": 0.25})
    generate({"wall": setup}, folder / "simulated", options, device="cpu")
    export_compennet(folder / "simulated", folder / "layout", device="cpu", workers=1)
    with pytest.warns(UserWarning, match="export of simulated"):
        return import_compennet(folder / "layout", folder / "real", workers=1)


@pytest.fixture(scope="module")
def imported(facing_a_wall, tmp_path_factory):
    """A simulated wall, and the same as real data, with a twin."""
    folder = tmp_path_factory.mktemp("real")
    real = import_wall(facing_a_wall((0.8, 0.5, 0.4)), folder)
    (folder / "twins").mkdir()
    Rig.fit(real["wall"]).save(folder / "twins" / "wall.h5")
    return folder


def test_real_data_leaves_out_what_needs_a_rig_or_truth_and_says_so(imported, tmp_path):
    said = []

    rows = run_benchmark(imported / "real", tmp_path, Request(steps=1), announce=said.append)
    *_, named = run_benchmark(imported / "real", tmp_path, Request(["tps"]))

    assert [(row.method, row.protocol, row.status, row.origin, row.renderer) for row in rows] == [
        (method, "surrogate", "ok", "real", "") for method in ("uncompensated", "compenhr")
    ]
    assert "1 real setup" in said[0]
    assert said[1].startswith("left out for want of a rig: colour-matrix, the closed loop")
    assert said[2] == "left out for want of true layers: nayar-25, nayar-2"
    assert "is real, and has no rig" in named.error


def test_a_twin_serves_what_needs_a_rig_and_marks_those_rows_alone(imported, tmp_path):
    request = Request(["uncompensated", "colour-matrix"], twins=imported / "twins")
    [alone] = run_benchmark(imported / "real", tmp_path / "real", Request(["uncompensated"]))

    rows = run_benchmark(imported / "real", tmp_path / "real", request)

    true = run_benchmark(imported / "simulated", tmp_path / "true", replace(request, twins=None))
    assert [row.origin for row in rows] == ["real", "twin", "twin", "twin"]
    assert rows[0] == alone
    assert rows[1].psnr == pytest.approx(true[1].psnr, abs=0.5)
    assert rows[3].psnr > rows[1].psnr + 1


@pytest.mark.parametrize(
    ("data", "twins", "cause"),
    [
        ("real", "layout", "there is no .*wall.h5"),
        ("simulated", "twins", "is for imported data"),
        ("real", "simulated/setups", "is no twin of wall; "),
    ],
)
def test_twins_that_cannot_serve_are_refused(imported, tmp_path, data, twins, cause):
    with pytest.raises(ProcamError, match=cause):
        run_benchmark(imported / data, tmp_path / "out", Request(twins=imported / twins))

    assert not (tmp_path / "out").exists()


def test_the_twin_of_another_rig_of_that_name_is_refused(imported, facing_a_wall, tmp_path):
    import_wall(facing_a_wall((0.8, 0.55, 0.35)), tmp_path)

    with pytest.raises(ProcamError, match="is no twin of wall: it predicts its captures at"):
        run_benchmark(tmp_path / "real", tmp_path / "out", Request(twins=imported / "twins"))

    assert not (tmp_path / "out").exists()


def test_operators_alone_serve_separators_and_no_compensator(facing_a_wall, tmp_path):
    options = GenerateOptions(train=1, test=1, operators_only=True, trace={"quality": 0.25})
    generate({"wall": facing_a_wall()}, tmp_path / "data", options, device="cpu")

    with pytest.raises(ProcamError, match="has only operators"):
        run_benchmark(tmp_path / "data", tmp_path / "out")
    rows = run_benchmark(tmp_path / "data", tmp_path / "out", Request(["nayar-2"]))

    assert [row.status for row in rows] == ["ok", "ok"]
