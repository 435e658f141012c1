"""The real rig here is a few lines of numpy, and its files are written and read with other code."""

import json
import os
import shutil
import unicodedata
import warnings
from types import SimpleNamespace

import cv2
import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from procam import ProcamError
from procam.benchmark.protocols.compensation import CompensationTask
from procam.benchmark.session import Request, run_benchmark
from procam.cli import app
from procam.datasets.generate import generate
from procam.datasets.import_plan import ImportOptions
from procam.datasets.loader import PairDataset
from procam.datasets.manifest import Manifest
from procam.datasets.options import SPLITS, GenerateOptions
from procam.datasets.reader import Dataset
from procam.datasets.stream import PairStream
from procam.jobs.exporting import export_compennet
from procam.jobs.importing import import_compennet
from procam.jobs.prepare import prepare

pytestmark = pytest.mark.filterwarnings("ignore:.*export of simulated frames")
CPU = torch.device("cpu")
CLOUD, STRIPES = "light1/pos1/cloud_np", "light2/pos1/stripes_np"
TINTS = {CLOUD: (1.0, 0.75, 0.55), STRIPES: (0.6, 0.9, 0.8)}


def picture(seed, size=(32, 16)):
    grid = np.random.default_rng(seed).integers(256, size=(4, 4, 3), dtype=np.uint8)
    return cv2.resize(grid, size)


def flat(colour):
    return np.full((16, 32, 3), colour, np.uint8)


def seen(image, tint=TINTS[CLOUD], white=255):
    frame = np.full((32, 64, 3), 6.0)
    frame[8:24, 16:48] += 0.95 * cv2.resize(image, (32, 16)) * tint
    return (frame * white / 255).round().astype(np.uint8 if white == 255 else np.uint16)


def save(path, frame):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), frame[..., ::-1])[1])


def stored(recording, name):
    with h5py.File(recording.path) as file:
        return file[name][()]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Two setups as CompenNet++ ships them, with 24 training and 5 test images."""
    root = tmp_path_factory.mktemp("published")
    levels = np.linspace(0, 255, 5).round()
    shown = {f"train/img_{n + 1:04}": picture(n) for n in range(24)}
    shown |= {f"test/img_{n + 1:04}": picture(100 + n) for n in range(5)}
    shown |= {f"ref/img_{n + 1:04}": flat(levels[[n % 5, n // 5 % 5, n // 25]]) for n in range(125)}
    for name, image in (shown | {"ref/img_gray": flat(77), "sl/img_0001": flat(9)}).items():
        save(root / f"{name}.png", image)
    for setup, tint in TINTS.items():
        for name, image in (shown | {"ref/img_0126": flat(77)}).items():
            save(root / setup / f"cam/raw/{name}.png", seen(image, tint))
        save(root / setup / "cam/warpSL/train/img_0001.png", flat(1))
    return root


@pytest.fixture
def root(published, tmp_path):
    return shutil.copytree(published, tmp_path / "my data", copy_function=shutil.copyfile)


@pytest.fixture
def plain(tmp_path):
    """Makes a user's own folders."""

    def make(count=12, suffix="png", white=255, levels=("black", "gray", "white")):
        shown = {f"shot {n}": picture(n) for n in range(count)}
        for name, image in shown.items():
            save(tmp_path / f"rig/inputs/{name}.png", image)
        codes = {"black": 0, "gray": 128, "white": 255}
        for name, image in (shown | {level: flat(codes[level]) for level in levels}).items():
            save(tmp_path / f"rig/captures/{name}.{suffix}", seen(image, white=white))
        return tmp_path / "rig"

    return make


def imported(root, out, **options):
    return import_compennet(root, out, ImportOptions(**{"test": 0} | options))


