"""`procam generate pretrain`, and `procam verify` of a dataset."""

import json
import re
import shutil
import struct
import zlib

import h5py
import numpy as np
import pytest
import torch
import trimesh
from PIL import Image
from typer.testing import CliRunner

from procam.cli import app
from procam.datasets import costs, recapture
from procam.datasets.content import Content
from procam.datasets.pretraining import Sampled
from procam.datasets.reader import Dataset
from procam.jobs.pretrain import pretrain
from procam.simulator.sampler import Ranges, sample_setup
from procam.simulator.scene.build import build_scene

FLAT = "[scene]\nsurfaces = { flat = 1 }\nfinishes = { matte = 1 }\nbump = 0\n"
SMALL = "pretrain --ranges flat.toml --size 32 --train 6 --quality 0.05"


def run(command, arguments):
    return CliRunner().invoke(app, [command, *arguments.split()])


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    (folder / "flat.toml").write_text(FLAT)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for flags in ("--out frames", "--out operators --operators-only"):
            result = run("generate", f"{SMALL} --count 3 --seed 5 {flags}")
            assert result.exit_code == 0, result.output
    return folder


@pytest.fixture
def here(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "é here"))
    return tmp_path / "é here"


def test_it_is_the_set_that_pretrain_samples_whatever_the_seed(made):
    sampled = Sampled(3, Ranges.load(made / "flat.toml").sized(32), train=6)
    dataset, options = Dataset.open(made / "frames"), sampled.options()

    assert {name: each.setup for name, each in dataset.items()} == sampled.setups(5)
    # With seed 0 and a test frame, no suite's test image is trained on.
    planned = Content.plan(options.counts, 0, None).sources["train"]
    with h5py.File(made / "frames/inputs.h5") as file:
        assert list(file["sources/train"].asstr()) == [source.name for source in planned]


def test_a_dry_run_foretells_the_papers_set_and_writes_nothing(here, monkeypatch):
    monkeypatch.setattr(costs.Estimate, "free_disk_bytes", 10**11)
    monkeypatch.setattr(costs, "free_memory_bytes", lambda: 10**10)
    gigabytes = []
    for flags in ("", "--operators-only"):
        result = run("generate", f"pretrain --out new --dry-run {flags}")
        assert result.exit_code == 0, result.output
        assert re.search(r"100 setups .*with 500 train", result.stdout)
        assert ("would be refused" in result.stdout) == (not flags)
        gigabytes.append(float(re.search(r"disk: +about ([\d.]+) GB", result.stdout)[1]))

    assert 1 < gigabytes[0] / (100 * 500 * 1920 * 1080 * 3e-9) < 1.3
    assert gigabytes[1] < gigabytes[0] / 10
    assert not (here / "new").exists()


def test_the_estimate_is_near_what_was_written_and_counts_what_is_left(here):
    told = run("generate", f"{SMALL} --count 3 --seed 5 --out new --dry-run").stdout
    left = run("generate", f"{SMALL} --count 4 --seed 5 --out frames --dry-run").stdout

    written = sum(map(len, contents(here / "frames").values()))
    assert 0.5 < float(re.search(r"about ([\d.]+) MB", told)[1]) * 1e6 / written < 2
    assert "to make: 1 of them" in left


def test_shards_extend_a_set_by_a_larger_count(here):
    before = contents(here / "frames/setups")

    first = run("generate", f"{SMALL} --count 5 --seed 5 --out frames --shard 1/2")
    assert "other shards have 1 left" in first.stdout
    assert "sample-0003.h5: missing: not made yet" in run("verify", "frames").stdout
    run("generate", f"{SMALL} --count 5 --seed 5 --out frames --shard 2/2")

    assert "all 6 files are intact" in run("verify", "frames").stdout
    assert before.items() < contents(here / "frames/setups").items()


