import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from procam.cli import app
from procam.datasets.reader import Dataset
from procam.pictures.overview import overview
from procam.pictures.plan import PROJECTOR_COLOUR
from procam.pictures.shots import Shots
from procam.simulator.scene.build import build_scene
from procam.simulator.setup import Setup

WALL = """
[projector]
width_px = 16
height_px = 16
fov_x_deg = 20
position_m = [0, 0, 3]
look_at_m = [0, 0, 0]

[camera]
width_px = 32
height_px = 24
fov_x_deg = 40
position_m = [0.1, 0, 3]
look_at_m = [0, 0, 0]

[[objects]]
shape = "rectangle"
size_m = [3, 3]
material = { albedo = ALBEDO }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (4, 4), "blue").save("blue.png")
    Image.new("RGB", (9, 5), "white").save("white.png")
    Path("red.toml").write_text(WALL.replace("ALBEDO", "[0.8, 0, 0]"))
    Path("blue.toml").write_text(WALL.replace("ALBEDO", '"blue.png"'))
    Path("dark.toml").write_text(WALL.replace("ALBEDO", "1").replace("[0, 0, 0]", "[0, 0, 9]", 1))


def run(arguments):
    return CliRunner().invoke(app, arguments.split())


def test_a_sheet_holds_each_setups_capture_in_order():
    result = run("show red.toml blue.toml --image white.png --width 128 --out new/sheet.png")

    assert result.exit_code == 0, result.output
    sheet = np.asarray(Image.open("new/sheet.png"))
    assert sheet.shape == (96, 2 * 128 + 2, 3)
    # The middle of the image is saturated by the automatic exposure; beside it is dark.
    np.testing.assert_allclose(
        sheet[48, [64, 194, 5]], [(255, 0, 0), (0, 0, 255), (0, 0, 0)], atol=4
    )


def test_a_picture_replaces_only_an_earlier_one():
    assert run("show red.toml").stdout == "red.png\n"
    assert run("show red.toml").exit_code == 0
    texture = Path("blue.png").read_bytes()

    result = run("show blue.toml")

    assert "blue.png: exists and was not drawn by procam" in result.stderr
    assert (result.exit_code, Path("blue.png").read_bytes()) == (1, texture)


def test_a_dataset_is_shown_as_stored_and_without_its_assets():
    assert run("generate red.toml blue.toml --out data --train 2 --test 1").exit_code == 0
    Path("blue.png").unlink()
    recording = Dataset.open("data")["blue"]

    shots = Shots.of_recording(recording)
    page = np.asarray(overview(shots))

    assert shots.capture.equal(recording.captures("test")[:1])
    # The second panel: the outline is the smallest box that holds the lit, blue pixels.
    panel = page[60:300, 370:690].astype(int)
    outline = np.argwhere(np.abs(panel - Image.new("RGB", (1, 1), PROJECTOR_COLOUR)).sum(2) < 60)
    lit = np.argwhere((panel[..., 2] > 200) & (panel[..., 0] < 30))
    for end in (np.min, np.max):
        # A camera pixel is 10 of the page's.
        np.testing.assert_allclose(end(outline, axis=0), end(lit, axis=0), atol=10)
    assert run("show data --name blue").stdout == "blue.png\n"
    assert run("show data --sheet").stdout == "sheet.jpg\n"
    assert run("show data/setups/red.h5 --out rig.jpg").exit_code == 0


@pytest.mark.parametrize("kind", ["--task separation", "--operators-only --train 1 --test 1"])
def test_a_dataset_without_captures_is_shown_through_its_operator(kind):
    assert run(f"generate red.toml --out data {kind}").exit_code == 0

    result = run("show data --sheet --width 64 --out sheet.png")

    assert result.exit_code == 0, result.output
    red, green, blue = np.asarray(Image.open("sheet.png"))[16:32, 24:40].mean(axis=(0, 1))
    assert red > 50 > max(green, blue)
    assert re.match(r"using cpu \(.*\)\n", result.stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("show conrer", "conrer: no such file or preset"),
        ("show dark.toml", "dark.toml: .*light"),
        ("show red.toml --out a.pdf", "name a .png or .jpg"),
        ("show red.toml --name other", "no setup named 'other'"),
        ("show red.toml --image lost.png", "lost.png: no such file"),
        ("show .", "has no manifest.json"),
        ("sample --out .", "holds other data"),
        ("sample --out new --ranges red.toml", "red.toml: .*unknown key"),
        ("sample --out new --count 20000 --sheet", "a sheet holds at most"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(arguments, message):
    before = sorted(Path().iterdir())

    result = run(arguments)

    assert result.exit_code == 1
    assert re.fullmatch(f"error: .*{message}.*\n", result.stderr)
    assert sorted(Path().iterdir()) == before


def test_sampled_files_are_setups_and_their_ranges_draw_them_again():
    Path("few.toml").write_text("[scene]\nsurfaces = { flat = 1 }\n[camera]\nfill = 0.3")

    first = run("sample --out a --count 2 --seed 5 --ranges few.toml --sheet --width 32")
    again = run("sample --out b --count 3 --seed 5 --ranges a/ranges.toml")

    assert (first.exit_code, again.exit_code) == (0, 0), first.output
    assert Setup.load("a/sample-0001.toml") == Setup.load("b/sample-0001.toml")
    assert Setup.load("a/sample-0001.toml") != Setup.load("a/sample-0000.toml")
    assert Image.open("a/sheet.jpg").size == (66, 24)


def test_the_manuals_first_setup_builds():
    manual = (Path(__file__).parents[2] / "docs" / "setups.md").read_text(encoding="utf-8")
    Path("my-rig.toml").write_text(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    assert len(build_scene(Setup.load("my-rig.toml"))) == 2
