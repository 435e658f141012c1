"""Users' classes and predictions, from their files to the rows."""

import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from procam import ProcamError
from procam.baselines.own.choosing import resolve_method
from procam.benchmark.planning import planner
from procam.benchmark.session import Request, run_benchmark
from procam.cli import app
from procam.jobs.export_inputs import export_inputs

EXAMPLES = Path(__file__).parents[3] / "examples"
CROP = """
class Crop:
    def fit(self, data): ...
    def compensate(self, desired): return desired[..., 10:30, 18:54]
"""


@pytest.fixture(autouse=True)
def _keep_the_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def write(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    assert cv2.imwrite(str(path), image)


def bench(walls, out, *methods, setups=("tinted",), **more):
    request = Request([str(method) for method in methods], setups=setups, **more)
    return {(r.setup, r.method, r.protocol): r for r in run_benchmark(walls.folder, out, request)}


@pytest.fixture(scope="module")
def exported(walls, tmp_path_factory):
    """The inputs, and what a program that knows only files makes of them."""
    folder = tmp_path_factory.mktemp("exported")
    arguments = ["export", "inputs", str(walls.folder), "--out", str(folder / "inputs")]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0, result.output
    for protocol in "surrogate", "closed-loop":
        for path in folder.glob(f"inputs/*/{protocol}/*.png"):
            write(folder / "theirs" / path.relative_to(folder / "inputs"), read(path)[10:30, 18:54])
    return folder


def test_predictions_score_as_the_same_method_does_in_python(walls, exported, tmp_path):
    (tmp_path / "crop.py").write_text(CROP)
    methods = exported / "theirs", f"{tmp_path}/crop.py:Crop"

    rows = bench(walls, tmp_path / "out", *methods, setups=("tinted", "float"))

    assert len(rows) == 8
    for (setup, method, protocol), row in rows.items():
        assert row.status == "ok", row.error
        assert row.psnr == pytest.approx(rows[setup, "Crop", protocol].psnr, abs=0.02)
        assert row.verified == (method == "Crop" or protocol == "closed-loop")
    assert rows["float", "theirs", "closed-loop"].psnr > 20


def test_the_inputs_hold_the_pairs_and_no_answer(walls, exported):
    recording, folder = walls["tinted"], exported / "inputs" / "tinted"
    mask = read(folder / "mask.png") > 0

    assert (
        read(folder / "train/input/0005.png")[..., ::-1] == recording.inputs("train").array(5)
    ).all()
    capture = recording.captures("train").array(5)
    assert (read(folder / "train/capture/0005.png")[..., ::-1] == capture * mask).all()
    answers = {frame[..., ::-1].tobytes() for frame in recording.inputs("test").array()}
    assert not answers & {read(path).tobytes() for path in folder.rglob("*.png")}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda at: (at / "0001.png").unlink(), r"0001.png: is missing;"),
        (
            lambda at: (at / "0000.png").rename(at / "0003.png"),
            "0000.png: is missing, and 0003.png",
        ),
        (lambda at: (at / "0002.png").rename(at / "img_2.png"), "0002.png: is missing, and img_2"),
        (lambda at: shutil.copy(at / "0002.png", at / "0003.png"), "0003.png: answers no input"),
        (lambda at: shutil.copy(at / "0002.png", at / "0002.tif"), "second prediction"),
        (lambda at: (at / "0001.png").write_text("no"), "0001.png: cannot be read"),
        (lambda at: write(at / "0001.png", np.zeros((36, 20), np.uint8)), "is 20×36; .* 36×20"),
        (shutil.rmtree, "closed-loop: no such folder"),
    ],
)
def test_a_faulty_prediction_is_named(exported, tmp_path, spoil, message):
    folder = shutil.copytree(exported / "theirs", tmp_path / "theirs")
    before = resolve_method(str(folder)).fingerprint
    spoil(folder / "tinted" / "closed-loop")
    method = resolve_method(str(folder))

    with pytest.raises(ProcamError, match=message):
        method.predictions.compensator("tinted", "closed-loop", 3, (20, 36)).compensate(range(3))
    assert method.fingerprint != before


