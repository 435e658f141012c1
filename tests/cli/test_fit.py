"""`Rig.fit`, `procam fit` and the compensators, on traced rigs."""

import pytest
import torch
from typer.testing import CliRunner

from procam import ProcamError, Rig
from procam.benchmark.session import Request, run_benchmark
from procam.cli import app
from procam.datasets.generate import generate
from procam.datasets.options import GenerateOptions
from procam.metrics import score


@pytest.fixture(scope="module")
def data(facing_a_wall, tmp_path_factory):
    projector = {"width_px": 48, "height_px": 36, "response": {"gamma": 2.4}}
    camera = {"width_px": 80, "height_px": 60, "throw_ratio": 1.4, "full_well_e": 8000}

    def wall(**changes):
        return facing_a_wall(
            (0.8, 0.5, 0.3), projector, camera | changes, ambient={"uniform": 0.03}
        )

    setups = {"8-bit": wall(blur_sigma_px=0.5), "float": wall(bit_depth="float")}
    options = GenerateOptions(train=24, validation=3, test=3)
    return generate(setups, tmp_path_factory.mktemp("twins") / "data", options, device="cpu")


def run(*words):
    return CliRunner().invoke(app, [*map(str, words)])


def test_the_command_writes_a_twin_that_reports_its_true_error(data, tmp_path):
    done = run("fit", data.folder, "--setup", "8-bit", "--out", tmp_path)
    written = (tmp_path / "8-bit.h5").stat().st_mtime_ns
    again = run("fit", data.folder, "--setup", "8-bit", "--out", tmp_path)

    twin, recording = Rig.load(tmp_path / "8-bit.h5"), data["8-bit"]
    pictures, captures = (
        twin(recording.inputs("validation")[:]),
        recording.captures("validation")[:],
    )
    psnr = score(pictures, captures, mask=torch.from_numpy(twin.geometry.lit)).psnr
    assert done.exit_code == again.exit_code == 0
    assert f"{psnr:.1f} dB on 3 held-out captures" in done.stdout
    assert psnr > 35
    assert again.stdout == done.stdout
    assert (tmp_path / "8-bit.h5").stat().st_mtime_ns == written
    assert run("fit", data.folder, "--pairs", 12, "--out", tmp_path).exit_code == 1


def test_a_linear_camera_gives_a_linear_twin(data):
    recording = data["float"]

    twin = Rig.fit(recording.path, pairs=16)

    shown = recording.inputs("test")[:]
    assert twin.held_out.fitted_pairs == 16
    assert score(twin(shown), recording.rig()(shown)).psnr > 38


def test_refusals_name_the_fix_and_leave_nothing(data, walls, tmp_path):
    with pytest.raises(ProcamError, match="holds 2 setups; give setup= one of"):
        Rig.fit(data.folder)
    with pytest.raises(ProcamError, match="has 24 training pairs"):
        Rig.fit(data, "float", pairs=25)
    with pytest.raises(ProcamError, match="projector_xy: has the shape"):
        Rig.fit(data, "float", projector_xy=data["float"].geometry().projector_xy[:4])

    few = run("fit", walls.folder, "--out", tmp_path / "twins")

    assert few.exit_code == 1
    assert "32 or more" in few.output
    assert not (tmp_path / "twins").exists()


def test_the_twin_compensates_nearly_as_well_as_the_oracle(data, tmp_path):
    methods = ["uncompensated", "twin", "twin-fast", "oracle"]

    rows = run_benchmark(data.folder, tmp_path, Request(methods, steps=20, setups=["8-bit"]))

    psnr = {(row.method, row.protocol): row.psnr for row in rows}
    assert psnr["twin", "surrogate"] > psnr["uncompensated", "surrogate"] + 8
    assert psnr["twin-fast", "closed-loop"] > psnr["uncompensated", "closed-loop"] + 2
    assert psnr["twin", "closed-loop"] > psnr["twin-fast", "closed-loop"]
    assert psnr["oracle", "closed-loop"] - 1.5 < psnr["twin", "closed-loop"]
    assert {row.captures for row in rows if row.method == "twin"} == {27}