def test_the_published_layout_becomes_a_real_dataset(published, tmp_path):
    with warnings.catch_warnings(action="error"):
        import_compennet(published, tmp_path / "out")

    dataset = Dataset.open(tmp_path / "out")
    recording = dataset["light2-pos1-stripes_np"]
    assert list(dataset) == ["light1-pos1-cloud_np", "light2-pos1-stripes_np"]
    assert (dataset.origin, recording.origin, recording.gray_code) == ("real", "real", 77)
    assert (recording.input_size, recording.camera_size) == ((16, 32), (32, 64))
    assert not any([recording.has_rig, recording.has_truth, recording.is_linear])
    for split, seeds in zip(SPLITS, (range(22), (22, 23), range(100, 105)), strict=True):
        images = [picture(seed) for seed in seeds]
        assert np.array_equal(stored(recording, f"{split}/input"), images)
        captures = [seen(image, TINTS[STRIPES]) for image in images]
        assert np.array_equal(stored(recording, f"{split}/capture"), captures)
    for level, code in ("black", 0), ("gray", 77), ("white", 255):
        wanted = seen(flat(code), TINTS[STRIPES])
        assert np.array_equal(stored(recording, f"reference/{level}"), wanted)
    codes, captures = recording.flat_colours()
    assert codes[7].tolist() == [128, 64, 0]
    assert np.array_equal(captures.array(7), seen(flat(codes[7]), TINTS[STRIPES]))
    assert len(PairDataset(dataset, "test")) == 10
    for ask in recording.rig, recording.truth, recording.geometry, lambda: recording.setup:
        with pytest.raises(ProcamError, match="holds real captures"):
            ask()
    with pytest.raises(ProcamError, match="no true geometry"):
        PairDataset(dataset, warp=True)
    with pytest.raises(ProcamError, match="has no operator"):
        PairStream(dataset)


def test_the_command_takes_compenhrs_layout_and_its_sizes(root, tmp_path):
    (root / "lavender").mkdir()
    (root / CLOUD).rename(root / "lavender/1")
    choices = ["--setup", "lavender/1", "--size", "48x48", "--validation", "0"]

    result = CliRunner().invoke(
        app, ["import", "compennet", str(root), "--out", str(tmp_path / "out"), *choices]
    )

    assert "lavender-1: 24 train, 0 validation, 5 test pairs; inputs 48x48" in result.stdout
    inputs = stored(Dataset.open(tmp_path / "out")["lavender-1"], "test/input")
    assert np.abs(inputs[1].astype(int) - cv2.resize(picture(101), (48, 48))).max() <= 1


def test_setups_may_have_inputs_of_their_own(root, tmp_path):
    for number, size in enumerate([(32, 16), (20, 20)]):
        home = root / f"own/{number}"
        shutil.copytree(root / CLOUD / "cam/raw/ref", home / "cam/raw/ref")
        for name, seed in ("train/a", 50), ("train/b", 51), ("test/a", 52):
            save(home / f"{name}.png", picture(seed, size))
            save(home / f"cam/raw/{name}.png", seen(picture(seed, size)))

    dataset = import_compennet(root, tmp_path / "out")
    homes = export_compennet(dataset.folder, tmp_path / "export", setups=list(dataset)[:2])

    with h5py.File(dataset.folder / "inputs.h5") as file:
        assert set(file) == {"32x16", "32x16-2", "20x20"}
    assert np.array_equal(stored(dataset["own-0"], "train/input"), [picture(50), picture(51)])
    assert np.array_equal(stored(dataset["own-1"], "test/input"), [picture(52, (20, 20))])
    assert {home.parent for home in homes.values()} == {tmp_path / "export"}
    with pytest.warns(UserWarning, match="its `ref` holds 3 files of 126"):
        export_compennet(dataset.folder, tmp_path / "all")
    again = import_compennet(tmp_path / "all", tmp_path / "again")
    assert again.manifest.inputs.recipe == dataset.manifest.inputs.recipe
    recipes = [{n: s.recipe for n, s in d.manifest.setups.items()} for d in (again, dataset)]
    assert list(recipes[0].items()) == list(recipes[1].items())


