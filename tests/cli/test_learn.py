"""`procam learn`, on photos that follow Nayar's formula."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from procam import ProcamError
from procam.baselines.separation.basis import basis_patterns, dct_basis, signed_images
from procam.baselines.separation.tiles import repeated
from procam.baselines.separation.trained import TrainedSeparator
from procam.cli import app
from procam.jobs.separation import real_scenes
from procam.jobs.separation.tile_sets import training_tiles

SIDE_PX, DIRECT, GLOBAL, AMBIENT = 48, 0.5, 0.2, 0.1
PLAIN = ("--registered", "--response", "linear", "--like", "separation-tiny", "--steps", 2)


def procam(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def photograph(folder, tiles, zoom=1):
    folder.mkdir(parents=True)
    named = {f"IMG_{number}": tile for number, tile in enumerate(tiles, start=1)}
    for name, tile in (named | {"black": torch.zeros(1, 3, 1, 1)}).items():
        light = DIRECT * repeated(tile[0], (SIDE_PX, SIDE_PX)) + GLOBAL * tile.mean() + AMBIENT
        codes = (255 * light).round().byte().permute(1, 2, 0).numpy()
        Image.fromarray(codes.repeat(zoom, 0).repeat(zoom, 1)).save(folder / f"{name}.png")


@pytest.fixture
def scenes(tmp_path):
    for name in ("candles", "wrapping paper"):
        photograph(tmp_path / "scenes" / name, training_tiles())
    (tmp_path / "scenes" / ".DS_Store").touch()
    return tmp_path / "scenes"


def test_photos_give_the_basis_images_and_nayars_layers(scenes):
    found = real_scenes.find_scenes(scenes)
    scene = real_scenes.real_scenes(found, real_scenes.RealRig("linear"))["candles"]

    images = signed_images(scene.light(basis_patterns()))[:, 0]

    expected = DIRECT * repeated(dct_basis(), (SIDE_PX, SIDE_PX))
    expected[0] += GLOBAL
    # A signed image holds the rounding of four photos.
    assert (images - expected).abs().max() <= 2 / 255
    assert (scene.targets().direct - DIRECT).abs().max() <= 2 / 255
    assert (scene.targets().global_ - GLOBAL).abs().max() <= 2 / 255


@pytest.mark.parametrize("method", ["duan", "learned-2"])
def test_what_is_learned_separates_photos(scenes, tmp_path, method):
    model, shots, out = (tmp_path / name for name in ("model", "shots", "out"))

    learning = procam("learn", scenes, "--method", method, "--out", model, *PLAIN)
    photograph(shots, TrainedSeparator.load(model).patterns().split(1))
    arguments = ("--method", method, "--weights", model, "--out", out, *PLAIN[:3])
    separating = procam("separate", shots, *arguments)

    assert "on 1 of 2 scenes" in learning.output
    assert "reduced: 2 steps" in learning.output
    assert separating.exit_code == 0, separating.output
    assert "warning" not in learning.output + separating.output
    assert Image.open(out / "direct.png").size == (SIDE_PX, SIDE_PX)


def test_a_homography_brings_photos_into_the_projectors_frame(tmp_path):
    photograph(tmp_path / "scenes" / "only", training_tiles(), zoom=2)
    np.savetxt(tmp_path / "h.txt", [[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]])
    common = ("learn", tmp_path / "scenes", "--method", "learned-1", *PLAIN[1:], "--out")

    warped = procam(*common, tmp_path / "a", "--homography", tmp_path / "h.txt", "--size", "48x48")
    unwarped = procam(*common, tmp_path / "b", "--registered")

    assert warped.exit_code == 0, warped.output
    assert "the pattern is not where it should be" not in warped.output
    assert "the pattern is not where it should be" in unwarped.output


def test_a_finished_job_is_kept_and_not_mixed_with_another(scenes, tmp_path):
    command = ("learn", scenes, "--method", "learned-1", "--out", tmp_path / "model", *PLAIN)
    procam(*command)
    written = (tmp_path / "model" / "separator.pth").stat().st_mtime_ns

    again = procam(*command)
    shutil.copy(scenes / "candles" / "IMG_3.png", scenes / "candles" / "IMG_2.png")
    changed = procam(*command)

    assert (again.exit_code, changed.exit_code) == (0, 1)
    assert "other photos" in changed.output
    assert (tmp_path / "model" / "separator.pth").stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("spoil", "flags", "message"),
    [
        (lambda scene: (scene / "IMG_7.png").unlink(), (), "training needs 45 photos"),
        (lambda scene: (scene / "black.png").unlink(), (), "candles: has no photo of black"),
        (lambda scene: (scene / "IMG_7.png").write_text("?"), (), "IMG_7.png"),
        (lambda scene: Image.new("RGB", (9, 9)).save(scene / "IMG_7.png"), (), "is 9×9"),
        (None, ("--validation", "cloth"), "has no folder 'cloth'"),
        (None, ("--validation", "candles", "--validation", "wrapping paper"), "every scene"),
        (None, ("--method", "nayar-2"), "is not one of duan"),
        (None, ("--like", "compensation-tiny"), "is not for separation"),
        (None, ("--size", "48x48"), "either --homography with --size"),
        (None, ("--black-level", 1), "--black-level"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(scenes, tmp_path, spoil, flags, message):
    if spoil:
        spoil(scenes / "candles")

    result = procam(
        "learn", scenes, "--method", "learned-1", "--out", tmp_path / "model", *PLAIN, *flags
    )

    assert result.exit_code == 1
    assert message in result.output
    assert not (tmp_path / "model").exists()


def test_too_many_pixels_are_refused(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(real_scenes, "MAX_PIXELS", SIDE_PX**2)

    result = procam("learn", scenes, "--method", "duan", "--out", tmp_path / "model", *PLAIN)

    assert "wrapping paper: brings the scenes over the limit" in result.output


def test_a_rig_from_python_is_checked_too():
    with pytest.raises(ProcamError, match="--black-level"):
        real_scenes.RealRig(black_level=1)
