"""The real setup here is a few lines of numpy, so that no part of the simulator checks itself."""

import shutil
import warnings
from dataclasses import astuple

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from procam import ProcamError
from procam.baselines import resuming
from procam.baselines.compensation.cmpst import CmpStNet
from procam.baselines.compensation.compenhr import CompenHRNet
from procam.baselines.compensation.field_of_view import Rectangle
from procam.baselines.compensation.model import METHODS, Model
from procam.baselines.registry import find_method
from procam.baselines.training import Training, seeded_weights
from procam.datasets.import_plan import ImportOptions
from procam.datasets.real.captures import CaptureFolder
from procam.datasets.real.decoding import CaptureReader
from procam.jobs.compensate import Request, compensate
from procam.jobs.compensate.placing import Placer, name_images
from procam.jobs.compensate.real_setup import RealSetup
from procam.jobs.importing import import_compennet
from procam.jobs.prepare import prepare

CPU = torch.device("cpu")
TINT = np.array([1.0, 0.75, 0.55])
AFFINE = torch.tensor([[[0.5, 0, 0], [0, 0.5, 0]]])
LIT = np.s_[8:24, 16:48]


def capture(path, around=0.0):
    """A 32×16 image on a tinted wall, in the middle of a 64×32 frame."""
    image = np.asarray(Image.open(path), float)
    frame = np.full((32, 64, 3), 6 + around * image.mean())
    frame[LIT] = 6 + 0.95 * image * TINT
    return frame.round().astype(np.uint8)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    for path in prepare((32, 16), folder, pairs=24).iterdir():
        Image.fromarray(capture(path)).save(folder / "captures" / f"{path.stem}.TIF")
    return folder


@pytest.fixture
def rig(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "my rig")


@pytest.fixture
def gray(tmp_path):
    Image.new("L", (200, 100), 110).save(tmp_path / "gray.png")
    return tmp_path / "gray.png"


def request(**choices):
    return Request(device="cpu", **choices)


def test_a_tinted_wall_looks_grayer_and_the_model_alone_does_the_same(rig, gray, tmp_path):
    first = compensate(rig, [gray], tmp_path / "a", request(steps=150))
    shutil.rmtree(rig)
    later = compensate(first.model, [gray], tmp_path / "b", request())

    # Uncompensated, the channels would be 110, 84 and 63. So short a fit removes half of that.
    error = capture(first.images[0])[LIT].mean(axis=(0, 1)) - 110
    assert np.abs(error).sum() < (26 + 47) * 2 / 3
    assert later.images[0].read_bytes() == first.images[0].read_bytes()
    # The mask rounds off the corners, which costs the rectangle a pixel or two.
    assert astuple(Model.load(first.model).rectangle) == pytest.approx((16, 8, 32, 16), abs=2)
    assert Image.open(tmp_path / "a/mask.png").size == (64, 32)
    assert "reduced: 150 steps (paper 2000), 22 pairs (paper 500)" in later.summary


@pytest.mark.parametrize("name", METHODS)
def test_a_model_file_compensates_as_its_method_did(name, rig, tmp_path):
    setup = RealSetup(CaptureFolder.find(rig), CPU, size_px=(62, 61))
    method = find_method(name).build()
    method.fit(setup.data(Training(steps=1), tmp_path, pairs=1))
    desired = torch.rand(1, 3, 32, 64, generator=torch.Generator().manual_seed(0))

    Model.of_fitted(name, method, setup.surface, setup.mask, (61, 62), "").save(tmp_path / "m.pth")

    loaded = Model.load(tmp_path / "m.pth").predictor()(desired)
    assert loaded.shape == (1, 3, 61, 62)
    assert torch.allclose(loaded, method.compensate(desired), atol=1e-5)


@pytest.mark.parametrize(("build", "aligned"), [(CompenHRNet, ()), (CmpStNet, (True,))])
def test_an_official_model_needs_only_the_references(build, aligned, rig, gray, tmp_path):
    with seeded_weights(1):
        network = build(AFFINE, (32, 64), (16, 32), *aligned)
    state = {f"module.{key}": value for key, value in network.state_dict().items()}
    torch.save(state, tmp_path / "official.pth")
    (tmp_path / "ref").mkdir()
    for level in "black", "gray", "white":
        shutil.copy(rig / "captures" / f"{level}.TIF", tmp_path / "ref")
    choices = request(model=tmp_path / "official.pth", size_px=(32, 16), align_corners=any(aligned))

    written = compensate(tmp_path / "ref", [gray], tmp_path / "out", choices)

    desired, surface = torch.zeros(2, 1, 3, 32, 64)
    Model.load(written.model).rectangle.crop(desired).fill_(110 / 255)
    surface[(..., *LIT)] = torch.tensor((6 + 0.95 * 128 * TINT).round() / 255)[:, None, None]
    mask = Model.load(written.model).mask
    assert mask[LIT].sum() >= 32 * 16 - 4
    wanted = network(desired, surface * mask)[0].permute(1, 2, 0).detach().numpy() * 255
    # Half a code is the rounding to 8 bits. CompenHR runs partly in bfloat16.
    limit = 1 if build is CompenHRNet else 0.6
    assert np.abs(np.asarray(Image.open(written.images[0])) - wanted).max() < limit