def lag(folder, numbers):
    for number in numbers[::-1]:
        shutil.copy(*(folder / f"img_{n:04}.png" for n in (number - 1, number)))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda r, raw: (raw / "train/img_0007.png").unlink(),
            r"img_0007.png: has no capture.*stripes",
        ),
        (lambda r, raw: (raw / "test/img_0005.png").unlink(), "test/img_0005.png: has no capture"),
        (lambda r, raw: shutil.rmtree(raw / "test"), "img_0001.png: has no capture.*4 more"),
        (lambda r, raw: (r / "train/img_0003.png").unlink(), "img_0003.png: has no input"),
        (lambda r, raw: (raw / "ref/img_0126.png").unlink(), "ref: has no image named img_0126"),
        (lambda r, raw: (raw / "ref/img_0050.png").unlink(), "ref: has no image named img_0050"),
        (lambda r, raw: raw.rename(raw.with_name("warp")), "cam/raw: no such folder"),
        (lambda r, raw: shutil.rmtree(r / "train"), "put them in `train` above the setup"),
        (lambda r, raw: (raw / "train/img_0002.png").write_text("?"), "img_0002.png: cannot be"),
        (lambda r, raw: save(raw / "test/img_0002.png", flat(9)), "img_0002.png: is 32x16, and"),
        (lambda r, raw: save(r / "test/img_0002.png", flat(9)[:5]), "give --size"),
        (lambda r, raw: save(raw / "ref/img_0126.png", seen(flat(0))), "do not rise"),
        (lambda r, raw: lag(raw / "train", range(2, 25)), "0002.png: looks like.* img_0001.png"),
        (lambda r, raw: lag(raw / "test", range(3, 6)), "test/img_0003.png: looks like"),
        (lambda r, raw: (raw.parents[1] / "procam.json").write_text("{}"), "not written by procam"),
    ],
)
def test_a_faulty_layout_is_named_and_leaves_no_trace(damage, message, root, tmp_path):
    damage(root, root / STRIPES / "cam/raw")

    with pytest.raises(ProcamError, match=message):
        import_compennet(root, tmp_path / "out", setups=[STRIPES])
    assert not (tmp_path / "out").exists()


def test_three_shifted_frames_among_many_are_refused_unless_vouched_for(plain, tmp_path):
    rig = plain(60)
    for number in 42, 41, 40:
        shutil.copy(*(rig / f"captures/shot {n}.png" for n in (number - 1, number)))

    with pytest.raises(ProcamError, match=r"shot 40\.png: looks like a capture of shot 39"):
        imported(rig, tmp_path / "out")
    assert import_compennet(rig, tmp_path / "out", ImportOptions(test=0), trust_names=True)


@pytest.mark.parametrize("turns", [0, 1, 2])
def test_a_long_shift_is_found_however_the_camera_is_turned(plain, tmp_path, turns):
    def capture(shift):
        for n in range(40):
            frame = np.rot90(seen(picture((n + shift) % 40))[:, ::-1], turns)
            save(rig / f"captures/shot {n}.png", frame)

    rig = plain(40, levels=())
    capture(shift=0)
    with warnings.catch_warnings(action="error"):
        imported(rig, tmp_path / "right", estimate_references=True)
    capture(shift=7)

    with pytest.raises(ProcamError, match=r"shot 0\.png: looks like a capture of shot 7\.png"):
        imported(rig, tmp_path / "shifted", estimate_references=True)


def test_a_failed_setup_spares_the_rest_and_the_same_command_finishes(root, tmp_path):
    out, broken, labels = tmp_path / "out", root / CLOUD / "cam/raw/test/img_0004.png", []
    whole = broken.read_bytes()
    broken.write_bytes(whole[:-40])
    with pytest.raises(ProcamError, match=r"img_0004\.png: cannot be read"):
        import_compennet(root, out)
    with pytest.raises(ProcamError, match=r"cloud_np\.h5: is missing.*procam import"):
        Dataset.open(out)
    broken.write_bytes(whole)
    (out / f"setups/.{'0' * 32}.procam-partial").touch()
    moved = root.rename(tmp_path / "moved")

    resumed = import_compennet(moved, out, progress=lambda label, *_: labels.append(label))

    assert {label.partition(":")[0] for label in labels if ":" in label} == {"light1-pos1-cloud_np"}
    assert len(list((out / "setups").iterdir())) == 2
    at_once = import_compennet(moved, tmp_path / "at once").manifest
    assert [s.recipe for s in resumed.manifest.setups.values()] == [
        s.recipe for s in at_once.setups.values()
    ]