def test_operators_give_back_the_frames_and_so_the_same_weights(made, tmp_path, monkeypatch):
    frames, operators = (Dataset.open(made / name) for name in ("frames", "operators"))
    recapturer = recapture.Recapturer(list(operators.values()), 1, torch.device("cpu"))
    for name, recording in operators.items():
        again = recapturer.captures(recording, "train")
        assert not recording.has_captures
        assert recording.path.stat().st_size < 0.7 * frames[name].path.stat().st_size
        assert torch.equal(recording.truth().total, frames[name].truth().total)
        assert recording.truth_noise() == frames[name].truth_noise()
        assert np.array_equal([*map(again.read, range(6))], frames[name].captures("train").array())

    stored, remade = (
        pretrain(each.folder, tmp_path / each.folder.name, steps=2, device="cpu").tensors
        for each in (frames, operators)
    )

    assert all(torch.equal(stored[key], remade[key]) for key in stored)


def test_operators_that_do_not_all_fit_in_memory_take_turns(made, tmp_path, monkeypatch):
    plain, captured = recapture.Recapturer.__init__, []
    monkeypatch.setattr(recapture, "HELD_BYTES", 0)
    monkeypatch.setattr(recapture.Recapturer, "__init__", lambda r, s, _, d: plain(r, s, 1, d))
    monkeypatch.setattr("procam.baselines.compensation.pretraining.BATCHES_AHEAD", 1)
    monkeypatch.setattr("procam.baselines.compensation.pretraining.VALIDATION_BATCHES", 1)
    load = recapture.Rig.load
    monkeypatch.setattr(
        recapture.Rig, "load", lambda path, device: captured.append(path.stem) or load(path)
    )

    pretrain(made / "operators", tmp_path, steps=6, device="cpu")

    assert captured[:3] == ["sample-0000", "sample-0001", "sample-0002"]
    assert len(captured) < 12  # Of the 7 batches' and the validation's 128 captures.


def assets(folder):
    """A sideways phone photo of one red, and a box in millimetres far from the origin."""
    (folder / "walls/old").mkdir(parents=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20), (200, 40, 40)).save(folder / "walls/old/rougé 1.JPG", exif=exif)
    (folder / "walls/.DS_Store").write_bytes(b"\0")
    (folder / "things").mkdir()
    box = trimesh.creation.box((300, 400, 100)).apply_translation((2000, -500, 900))
    box.export(folder / "things/Box.STL", "stl")


def test_the_users_textures_and_meshes_are_projected_on(here):
    assets(here)

    result = run("generate", f"{SMALL} --count 2 --textures walls --meshes things --out new")

    assert result.exit_code == 0, result.output
    recordings = Dataset.open("new").values()
    assert [each.setup.objects[0].shape for each in recordings] == ["mesh", "rectangle"]
    for recording in recordings:
        geometry = recording.geometry()
        is_red = np.abs(geometry.albedo[geometry.lit] - (0.578, 0.021, 0.021)).max(axis=1) < 0.02
        assert is_red.mean() > 0.4


@pytest.mark.parametrize("seed", range(4))
def test_a_mesh_stands_on_the_floor_before_the_wall(tmp_path, seed):
    assets(tmp_path)
    setup = sample_setup(Ranges(scene={"meshes": [tmp_path / "things/Box.STL"]}), seed, 0)

    mesh, _, wall = (part.triangles.vertices_m for part in build_scene(setup))

    assert mesh[:, 1].min() == pytest.approx(0, abs=0.002)
    assert mesh[:, 2].min() > wall[:, 2].max()
    assert 0.4 < np.ptp(mesh[:, 1]) < 2.3