def test_a_missing_prediction_fails_its_row_and_clutter_does_not(walls, exported, tmp_path):
    folder = shutil.copytree(exported / "theirs", tmp_path / "theirs")
    (folder / "method.toml").write_text('name = "=1+1"\ndepartures = "None."', "utf-8-sig")
    (folder / "tinted/closed-loop/0002.png").unlink()
    (folder / "tinted/surrogate/0002.png").rename(folder / "tinted/surrogate/0002.PNG")
    for name in "Thumbs.db", "._0000.png":
        (folder / "tinted/surrogate" / name).write_text("")

    rows = bench(walls, tmp_path / "out", folder)

    assert rows["tinted", "=1+1", "surrogate"].status == "ok"
    assert "0002.png: is missing" in rows["tinted", "=1+1", "closed-loop"].error


def test_handed_in_layers_score_as_the_example_separator_does(walls, tmp_path):
    theirs, example = tmp_path / "theirs", f"{EXAMPLES}/separator.py:Stripes"
    for shift in range(8):
        write(theirs / f"patterns/{shift}.png", np.roll(np.uint8([[255] * 4 + [0] * 4]), shift))
    inputs = tmp_path / "inputs"
    [home] = export_inputs(walls.folder, inputs, setups=["tinted"], patterns=theirs / "patterns")
    light = np.stack([read(path) for path in home.glob("light/*.tiff")])
    for name, layer in ("direct", np.ptp(light, axis=0)), ("global", 2 * light.min(0)):
        write(theirs / f"tinted/{name}.png", np.rint(layer.clip(0, 1) * 65535).astype(np.uint16))

    rows = bench(walls, tmp_path / "out", theirs, example)

    for layer in "direct", "global":
        handed, run = rows["tinted", "theirs", layer], rows["tinted", "stripes", layer]
        assert handed.psnr == pytest.approx(run.psnr, abs=0.01)
        assert (handed.captures, handed.verified, run.verified) == (8, False, True)


def test_the_example_compensator_takes_the_runs_steps_and_is_credited(walls, tmp_path):
    rows = bench(walls, tmp_path, f"{EXAMPLES}/compensator.py:WarpAndGain(cells=2)", steps=3)

    row = rows["tinted", "warp-and-gain(cells=2)", "closed-loop"]
    assert (row.status, row.steps, row.settings) == ("ok", 3, "cells=2")
    assert row.parameters == 2 * 2 * 2 + 6 + 2 * 3 * 20 * 36
    assert "procam's example" in (tmp_path / "methods.json").read_text()


def test_a_suite_cannot_load_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(CROP + "open('imported', 'w').close()")
    suite = (Path(__file__).parents[3] / "benchmark/suites/compensation-tiny.toml").read_text()
    Path("suite.toml").write_text(suite.replace('"uncompensated"', '"mine.py:Crop"'))

    with pytest.raises(ProcamError, match=r"no method named 'mine\.py:Crop'"):
        run_benchmark("suite.toml", "out")
    assert not Path("imported").exists()


def test_a_cpus_limit_on_steps_holds_for_an_own_compensator_too(walls, tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "default_steps", lambda shapes, device: 2)
    (tmp_path / "crop.py").write_text(CROP)

    rows = bench(walls, tmp_path / "out", f"{tmp_path}/crop.py:Crop", "compenhr", device="cpu")

    assert {(row.steps, row.run_budget) for row in rows.values()} == {(2, "2 steps")}


def test_a_changed_method_keeps_no_picture_of_its_earlier_self(walls, tmp_path):
    (tmp_path / "crop.py").write_text(CROP)
    bench(walls, tmp_path / "out", f"{tmp_path}/crop.py:Crop", "uncompensated")
    before = {path.name for path in tmp_path.glob("out/pictures/*/*")}
    (tmp_path / "crop.py").write_text(CROP.replace("18:54", "17:53"))

    bench(walls, tmp_path / "out", f"{tmp_path}/crop.py:Crop", seeds=[1])

    after = {path.name for path in tmp_path.glob("out/pictures/*/*")}
    assert after == {name for name in before if ".crop." not in name} != before
