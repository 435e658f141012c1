import errno
import hashlib
import json
import shutil

import h5py
import numpy as np
import pytest
import torch

from procam import ProcamError, Rig, Setup
from procam.colour import srgb_to_linear
from procam.datasets.generate import generate
from procam.datasets.options import GenerateOptions
from procam.datasets.reader import Dataset

OPTIONS = GenerateOptions(train=5, validation=2, test=3, layers=True, trace={"quality": 0.25})


def corner(width_px=20, albedo=0.7, look_at_m=(0, 0, 0), **camera):
    projector = {"fov_x_deg": 26, "position_m": (0.3, 0.1, 3), "look_at_m": look_at_m}
    camera |= {"fov_x_deg": 30, "position_m": (-0.2, 0, 3), "look_at_m": (0, 0, 0)}
    return Setup(
        projector={"width_px": width_px, "height_px": 16, "black_level": 0.01} | projector,
        camera={"width_px": 32, "height_px": 24} | camera,
        objects=[{"shape": "corner", "size_m": (1.5, 2), "material": {"albedo": albedo}}],
        ambient={"uniform": 0.01},
    )


SETUPS = {"plain": corner(), "deep": corner(24, bit_depth=12, full_well_e=8000)}
UNLIT = corner(look_at_m=(0, 0, 9))


def changed(**fields):
    return GenerateOptions(**dict(OPTIONS) | fields)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return generate(SETUPS, tmp_path_factory.mktemp("dataset"), OPTIONS)


@pytest.fixture
def copy(dataset, tmp_path):
    return shutil.copytree(dataset.folder, tmp_path / "moved é")


def test_plain_h5py_reads_a_moved_dataset(copy):
    manifest = json.loads((copy / "manifest.json").read_text())
    path = copy / "setups" / "plain.h5"

    assert (manifest["format_version"], manifest["seed"]) == (1, 0)
    assert manifest["setups"]["plain"]["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    with h5py.File(path) as file:
        assert (file.attrs["origin"], file.attrs["renderer"]) == ("synthetic", "transport")
        assert json.loads(file.attrs["setup"])["camera"]["width_px"] == 32
        for split, count in {"train": 5, "validation": 2, "test": 3}.items():
            assert isinstance(file[split].get("input", getlink=True), h5py.ExternalLink)
            for name, size in {"input": (16, 20), "capture": (24, 32)}.items():
                stack = file[split][name]
                assert (stack.shape, stack.chunks) == ((count, *size, 3), (1, *size, 3))
                assert stack.dtype == np.uint8
                assert stack[:].std(axis=(1, 2, 3)).min() > 1
        black, gray, white = (file["reference"][n][:].mean() for n in ("black", "gray", "white"))
        assert 0 < black < gray < white
        shapes = {name: stored.shape[2:] for name, stored in file["truth"].items()}
        colour = (
            "direct",
            "global",
            "interreflection",
            "subsurface",
            "ambient",
            "normal",
            "albedo",
        )
        assert shapes == dict.fromkeys(colour, (3,)) | {
            "depth": (),
            "lit": (),
            "projector_xy": (2,),
        }


def test_true_layers_add_up_to_the_stored_capture_of_white(dataset):
    with h5py.File(dataset["plain"].path) as file:
        total = sum(file["truth"][name][:] for name in ("direct", "global", "ambient"))
        white = srgb_to_linear(torch.from_numpy(file["reference/white"][:]) / 255)

    # Half an 8-bit code, where sRGB is steepest.
    assert total.clip(0, 1) == pytest.approx(white.numpy(), abs=0.5 * 2.28 / 255)


def test_each_capture_and_its_layers_belong_to_its_input(dataset):
    recording = dataset["plain"]
    rig, inputs = Rig.load(recording.path), recording.inputs("train")

    direct, global_ = (recording.frames("train", name)[:] for name in ("direct", "global"))

    assert np.array_equal(rig.capture(inputs.array()), recording.captures("train").array())
    linear = (direct + global_ + recording.truth().ambient).clamp(0, 1)
    assert torch.allclose(linear, srgb_to_linear(rig(inputs[:])), atol=1e-5)


def test_a_deep_camera_is_stored_in_16_bits_with_fresh_noise_in_each_frame(dataset):
    recording = dataset["deep"]
    rig = recording.rig()

    noise = torch.cat(
        [recording.captures(s)[:] - rig(recording.inputs(s)[:]) for s in ("train", "test")]
    )

    assert recording.captures("train").array().dtype == np.uint16
    assert 1e-3 < noise.std() < 1e-2
    # Five standard errors of a correlation over 2,304 samples.
    assert (noise.flatten(1).corrcoef() - torch.eye(8)).abs().max() < 0.11


def test_frames_are_read_in_any_order(dataset):
    captures = dataset["plain"].captures("train")

    assert torch.equal(captures[torch.tensor([3, 0, 3])], captures[:][[3, 0, 3]])
    assert torch.equal(captures[-1], captures[:][4])
    assert len(list(captures)) == 5


@pytest.mark.parametrize(
    "renderer", ["transport", "mitsuba", pytest.param("cycles", marks=pytest.mark.blender)]
)
def test_the_noise_estimate_predicts_the_difference_between_seeds(dataset, tmp_path, renderer):
    setups = {"plain": corner(exposure=dataset["plain"].rig().camera.exposure.item())}
    fields = {"train": 0, "validation": 0, "test": 1, "renderer": renderer, "samples_per_pixel": 16}
    first, second = (
        generate(setups, tmp_path / str(seed), changed(seed=seed, **fields))["plain"]
        for seed in (1, 2)
    )

    for name in ("interreflection", "ambient"):
        difference = getattr(first.truth(), name) - getattr(second.truth(), name)
        # One draw of an error that neighbouring pixels share is good to a factor of two.
        assert 0.5 < first.truth_noise()[name] / (difference.square().mean() / 2).sqrt() < 2
    assert first.renderer == renderer
    expected = dataset["plain"].truth().total.mean().item()
    assert first.truth().total.mean().item() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("label", "error"),
    [
        ("drawing", KeyboardInterrupt()),
        ("deep: capturing", KeyboardInterrupt()),
        ("plain: capturing", OSError(errno.ENOSPC, "long\nstory")),
    ],
)
def test_an_interrupted_job_resumes_to_the_same_files(dataset, tmp_path, label, error):
    def fail(doing, done, total):
        if doing.startswith(label):
            raise error

    with pytest.raises(type(error)):
        generate(SETUPS, tmp_path, OPTIONS, fail)
    with pytest.raises(ProcamError, match="unfinished"):
        Dataset.open(tmp_path)
    assert not list(tmp_path.rglob(".*"))
    labels = []

    generate(SETUPS, tmp_path, OPTIONS, lambda doing, *_: labels.append(doing))

    assert contents(tmp_path) == contents(dataset.folder)
    assert ("plain: capturing" in labels) == (label != "deep: capturing")