def test_a_changed_material_file_is_a_changed_job(here):
    (here / "things").mkdir()
    (here / "things/card.obj").write_text(
        "mtllib card.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n"
    )
    (here / "things/card.mtl").write_text("newmtl a\nKd 0.2 0.7 0.2\n")
    job = f"{SMALL} --count 1 --meshes things --out new"
    assert run("generate", job).exit_code == 0
    assert Dataset.open("new")["sample-0000"].setup.objects[0].material.albedo is None

    (here / "things/card.mtl").write_text("newmtl a\nKd 0.7 0.2 0.2\n")

    assert "was made from another setup or assets" in run("generate", job).stderr


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    size = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + size + chunk(b"IDAT")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--count 2 --seed 5 --out frames", "holds 3 setups, and this command lacks sample-0002"),
        ("--count 4 --seed 6 --out frames", "by another seed or ranges"),
        ("--count 4 --seed 5 --out frames --size 48", "was made from another setup"),
        ("--count 3 --seed 5 --out operators", "operators_only = True, not False"),
        ("--count 9 --out new --size 1024 --train 1000000", "TB of disk"),
        ("--out new --textures vast", "vast.png: a texture over 81,000,000 pixels"),
        ("--out new --images vast", "vast.png: has over"),
        ("--out new --meshes vast", "30,000,000 triangles, over the limit"),
        ("--out new --meshes frames", "holds no meshes"),
        ("--out new --textures absent", "give --textures"),
        ("--out new --test 0", "benchmark's test images"),
        ("--out new --operators-only --layers", "leave out layers"),
        ("--out new --size 100000", "--size: projector.width_px"),
        ("--out new --workers 0", "--workers: 0"),
        ("--out new --workers 2 --scheduler tcp://127.0.0.1:1", "leave it out with --scheduler"),
        ("--out new corner", "generate it alone"),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(here, arguments, cause):
    (here / "vast").mkdir()
    (here / "vast/vast.png").write_bytes(png_header(30_000, 30_000))
    (here / "vast/vast.ply").write_text("ply\nformat ascii 1.0\nelement face 30000000\n")
    before = contents(here)

    result = run("generate", f"{SMALL} --count 2 {arguments}")

    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert cause in result.stderr
    assert contents(here) == before
    assert not (here / "new").exists()


def test_a_job_that_cannot_fit_in_memory_is_refused(here, monkeypatch):
    monkeypatch.setattr(costs, "free_memory_bytes", lambda: 5e8)

    result = run("generate", "pretrain --count 1 --train 1 --out new")

    assert "of memory, and 500.0 MB is free" in result.stderr


def test_verify_names_each_missing_truncated_and_altered_file(here):
    setups = here / "frames/setups"
    shutil.copy(setups / "sample-0000.h5", setups / "stray.h5")
    (setups / "sample-0000.h5").unlink()
    (setups / "sample-0001.h5").write_bytes((setups / "sample-0001.h5").read_bytes()[:-1])
    with h5py.File(here / "frames/inputs.h5", "r+") as file:
        file["32x32/train"][3, 0, 0, 0] ^= 1

    result = run("verify", "frames")

    faults = re.findall(r"(?m)([\w-]+)\.h5: (\w+)", result.stdout)
    assert result.exit_code == 1
    assert dict(faults) == {
        "inputs": "altered",
        "sample-0000": "missing",
        "sample-0001": "truncated",
        "stray": "not",
    }
    for name in dict(faults):
        next(here.glob(f"frames/**/{name}.h5"), here / "none").unlink(missing_ok=True)
    run("generate", f"{SMALL} --count 3 --seed 5 --out frames")
    assert run("verify", "frames").exit_code == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "upgrade procam"),
        ({"format": "npm"}, "not written by procam"),
        ({"setups": {"../../a": {}}}, "damaged"),
    ],
)
def test_verify_refuses_a_manifest_that_is_newer_or_not_ours(here, change, cause):
    path = here / "frames/manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))

    result = run("verify", "frames")

    assert result.exit_code == 1
    assert cause in result.stderr


def test_an_imported_dataset_is_verified_but_not_generated_into(here):
    run("export", "compennet frames --out folders")
    assert run("import", "compennet folders --out real").exit_code == 0
    assert "all 4 files are intact" in run("verify", "real").stdout
    path = next((here / "real/setups").glob("*.h5"))

    path.write_bytes(path.read_bytes()[:100])

    assert f"{path.name}: truncated: 100 of" in run("verify", "real").stdout
    assert "holds imported captures" in run("generate", f"{SMALL} --count 1 --out real").stderr
