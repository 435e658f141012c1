"""Separation by scene: what a method may learn from, and what a separation dataset holds."""

import json
import statistics

import h5py
import numpy as np
import pytest
import tomli_w
import torch
from typer.testing import CliRunner

from procam import ProcamError
from procam.baselines.entry import SeparationMethod
from procam.baselines.separation.basis import basis_patterns
from procam.baselines.separation.nayar import COMPLEMENTARY_SHIFTS_PX, Nayar
from procam.benchmark.protocols.calibration import calibration_of
from procam.benchmark.protocols.scenes import SceneLibrary
from procam.benchmark.protocols.separation import capture_patterns, clean_light
from procam.benchmark.session import Request, run_benchmark
from procam.benchmark.table import format_table
from procam.cli import app
from procam.datasets.reader import Dataset
from procam.simulator.patterns import checkers

CPU = torch.device("cpu")
ALBEDOS = {"red": (0.8, 0.3, 0.2), "green": (0.2, 0.7, 0.3), "pale": (0.8,) * 3, "dark": (0.3,) * 3}
SUITE = {
    "suite": {"name": "corners", "version": 3, "steps": {"learned-1": 2}},
    "generate": {"task": "separation", "trace": {"quality": 0.25}},
    "splits": {"train": ["red"], "validation": ["green"], "test": ["pale", "dark"]},
    "groups": {"bright": ["red", "pale"], "dim": ["dark"]},
    "settings": [{"methods": ["learned-1"], "width": 2, "batch_size": 2, "patch_px": 40}],
    "shared": {
        "rig": "coaxial",
        "projector": {
            "width_px": 40,
            "height_px": 40,
            "throw_ratio": 2,
            "position_m": (0, 0, 2),
            "look_at_m": (0, 0, 0),
            "black_level": 0.02,
            "response": {"gamma": 2.2},
        },
        "camera": {"full_well_e": 8000, "exposure_percentile": 80},
        "ambient": {"uniform": (0.002,) * 3},
    },
    "setups": {
        name: {"objects": [{"shape": "corner", "size_m": (1, 2), "material": {"albedo": albedo}}]}
        for name, albedo in ALBEDOS.items()
    },
}