def test_an_import_grows_but_never_mixes(root, walls, tmp_path):
    out = tmp_path / "out"
    import_compennet(root, out, setups=[CLOUD])

    assert len(import_compennet(root, out, setups=[STRIPES])) == 2
    before = (out / "manifest.json").read_bytes()
    with pytest.raises(ProcamError, match="validation = None, not 1"):
        import_compennet(root, out, ImportOptions(validation=1))
    save(root / CLOUD / "cam/raw/test/img_0001.png", seen(picture(100), (1, 1, 1)))
    with pytest.raises(ProcamError, match=r"cloud_np\.h5: was made from other files"):
        import_compennet(root, out)
    save(root / "test/img_0001.png", picture(0))
    with pytest.raises(ProcamError, match="holds other inputs"):
        import_compennet(root, out)
    assert (out / "manifest.json").read_bytes() == before
    with pytest.raises(ProcamError, match="holds a generated dataset"):
        import_compennet(root, walls.folder)
    with pytest.raises(ProcamError, match="holds other data"):
        import_compennet(root, root)
    with pytest.warns(UserWarning, match="test/img_0001.png: is the training image img_0001"):
        import_compennet(root, tmp_path / "leaky", trust_names=True, setups=[CLOUD])


def test_a_long_manifest_is_not_rewritten_for_every_setup(root, tmp_path, monkeypatch):
    for number in range(3):
        shutil.copytree(root / CLOUD, root / f"copy{number}")
    written, write = [], Manifest.write
    monkeypatch.setattr(Manifest, "write", lambda *given: written.append(write(*given)))
    monkeypatch.setattr("procam.datasets.manifest.WRITING_SHARE", 1e-9)

    import_compennet(root, tmp_path / "out", workers=1)

    # The plan, the inputs, the first setup, and the end.
    assert (len(written), len(Dataset.open(tmp_path / "out"))) == (4, 5)


def test_an_import_that_cannot_fit_is_refused(root, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1_000_000))

    with pytest.raises(ProcamError, match="make room"):
        import_compennet(root, tmp_path / "out")
    assert len(import_compennet(root, tmp_path / "out", ImportOptions(shrink=2))) == 2


def test_plain_folders_are_split_from_their_end_and_keep_copies_together(plain, tmp_path):
    rig = plain(30)
    mirrored = picture(2)[:, ::-1]
    save(rig / "inputs/shot 29.png", mirrored)
    save(rig / "captures/shot 29.png", seen(mirrored))

    with pytest.warns(UserWarning, match="its last 6 pairs are the test"):
        recording = import_compennet(rig, tmp_path / "out")["rig"]

    with h5py.File(tmp_path / "out/inputs.h5") as file:
        names = {s: [int(n[5:-4]) for n in file[f"32x16/sources/{s}"]] for s in SPLITS}
    assert names["test"] == [2, 25, 26, 27, 28, 29]
    assert names["validation"] == [23, 24]
    assert len(names["train"]) == 22
    assert np.array_equal(stored(recording, "test/capture")[0], seen(picture(2)))


def test_folders_as_people_name_them_give_the_same_frames(plain, tmp_path):
    rig = plain()
    clean = imported(rig, tmp_path / "clean")["rig"]
    captures = (rig / "captures").rename(rig / "Captures")
    (captures / "gray.png").rename(captures / "Grey.PNG")
    (rig / "inputs/shot 11.png").rename(rig / "inputs/shot 11 été.png")
    name = unicodedata.normalize("NFD", "SHOT 11 été.TIF")
    Image.open(captures / "shot 11.png").convert("RGBA").save(captures / name)
    (captures / "shot 11.png").unlink()
    for stray in ".DS_Store", "._shot 1.png", "Thumbs.db", "notes.txt":
        (captures / stray).touch()
    loose = shutil.copytree(captures, tmp_path / "photos/rig")

    odd = imported(captures, tmp_path / "odd")["rig"]
    apart = import_compennet(loose, tmp_path / "b", ImportOptions(test=0), inputs=rig / "inputs")

    for name in "train/capture", "validation/capture", "validation/input", "reference/gray":
        assert np.array_equal(stored(odd, name), stored(clean, name))
        assert np.array_equal(stored(apart["rig"], name), stored(clean, name))