def test_a_simulated_setup_gets_a_preview(walls, gray, tmp_path):
    choices = request(setup="tinted", method="colour-matrix")
    Image.new("L", (180, 100), 90).save(gray)

    written = compensate(walls.folder, [gray], tmp_path / "out", choices)

    preview = np.asarray(Image.open(written.previews[0]))
    without, with_it, aim = (np.median(p[12:28, 20:52], (0, 1)) for p in np.hsplit(preview, 3))
    assert aim == pytest.approx([90] * 3)
    assert with_it == pytest.approx(aim, abs=4)
    assert without[0] > without[2] + 30
    assert Image.open(written.images[0]).size == (36, 20)
    assert written.model is None


def test_a_stopped_job_resumes_and_overwrites_nothing(rig, gray, tmp_path, monkeypatch):
    monkeypatch.setattr(resuming.LoopState, "is_due", True)
    out, steps = tmp_path / "out", []

    def stop_at_two(label, done, total):
        if label == "training":
            steps.append(done)
            if done == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compensate(rig, [gray], out, request(steps=3), stop_at_two)
    written = compensate(rig, [gray], out, request(steps=3), stop_at_two)
    written.images[0].write_text("edited")
    compensate(rig, [gray], out, request(steps=3), stop_at_two)

    assert steps == [1, 2, 3]
    assert written.images[0].read_text() == "edited"
    Image.new("L", (9, 9)).save(gray)
    with pytest.raises(ProcamError, match="holds a job with other images"):
        compensate(rig, [gray], out, request(steps=3))
    with pytest.raises(ProcamError, match="holds other data"):
        compensate(written.model, [gray], rig / "inputs", request())


def test_images_may_follow_the_fit_and_others_are_pointed_to_the_model(rig, gray, tmp_path):
    out, labels = tmp_path / "out", []
    compensate(rig, [], out, request(steps=1))

    written = compensate(rig, [gray], out, request(steps=1), lambda label, *_: labels.append(label))

    assert written.images[0].is_file()
    assert "training" not in labels
    with pytest.raises(ProcamError, match="fit = whole, not crop") as refusal:
        compensate(rig, [gray], out, request(steps=1, fit="crop"))
    assert f"name {written.model} as the source" in str(refusal.value)


def test_an_earlier_out_stands_for_its_model_and_a_setups_file_is_refused(walls, gray, tmp_path):
    first = compensate(walls.folder, [gray], tmp_path / "a", request(setup="tinted", steps=1))

    later = compensate(tmp_path / "a", [gray], tmp_path / "b", request())

    assert later.images[0].read_bytes() == first.images[0].read_bytes()
    with pytest.raises(ProcamError, match="is part of a dataset; name its folder"):
        compensate(walls["tinted"].path, [gray], tmp_path / "c", request())


def test_the_folder_of_captures_finds_the_inputs_beside_it(rig):
    assert CaptureFolder.find(rig / "captures") == CaptureFolder.find(rig)


@pytest.mark.parametrize("unused", ["photos/val", "photos/train/validation"])
def test_images_that_were_never_projected_may_lie_near_the_inputs(rig, gray, tmp_path, unused):
    inputs = shutil.copytree(rig / "inputs", tmp_path / "photos/train")
    (tmp_path / unused).mkdir()
    for folder in unused, "photos":
        shutil.copy(gray, tmp_path / folder)

    data = RealSetup(CaptureFolder.find(rig / "captures", inputs), CPU).data(Training(), tmp_path)

    assert (len(data.train), len(data.validation)) == (22, 2)


def test_a_dataset_without_its_rig_gives_images_and_no_previews(walls, gray, tmp_path):
    folder = shutil.copytree(walls.folder, tmp_path / "data")
    with h5py.File(folder / "setups/tinted.h5", "r+") as file:
        del file["transport"]

    with pytest.warns(UserWarning, match="no previews.*has no rig"):
        written = compensate(folder, [gray], tmp_path / "out", request(setup="tinted", steps=1))

    assert written.images[0].is_file()
    assert written.previews == []