@pytest.fixture(scope="module")
def corners(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corners")
    (folder / "suite.toml").write_text(tomli_w.dumps(SUITE))
    arguments = ["generate", f"{folder}/suite.toml", "--out", f"{folder}/data", "--device", "cpu"]
    finished = CliRunner().invoke(app, arguments)
    assert finished.exit_code == 0, finished.output
    return Dataset.open(folder / "data")


def learner(name, on_fit):
    class Learner(Nayar):
        def fit(self, scenes):
            on_fit(scenes)

    def build():
        return Learner(COMPLEMENTARY_SHIFTS_PX)

    return SeparationMethod(name=name, build=build, citation="", departures=(), paper_steps=1)


def bench(dataset, out, *methods, progress=lambda *_: None, **choices):
    return run_benchmark(dataset.folder, out, Request(methods, device="cpu", **choices), progress)


def test_a_separator_is_fitted_once_and_never_meets_a_scored_scene(corners, tmp_path):
    fits = []

    rows = bench(corners, tmp_path, learner("spy", fits.append))

    [scenes] = fits
    assert [[scene.name for scene in split] for split in (scenes.train, scenes.validation)] == [
        ["red"],
        ["green"],
    ]
    assert {(row.setup, row.group, row.suite) for row in rows} == {
        ("pale", "bright", "corners v3"),
        ("dark", "dim", "corners v3"),
    }
    with pytest.raises(ProcamError, match="red: is for learning"):
        bench(corners, tmp_path, "nayar-2", setups=["red"])


def test_what_a_method_really_used_is_marked(corners, tmp_path):
    methods = (
        learner("captures", lambda scenes: scenes.train[0].light(basis_patterns())),
        learner("layers", lambda scenes: scenes.validation[0].targets()),
        learner("both", lambda scenes: (scenes.train[0].rig(), scenes.train[0].targets())),
    )

    rows = bench(corners, tmp_path / "truth", *methods, setups=["dark"])
    [as_in_the_paper, *_] = bench(corners, tmp_path / "nayar", methods[1], references=["nayar"])

    used = {row.method: row.trained_on for row in rows}
    assert used == {"captures": "", "layers": "true layers", "both": "rigs; true layers"}
    assert {"captures", "layers‡", "both‡§"} <= set(format_table(rows).split())
    assert as_in_the_paper.trained_on == "Nayar estimates"
    with pytest.raises(ProcamError, match="layers targets = nayar, not truth"):
        bench(corners, tmp_path / "nayar", methods[1])


def test_a_fit_that_fails_is_not_tried_for_every_scene(corners, tmp_path):
    fits = []

    rows = bench(corners, tmp_path, learner("bad", lambda scenes: fits.append(0) or 1 / 0))

    assert len(fits) == 1
    assert [row.error for row in rows] == ["ZeroDivisionError: division by zero"] * 4


def test_a_fit_that_fails_keeps_its_checkpoints(corners, tmp_path):
    found = []

    def fails_once(scenes):
        found.append(scenes.training.checkpoints.exists())
        scenes.training.checkpoints.mkdir(parents=True, exist_ok=True)
        assert len(found) > 1

    for _ in range(2):
        bench(corners, tmp_path, learner("flaky", fails_once), setups=["dark"])

    assert found == [False, True]
    assert not (tmp_path / "checkpoints").exists()


def test_a_trained_model_has_the_suites_budget_and_serves_a_later_run(corners, tmp_path):
    labels = []
    [first, _] = bench(corners, tmp_path, "learned-1", setups=["pale"])

    rows = bench(corners, tmp_path, "learned-1", progress=lambda label, *_: labels.append(label))

    assert [row.status for row in rows] == ["ok"] * 4
    assert not any("training" in label for label in labels)
    assert first.budget.startswith("reduced: 2 steps")
    assert "width 2" in first.budget
    assert first.parameters
    assert {(row.fit_s, row.trained_on, row.parameters) for row in rows} == {
        (first.fit_s, "true layers", first.parameters)
    }


def test_both_references_are_named_and_their_distance_is_reported(corners, tmp_path):
    rows = bench(corners, tmp_path, "nayar-25", "nayar-2", references=["nayar", "truth"])

    psnr = {row.key[1:5]: row.psnr for row in rows}
    gap = psnr["pale", "true-layers", "direct", "nayar"]
    # The same estimator with other noise: as far from the truth, and not equal to the reference.
    assert gap == pytest.approx(psnr["pale", "nayar-25", "direct", "truth"], abs=0.5)
    assert psnr["pale", "nayar-25", "direct", "nayar"] < 50
    truth, nayar, _ = format_table(rows).split("\n\n")
    assert "against the true layers" in truth
    assert "against the 25-image Nayar estimate" in nayar
    scenes = [psnr[name, "nayar-2", "direct", "truth"] for name in ("pale", "dark")]
    headings, fewest_captures = (line.split() for line in truth.splitlines()[1:3])
    assert headings[-2:] == ["bright", "dim"]
    assert fewest_captures[2:4] == ["nayar-2", f"{sum(scenes) / 2:.2f}"]
    assert fewest_captures[-4:] == ["2", *(f"{x:.2f}" for x in (statistics.stdev(scenes), *scenes))]


def test_a_method_without_the_data_it_needs_fails_by_name(corners, walls, tmp_path):
    on_scenes = bench(corners, tmp_path / "a", "compenhr", "nayar-2", setups=["dark"])
    on_frames = bench(walls, tmp_path / "b", "learned-1", "nayar-2", setups=["tinted"])

    assert "generate a dataset for compensation" in on_scenes[0].error
    assert "use a suite with [splits]" in on_frames[0].error
    assert on_scenes[-1].status == on_frames[-1].status == "ok"


def test_plain_h5py_finds_all_that_training_needs_and_no_frames(corners):
    splits = json.loads((corners.folder / "suite.json").read_text())["splits"]
    with h5py.File(corners.folder / "setups" / f"{splits['train'][0]}.h5") as file:
        assert not {"train", "validation", "test"} & set(file)
        basis, nayar = file["patterns/basis"], file["patterns/nayar-25"]
        linear, tile, codes = basis["linear"][:], basis["tile"][:], basis["input"][:]
        white = sum(file[f"truth/{layer}"][:] for layer in ("direct", "global", "ambient"))
        assert (nayar["capture"].shape, nayar["capture"].dtype) == ((25, 40, 40, 3), np.uint8)
        assert file["patterns/duan-5/linear"].shape == (1, 40, 40, 3)

    assert (linear.shape, linear.dtype) == ((17, 40, 40, 3), np.float32)
    assert linear[1].max() > 1
    assert linear[1] == pytest.approx(white, abs=1e-5)
    assert np.abs(codes - 255 * tile ** (1 / 2.2)).max() <= 0.501
    [scene] = SceneLibrary(corners, "truth", CPU).scenes(["red"])
    light = scene.light(basis_patterns()).permute(0, 2, 3, 1).numpy()
    assert light == pytest.approx((linear - linear[0]) / 0.98, abs=1e-5)


def test_training_light_is_a_test_capture_without_its_noise(corners):
    rig, method = corners["pale"].rig(), Nayar(COMPLEMENTARY_SHIFTS_PX)

    clean, real = clean_light(rig, method.patterns()), capture_patterns(rig, method)

    error = (real - clean)[clean < 0.8]
    # Shot noise is √(light / 8000 electrons), and averages out.
    assert 0.003 < error.std() < 0.012
    assert abs(error.mean()) < 0.001


def test_the_mapping_comes_from_the_lenses_of_a_coaxial_rig(facing_a_wall, corners):
    wide = calibration_of(facing_a_wall(), CPU)
    beside = calibration_of(facing_a_wall(camera={"position_m": (0.1, 0, 1)}), CPU)

    calibration_of(corners["red"].setup, CPU).require_aligned()

    assert wide.projector_xy()[10, 18].tolist() == pytest.approx([0, 0], abs=1e-4)
    with pytest.raises(ProcamError, match="one camera pixel per projector pixel"):
        wide.require_aligned()
    with pytest.raises(ProcamError, match="needs a coaxial rig"):
        beside.projector_xy()


@pytest.mark.parametrize("position_m", [(0.3, 0.4, 1), (1, 0, 0)])
def test_a_white_plane_shows_the_pattern_itself_from_any_pose(facing_a_wall, position_m):
    pose = {"position_m": position_m}
    setup = facing_a_wall(projector=pose | {"black_level": 0.1, "vignetting": 0.3}, camera=pose)

    seen = calibration_of(setup, CPU, checkers((8, 8), 4)).on_white()

    assert (seen[..., 10:30, 18:54] - checkers((20, 36), 4)).abs().max() < 1e-3
    assert not seen[..., :9, :].any()