def test_a_prepared_rig_brings_a_test_split_of_its_own(tmp_path):
    inputs = prepare((32, 16), tmp_path / "rig", pairs=11, test=3)
    for path in inputs.rglob("*.png"):
        frame = seen(np.asarray(Image.open(path)))
        save(tmp_path / "rig/captures" / path.relative_to(inputs), frame)

    with warnings.catch_warnings(action="error"):
        recording = import_compennet(tmp_path / "rig", tmp_path / "out")["rig"]

    assert [len(recording.captures(split)) for split in SPLITS] == [10, 1, 3]
    assert recording.outlines().shape == (4, 3, 32, 64)
    assert recording.gray_code == 128
    with pytest.raises(ProcamError, match="has test pairs of its own"):
        imported(tmp_path / "rig", tmp_path / "other")


@pytest.mark.parametrize("suffix", ["png", "tif", "ppm"])
def test_16_bit_captures_keep_their_bits(plain, tmp_path, suffix):
    recording = imported(plain(3, suffix, 65535), tmp_path / "out", linear=True)["rig"]

    assert recording.is_linear
    assert np.array_equal(stored(recording, "train/capture")[1], seen(picture(1), white=65535))


def test_12_bits_in_16_bit_files_must_be_declared(plain, tmp_path):
    rig = plain(3, white=4095)
    with pytest.raises(ProcamError, match=r"white reaches only 39\d\d of 65535.*--bits"):
        imported(rig, tmp_path / "out")
    with pytest.raises(ProcamError, match="raise --bits from 10"):
        imported(rig, tmp_path / "out", bits=10)

    captures = imported(rig, tmp_path / "out", bits=12)["rig"].captures("train").array(1)

    # Half of a 12-bit step.
    assert np.abs(captures.astype(int) - seen(picture(1), white=65535)).max() <= 9


def test_missing_references_are_made_up_only_on_request(plain, tmp_path):
    rig = plain(10, levels=["black"])
    with pytest.raises(ProcamError, match=r"no image named gray.*--estimate-references"):
        imported(rig, tmp_path / "out")

    recording = imported(rig, tmp_path / "out", estimate_references=True)["rig"]

    captures = np.stack([seen(picture(seed)) for seed in range(10)])
    assert recording.estimated_references == ["gray", "white"]
    assert np.array_equal(stored(recording, "reference/black"), seen(flat(0)))
    assert np.array_equal(stored(recording, "reference/gray"), captures.mean(0).round())
    assert np.array_equal(stored(recording, "reference/white"), captures.max(0))
    assert CompensationTask(recording, CPU).mask[8:24, 16:48].float().mean() > 0.97