def test_a_refused_fit_leaves_the_folder_to_the_corrected_command(rig, gray, tmp_path):
    with pytest.raises(ProcamError, match="RLFN cannot make"):
        compensate(rig, [gray], tmp_path / "out", request(method="cmpst-sr", steps=1))

    assert not (tmp_path / "out").exists()


def test_a_job_stopped_before_any_training_gives_way_to_another(rig, gray, tmp_path):
    def stop(line):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compensate(rig, [gray], tmp_path / "out", request(steps=9), announce=stop)
    assert (tmp_path / "out/mask.png").exists()

    written = compensate(rig, [gray], tmp_path / "out", request(steps=1, size_px=(48, 16)))

    assert Image.open(written.images[0]).size == (48, 16)


def test_an_imported_dataset_gives_what_its_folder_gives(rig, gray, tmp_path):
    dataset = import_compennet(rig, tmp_path / "data", ImportOptions(test=0))

    with warnings.catch_warnings(action="error"):
        imported = compensate(dataset.folder, [gray], tmp_path / "a", request(steps=2))
    direct = compensate(rig, [gray], tmp_path / "b", request(steps=2))

    assert imported.images[0].read_bytes() == direct.images[0].read_bytes()
    assert imported.previews == []
    with pytest.raises(ProcamError, match="tps cannot be fitted to stored captures"):
        compensate(dataset.folder, [gray], tmp_path / "c", request(method="tps"))


def test_an_operator_alone_serves_the_methods_that_project_their_own(walls, gray, tmp_path):
    folder = shutil.copytree(walls.folder, tmp_path / "data")
    with h5py.File(folder / "setups/tinted.h5", "r+") as file:
        del file["train/capture"], file["validation/capture"], file["test/capture"]

    with pytest.raises(ProcamError, match="holds no pairs for compenhr"):
        compensate(folder, [gray], tmp_path / "out", request(setup="tinted"))
    choices = request(setup="tinted", method="colour-matrix")
    alone = compensate(folder, [gray], tmp_path / "out", choices)
    whole = compensate(walls.folder, [gray], tmp_path / "whole", choices)

    assert alone.previews[0].read_bytes() == whole.previews[0].read_bytes()


def test_a_users_class_is_fitted_to_real_captures(rig, gray, tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Count:\n"
        "    def fit(self, data):\n"
        "        self.code, self.size = len(data.train), data.input_size\n"
        "    def compensate(self, desired):\n"
        "        return desired.new_full((len(desired), 3, *self.size), self.code / 255)\n"
    )
    choices = request(method=f"{tmp_path / 'mine.py'}:Count")

    written = compensate(rig, [gray], tmp_path / "out", choices)

    assert np.array_equal(Image.open(written.images[0]), np.full((16, 32, 3), 22))


def shift_captures(rig):
    for number in range(24, 1, -1):
        shutil.copy(*(rig / "captures" / f"{n:04}.TIF" for n in (number - 1, number)))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rig: (rig / "captures/0007.TIF").unlink(), "0007.png: has no capture"),
        (lambda rig: (rig / "inputs/0003.png").unlink(), "0003.TIF: has no input"),
        (lambda rig: (rig / "captures/white.TIF").unlink(), "has no image named white"),
        (lambda rig: (rig / "captures/outline-2.TIF").unlink(), "has no outline-2"),
        (lambda rig: (rig / "captures/0002.jpg").touch(), "has the name of 0002"),
        (lambda rig: (rig / "captures/0002.TIF").write_text("?"), "0002.TIF: cannot be read"),
        (lambda rig: Image.new("L", (32, 64)).save(rig / "captures/0005.TIF"), "is 32x64"),
        (lambda rig: Image.new("L", (9, 9)).save(rig / "inputs/0005.png"), "give --size"),
        (lambda rig: Image.new("L", (64, 32)).save(rig / "captures/gray.TIF"), "do not rise"),
        (lambda rig: shutil.rmtree(rig / "inputs"), "give --inputs"),
        (shift_captures, r"looks like a capture of 000\d.png"),
    ],
)
def test_faulty_captures_are_named_and_leave_no_trace(damage, message, rig, tmp_path):
    damage(rig)

    with pytest.raises(ProcamError, match=message):
        compensate(rig, [], tmp_path / "out", request(steps=1))
    assert not (tmp_path / "out").exists()