@pytest.mark.parametrize("lost", ["inputs.h5", "setups/deep.h5"])
def test_a_lost_file_is_made_again(dataset, copy, lost):
    (copy / lost).unlink()

    generate(SETUPS, copy, OPTIONS)

    assert contents(copy) == contents(dataset.folder)


def test_lost_inputs_stay_those_that_were_captured_after_a_stopped_run(copy, photos):
    def stop(*_):
        raise KeyboardInterrupt

    (copy / "inputs.h5").unlink()
    with pytest.raises(KeyboardInterrupt):
        generate(SETUPS, copy, OPTIONS, stop)

    with pytest.raises(ProcamError, match="holds other images"):
        generate(SETUPS, copy, changed(images=photos))


@pytest.mark.parametrize(
    ("setups", "options", "cause"),
    [
        (SETUPS, changed(train=6), "train = 5, not 6"),
        (SETUPS, changed(seed=1), "seed = 0, not 1"),
        (SETUPS | {"plain": corner(albedo=0.5)}, OPTIONS, r"plain\.h5: was made from another"),
        ({"plain": corner()}, OPTIONS, "holds 2 setups, and this command lacks deep"),
    ],
)
def test_a_changed_job_is_refused(dataset, copy, setups, options, cause):
    with pytest.raises(ProcamError, match=cause):
        generate(setups, copy, options)

    assert contents(copy) == contents(dataset.folder)


def test_a_job_is_known_by_the_contents_of_its_files(photos, picture, tmp_path):
    texture, out = tmp_path / "wall.png", tmp_path / "out"
    picture(10).save(texture)
    setups = {"a": corner(albedo=texture)}
    generate(setups, out, changed(images=photos))
    options = changed(images=photos.rename(tmp_path / "renamed"))

    generate(setups, out, options)

    picture(11).save(texture)
    with pytest.raises(ProcamError, match="another setup or assets"):
        generate(setups, out, options)
    picture(10).save(texture)
    for seed in range(6):
        picture(20 + seed).save(options.images / f"{seed}.png")
    with pytest.raises(ProcamError, match="other images"):
        generate(setups, out, options)


def test_an_unlit_setup_leaves_nothing_behind(tmp_path):
    with pytest.raises(ProcamError, match=r"^dark: .*lights nothing"):
        generate({"dark": UNLIT}, tmp_path / "new" / "out", OPTIONS)

    assert not list(tmp_path.iterdir())


def test_a_later_setup_that_failed_can_be_mended(dataset, tmp_path):
    with pytest.raises(ProcamError, match=r"^deep: "):
        generate(SETUPS | {"deep": corner(24, look_at_m=(0, 0, 9))}, tmp_path, OPTIONS)

    generate(SETUPS, tmp_path, OPTIONS)

    assert contents(tmp_path) == contents(dataset.folder)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("thesis.tex", "mine", r"holds other data \(thesis.tex\)"),
        ("manifest.json", '{"name": "my app"}', "not written by procam"),
        ("manifest.json", "[", "damaged"),
        ("manifest.json", '{"format": "procam", "format_version": 2}', "upgrade procam"),
    ],
)
def test_a_folder_of_other_data_is_left_alone(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)

    with pytest.raises(ProcamError, match=cause):
        generate(SETUPS, tmp_path, OPTIONS)

    assert list(contents(tmp_path).values()) == [text.encode()]


@pytest.mark.parametrize("names", [["../a"], ["Wall", "wall"], []])
def test_names_that_would_not_give_one_file_each_are_refused(tmp_path, names):
    with pytest.raises(ProcamError):
        generate(dict.fromkeys(names, corner()), tmp_path, OPTIONS)
