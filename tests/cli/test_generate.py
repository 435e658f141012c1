import re

import pytest
from typer.testing import CliRunner

from procam.cli import app
from procam.datasets.reader import Dataset
from procam.simulator.sampler import Ranges, sample_setups

WALL = """
[projector]
width_px = 16
height_px = 12
fov_x_deg = 26
position_m = [0.4, 0.1, 3]
look_at_m = [0, 0, 0]

[camera]
width_px = 20
height_px = 16
fov_x_deg = 40
position_m = [-0.2, 0, 3]
look_at_m = [0, 0, 0]

[[objects]]
shape = "rectangle"
size_m = [3, 3]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wall.toml").write_text(WALL)
    (tmp_path / "dark.toml").write_text(WALL.replace("[0, 0, 0]", "[0, 0, 9]", 1))
    (tmp_path / "empty").mkdir()
    return tmp_path


def run(arguments):
    return CliRunner().invoke(app, ["generate", *arguments.split()])


def test_flags_reach_the_dataset():
    result = run("wall.toml --out data --train 11 --test 0 --seed 4 --quality 0.25 --layers")

    assert result.exit_code == 0, result.output
    assert "1 setup with 11 train, 2 validation, 0 test frames" in result.stdout
    dataset = Dataset.open("data")
    assert (dataset.manifest.seed, dataset.manifest.options["trace"]["quality"]) == (4, 0.25)
    assert dataset["wall"].frames("train", "direct")[:].shape == (11, 3, 16, 20)
    assert dataset["wall"].captures("test")[:].shape == (0, 3, 16, 20)


def test_a_suite_gives_the_options_that_no_flag_does(folder):
    header = "[suite]\nname = 'mine'\nversion = 1\n[generate]\ntrain = 3\ntest = 9\n"
    tables = re.sub(r"^(\[+)", r"\1setups.front.", WALL, flags=re.MULTILINE)
    (folder / "suite.toml").write_text(header + tables)

    result = run("suite.toml --out data --test 2 --quality 0.1")

    assert "3 train, 1 validation, 2 test" in result.stdout, result.output
    assert list(Dataset.open("data")) == ["front"]


def test_count_draws_setups_from_the_ranges(folder):
    sizes = "width_px = 16\nheight_px = 16\n"
    text = f"[scene]\nsurfaces = {{ flat = 1 }}\n[projector]\n{sizes}[camera]\n{sizes}"
    (folder / "ranges.toml").write_text(text)

    result = run(
        "--count 2 --ranges ranges.toml --out data --train 1 --test 1 --seed 3 --quality 0.1"
    )

    assert result.exit_code == 0, result.output
    stored = [(name, recording.setup) for name, recording in Dataset.open("data").items()]
    assert stored == list(sample_setups(Ranges.load("ranges.toml"), 3, 2))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("wall.toml --out data --images empty", "empty: holds no images"),
        ("wall.toml --out data --images absent", "absent: not a folder"),
        ("dark.toml --out data --quality 0.25", "lights nothing"),
        ("wall.toml --out .", "holds other data"),
        ("wall.toml --out wall.toml", "is a file"),
        ("wal.toml --out data", "no such file"),
        ("wall.toml ./wall.toml --out data", "two setups are named wall"),
        ("wall.toml --out data --train -1", "train: should be greater"),
        ("wall.toml --out data --quality 0", "quality: should be greater"),
        ("wall.toml --out data --renderer povray", "'transport', 'mitsuba' or 'cycles'"),
        ("wall.toml --out data --spp 4", "--spp is for"),
        ("wall.toml --out data --device tpu", "choose from cpu"),
        ("wall.toml --out data --ranges wall.toml", "--count"),
        ("tiny wall.toml --out data", "generate it alone"),
        ("--out data", "nothing to generate"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(folder, arguments, cause):
    before = sorted(folder.rglob("*"))

    result = run(arguments)

    assert result.exit_code == 1
    progress = ("using cpu", "using cuda", "drawing")
    assert sum(not line.startswith(progress) for line in result.stderr.splitlines()) == 1
    assert cause in result.stderr
    assert sorted(folder.rglob("*")) == before
