import pytest
from PIL import Image
from typer.testing import CliRunner

from procam.cli import app

RANGES = """
[scene]
surfaces = { flat = 1 }
finishes = { matte = 1 }
[projector]
width_px = 24
height_px = 16
[camera]
width_px = 40
height_px = 30
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ranges.toml").write_text(RANGES)
    (tmp_path / "empty").mkdir()
    Image.new("RGB", (30, 50), "teal").save(tmp_path / "photo.jpg")
    return tmp_path


def run(arguments):
    return CliRunner().invoke(app, arguments.split())


def test_from_the_sampler_to_an_image_to_project(folder):
    pretrain = "pretrain --count 2 --train 8 --ranges ranges.toml --steps 2 --out pre"
    fine_tune = "compensate pre/dataset photo.jpg --pretrained pre/panet.pth --steps 2 --out tuned"

    pretrained, again, other = run(pretrain), run(pretrain), run(f"{pretrain} --seed 1")
    unnamed, tuned = run(fine_tune), run(f"{fine_tune} --setup sample-0001 --pairs 8")
    later = run("compensate tuned/model.pth photo.jpg --fit crop --out later")

    assert "pre/panet.pth: PANet pre-trained for 2 steps on 2 setups" in pretrained.stdout
    assert "reduced: 2 pre-training steps" in pretrained.stdout
    assert (again.stdout, "training: " in again.stderr) == (pretrained.stdout, False)
    assert "seed = 0, not 1" in other.stderr
    assert "give --setup one of sample-0000, sample-0001" in unnamed.stderr
    assert "compenhr/pretrained, 2 steps on 8 pairs" in tuned.stdout
    assert later.exit_code == 0, later.output
    for name in "tuned", "later":
        with Image.open(folder / name / "images/photo.png") as image:
            assert (image.size, image.mode) == ((24, 16), "RGB")


def test_prepare_writes_what_a_real_setup_must_show(folder):
    assert run("compensate --prepare 40x24 --pairs 2 --out rig").exit_code == 0

    images = {path.stem: Image.open(path) for path in (folder / "rig/inputs").iterdir()}
    assert {"0001", "0002", "black", "gray", "white", "outline-4"} < images.keys()
    assert {image.size for image in images.values()} == {(40, 24)}
    assert images["gray"].getcolors() == [(40 * 24, (128, 128, 128))]
    assert "0001.png: has no capture of that name" in run("compensate rig --out out").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pretrain", "or give --count"),
        ("pretrain empty --count 2", "not both"),
        ("pretrain empty --train 9", "--train is for sampled setups"),
        ("pretrain empty", "has no manifest.json"),
        ("pretrain --count 1 --network rlfn", "choose panet or compennest"),
        ("pretrain --count 1 --images empty", "holds no images"),
        ("compensate", "or give --prepare"),
        ("compensate --prepare 1080p", "write it like 1920x1080"),
        ("compensate --prepare 99999x9", "cannot be a projector's size"),
        ("compensate empty --prepare 9x9", "--prepare takes only"),
        ("compensate nowhere photo.jpg", "nowhere: no such file or folder"),
        ("compensate empty nothing.jpg", "nothing.jpg: no such file or folder"),
        ("compensate empty photo.jpg --method tps", "cannot be fitted to stored captures"),
        ("compensate empty --setup a", "--setup is for a dataset"),
        ("compensate empty --model photo.jpg --steps 3", "--steps is for training"),
        ("compensate photo.jpg photo.jpg --pairs 8", "--pairs is for a setup's captures"),
        ("compensate photo.jpg photo.jpg", "photo.jpg: is damaged"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(arguments, message, folder):
    result = run(f"{arguments} --out out")

    assert result.exit_code == 1
    assert message in result.stderr
    assert not (folder / "out").exists()