@pytest.fixture(scope="module")
def exported(walls, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    export_compennet(walls.folder, folder, device=CPU)
    return folder


def as_research_code_reads(folder):
    """Every file, by its place among the sorted names, with OpenCV's defaults."""
    return np.stack([cv2.imread(str(path))[..., ::-1] for path in sorted(folder.iterdir())])


@pytest.mark.parametrize("name", ["8-bit", "12-bit", "float"])
def test_an_export_reads_as_the_research_code_expects(walls, exported, name):
    def read(folder):
        return as_research_code_reads(exported / folder).astype(int)

    wall, references = walls["8-bit"], read(f"{name}/cam/raw/ref")

    assert np.array_equal(read("train"), stored(wall, "train/input"))
    assert np.abs(read(f"{name}/cam/raw/test") - stored(wall, "test/capture")).max() <= 1
    assert (len(references), len(read("ref")), len(read("init"))) == (126, 126, 1)
    for place, level in (0, "black"), (124, "white"), (125, "gray"):
        assert np.abs(references[place] - stored(wall, f"reference/{level}")).max() <= 1
    # The wall is gray, so it keeps each flat input's hue, and gray for gray.
    brightest = references[:125, 20, 36].argmax(1) == read("ref")[:125, 0, 0].argmax(1)
    assert brightest.all()
    desired = read(f"{name}/cam/desire/test")
    assert desired.shape == (3, 40, 72, 3)
    assert not desired[:, :10].any()
    assert desired[:, 12:28, 22:50].mean() == pytest.approx(read("test").mean(), rel=0.1)
    for folder in "train", "test", "ref":
        raw = read(f"{name}/cam/raw/{folder}")[:, 10:30, 18:54]
        assert np.abs(read(f"{name}/cam/warpSL/{folder}") - raw).max() <= 2


def test_export_then_import_gives_identical_frames(walls, exported, tmp_path):
    with pytest.warns(UserWarning, match="export of simulated frames"):
        back = import_compennet(exported, tmp_path / "back")

    assert list(back) == list(walls)
    names = [f"{split}/{field}" for split in SPLITS for field in ("input", "capture")]
    for setup, recording in back.items():
        assert recording.is_linear == walls[setup].is_linear
        for name in *names, "reference/black", "reference/gray", "reference/white":
            ours, theirs = stored(walls[setup], name), stored(recording, name)
            assert ours.dtype == theirs.dtype
            assert np.array_equal(ours, theirs)


def test_export_then_import_gives_identical_scores(facing_a_wall, tmp_path):
    # Two colours that fill the frame, so that the mask must come from the outline patterns.
    texture = np.full((8, 8, 3), 250, np.uint8)
    texture[:, 4:] = 175
    save(tmp_path / "halves.png", texture)
    setups = {
        "test": facing_a_wall(camera={"bit_depth": "float", "full_well_e": 5000}),
        "..": facing_a_wall(tmp_path / "halves.png", camera={"throw_ratio": 2.2}),
    }
    options = GenerateOptions(train=12, validation=0, test=2)
    ours = generate(setups, tmp_path / "ours", options, device=CPU)
    export_compennet(ours.folder, tmp_path / "export", warped=False, device=CPU)
    back = import_compennet(tmp_path / "export", tmp_path / "back")

    def scores(dataset):
        request = Request(["uncompensated", "compenhr"], steps=2, device="cpu")
        rows = run_benchmark(dataset.folder, dataset.folder.with_suffix(".run"), request)
        rows = [row for row in rows if row.protocol == "surrogate" and row.status == "ok"]
        return {(r.setup, r.method): (r.psnr, r.rmse, r.ssim, r.delta_e) for r in rows}

    task = CompensationTask(ours[".."], CPU)
    assert task.mask_captures == 4
    assert torch.equal(CompensationTask(back[".."], CPU).mask, task.mask)
    assert len(before := scores(ours)) == 4
    assert scores(back) == before


def test_a_stopped_export_is_not_imported_and_resumes(walls, exported, tmp_path):
    def stop(label, done, total):
        if label.startswith("8-bit") and done == total:
            raise KeyboardInterrupt

    job = {"setups": ["8-bit", "tinted"], "device": CPU, "warped": False}
    with pytest.raises(KeyboardInterrupt):
        export_compennet(walls.folder, tmp_path / "out", progress=stop, **job)
    with pytest.raises(ProcamError, match="tinted/cam/raw: no such folder"):
        import_compennet(tmp_path / "out", tmp_path / "back")
    with pytest.raises(ProcamError, match="holds a job with other data"):
        export_compennet(walls.folder, tmp_path / "out")
    (tmp_path / f"out/train/.{'0' * 32}.procam-partial").touch()

    export_compennet(walls.folder, tmp_path / "out", **job)

    for folder in "train", "tinted/cam/raw/ref", "tinted/cam/raw/test":
        frames = (as_research_code_reads(top / folder) for top in (tmp_path / "out", exported))
        assert np.array_equal(*frames)


def test_a_newer_export_and_a_wrong_root_are_refused(walls, exported, tmp_path):
    home = shutil.copytree(exported / "8-bit", tmp_path / "newer/8-bit")
    note = json.loads((home / "procam.json").read_text())
    (home / "procam.json").write_text(json.dumps(note | {"format_version": 99}))
    (tmp_path / "empty").mkdir()
    os.symlink(tmp_path / "empty", tmp_path / "empty/loop")  # noqa: PTH211

    for root, message in {
        home: "upgrade procam",
        walls.folder: "is a procam dataset already",
        tmp_path / "empty": "holds no setup",
        home / "procam.json": "unpack it first",
    }.items():
        with pytest.raises(ProcamError, match=message):
            import_compennet(root, tmp_path / "out")