def test_the_compennet_layout_gives_the_same_data(rig, tmp_path):
    raw = tmp_path / "data/light1/pos1/cloud_np/cam/raw"
    for folder in raw / "train", raw / "ref", tmp_path / "data/train":
        folder.mkdir(parents=True)
    for number in range(1, 25):
        shutil.copy(rig / f"inputs/{number:04}.png", tmp_path / f"data/train/img_{number:04}.png")
        shutil.copy(rig / f"captures/{number:04}.TIF", raw / f"train/img_{number:04}.tif")
    for level, number in ("black", 1), ("white", 125), ("gray", 126):
        shutil.copy(rig / f"captures/{level}.TIF", raw / f"ref/img_{number:04}.tif")
    (raw / "train/._img_0001.tif").touch()

    with warnings.catch_warnings(action="error"):
        theirs, ours = (
            RealSetup(CaptureFolder.find(folder), CPU).data(Training(), folder)
            for folder in (raw.parents[1], rig)
        )

    assert torch.equal(theirs.surface, ours.surface)
    assert all(map(torch.equal, theirs.train[torch.arange(22)], ours.train[torch.arange(22)]))


def test_outlines_find_a_projection_whose_surround_it_lights(rig):
    for path in (rig / "inputs").glob("[a-z]*"):
        frame = capture(path, around=0.42)
        frame[LIT][:, :16] = frame[LIT][:, :16] * 0.45
        Image.fromarray(frame).save(rig / "captures" / f"{path.stem}.TIF")

    assert RealSetup(CaptureFolder.find(rig), CPU).mask[LIT].float().mean() > 0.95


def test_a_capture_far_finer_than_the_projector_shrinks(tmp_path):
    Image.new("L", (6000, 30), 77).save(tmp_path / "large.png")

    reader = CaptureReader.of([tmp_path / "large.png"], (1080, 1920))

    assert np.array_equal(reader.read(tmp_path / "large.png"), np.full((15, 3000, 3), 77))


@pytest.fixture(scope="module")
def wide():
    mask = torch.zeros(60, 100, dtype=torch.bool)
    mask[10:50, 10:90] = True
    return mask, Rectangle(10, 10, 80, 40)


@given(width=st.integers(1, 300), height=st.integers(1, 300), turned=st.booleans())
def test_an_image_keeps_its_shape_and_is_as_large_as_fits(
    wide, tmp_path_factory, width, height, turned
):
    path, exif = tmp_path_factory.getbasetemp() / "shape.png", Image.Exif()
    exif[ExifTags.Base.Orientation] = 6 if turned else 1
    Image.new("L", (height, width) if turned else (width, height), 255).save(path, exif=exif)

    shown = Placer(*wide).desired(path)[0, 0] > 0.5

    scale = min(80 / width, 40 / height)
    assert not shown[~wide[0]].any()
    assert int(shown.any(dim=1).sum()) == pytest.approx(scale * height, abs=1)
    assert int(shown.any(dim=0).sum()) == pytest.approx(scale * width, abs=1)


@pytest.mark.parametrize(
    ("fit", "size"), [("whole", (8, 8)), ("crop", (16, 16)), ("stretch", (8, 16))]
)
def test_the_ways_to_fit_a_square(fit, size, wide, tmp_path):
    image = np.zeros((200, 200), np.uint16)
    image[80:120, 80:120] = 65535
    Image.fromarray(image).save(tmp_path / "16-bit.png")

    shown = Placer(*wide, fit).desired(tmp_path / "16-bit.png")[0, 0] > 0.5

    assert (shown.any(dim=1).sum(), shown.any(dim=0).sum()) == size


def test_no_two_images_get_one_name(tmp_path):
    names = "a.jpg", "A.png", "a-2.png", "é b/a.TIF", "out/images/a.png", ".DS_Store"
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()

    with pytest.warns(UserWarning, match="a.jpg: becomes a-3.png"):
        named = name_images([tmp_path], tmp_path / "out")

    found = {name.as_posix(): path.relative_to(tmp_path).as_posix() for name, path in named.items()}
    assert found == {
        "A.png": "A.png",
        "a-2.png": "a-2.png",
        "a-3.png": "a.jpg",
        "é b/a.png": "é b/a.TIF",
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved.update(format_version=2), "upgrade procam"),
        (lambda saved: saved.update(kind="panet"), "give this file as --pretrained"),
        (lambda saved: saved["about"].update(camera_size=[8000, 8000]), "over the limit"),
        (lambda saved: saved["about"].update(rectangle=[95, 0, 9, 9]), "leaves the camera's"),
        (lambda saved: saved["state"]["mask"].zero_(), "leaves its mask"),
        (lambda saved: saved["state"].pop("surface"), "has no surface"),
    ],
)
def test_a_faulty_model_is_refused(change, message, wide, tmp_path):
    network = type("Fitted", (), {"network": CompenHRNet(AFFINE, (60, 100), (16, 32))})
    path = tmp_path / "model.pth"
    Model.of_fitted("compenhr", network, torch.ones(1, 3, 60, 100), wide[0], (16, 32), "").save(
        path
    )
    saved = torch.load(path, weights_only=True)
    change(saved)
    torch.save(saved, path)

    with pytest.raises(ProcamError, match=message):
        Model.load(path)
