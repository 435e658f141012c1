"""The methods that project their own patterns, and the oracle, through the harness."""

import shutil

import h5py
import pytest
import torch

from procam.baselines.compensation.colour_matrix import ColourMatrix
from procam.baselines.compensation.oracle import Oracle
from procam.baselines.compensation.tps import Tps
from procam.baselines.training import Training
from procam.benchmark.protocols.compensation import CompensationTask
from procam.benchmark.protocols.costs import Usage
from procam.benchmark.session import Request, run_benchmark
from procam.benchmark.table import format_table
from procam.colour import linear_to_srgb, srgb_to_linear
from procam.datasets.generate import generate
from procam.datasets.options import GenerateOptions
from procam.metrics import score

CPU = torch.device("cpu")
TINT = torch.tensor([1, 0.5, 0.25]).view(3, 1, 1)
METHODS = ("uncompensated", "colour-matrix", "tps", "oracle", "nayar-2")


@pytest.fixture(scope="module")
def harsh(facing_a_wall, tmp_path_factory):
    """A rig that is wrong in every way but blur, and whose camera saturates under white."""
    projector = {
        "response": {"gamma": (1.8, 2.2, 2.6)},
        "colour_mixing": [[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0.05, 0.2, 0.75]],
        "black_level": 0.01,
        "vignetting": 0.3,
    }
    camera = {"response": {"gamma": 1.6}, "exposure_percentile": 30, "up": (0, -1, 0)}
    setup = facing_a_wall((0.8, 0.6, 0.4), projector, camera, ambient={"uniform": (0.01,) * 3})
    options = GenerateOptions(train=0, test=2)
    return generate({"harsh": setup}, tmp_path_factory.mktemp("harsh"), options, device="cpu")


@pytest.fixture(scope="module")
def rows(harsh, tmp_path_factory):
    found = run_benchmark(harsh.folder, tmp_path_factory.mktemp("rows"), Request(METHODS))
    return {(row.method, row.protocol): row for row in found}


@pytest.mark.parametrize(("build", "codes"), [(ColourMatrix, 2), (Tps, 10)])
def test_the_input_behind_a_capture_is_recovered(harsh, build, codes):
    task, method = CompensationTask(harsh["harsh"], CPU), build()
    method.fit(task.data(Training()))
    inputs = 0.3 + 0.5 * torch.rand(4, 3, 20, 36, generator=torch.Generator().manual_seed(0))

    found = method.compensate(harsh["harsh"].rig()(inputs))

    # The matrix is this rig's exact model, up to 8 bits. The spline has five levels to go by,
    # some saturated, and smooths them. A constant guess is 37 codes off.
    assert (found - inputs)[..., 1:-1, 1:-1].square().mean().sqrt() < codes / 255


def test_the_camera_curve_is_found_from_the_captures(harsh):
    method = ColourMatrix()

    method.fit(CompensationTask(harsh["harsh"], CPU).data(Training()))

    assert method.model.camera.gamma.tolist() == pytest.approx([1.6] * 3)


def test_the_oracle_reaches_the_gamut_of_a_tinted_wall_and_lights_nothing_else(walls):
    task, oracle = CompensationTask(walls["tinted"], CPU), Oracle()
    task.reveal(oracle)
    desired = task.desired(torch.arange(3))

    seen = walls["tinted"].rig()(task.compensate(oracle, desired))

    reachable = linear_to_srgb(torch.minimum(srgb_to_linear(desired), TINT))
    assert score(seen, reachable).psnr > 45  # about a code


def test_clipping_is_counted_only_where_the_picture_is(walls):
    task, usage = CompensationTask(walls["tinted"], CPU), Usage()
    rectangle = task.rectangle

    class HalfWhite:
        def compensate(self, desired):
            inputs = torch.zeros(len(desired), 3, 20, 36)
            top, left = rectangle.top - 10, rectangle.left - 18
            inputs[..., top : top + 19, left : left + 34] = 0.5
            inputs[:, 2, top : top + 19, left : left + 17] = 1.2
            return inputs

    task.closed_loop(HalfWhite(), walls["tinted"].rig(), usage=usage)

    assert usage.per_frame()["clipped_share"] == 0.5


def test_patterns_are_captured_with_fresh_noise_and_counted(walls):
    task, usage = CompensationTask(walls["tinted"], CPU), Usage()
    data, gray = task.data(Training(), usage), torch.full((2, 3, 20, 36), 0.5)

    captures = torch.cat([data.capture(gray), data.capture(gray[:1])])

    assert usage.captures == 3
    assert len(captures.flatten(1).unique(dim=0)) == 3
    assert not captures[..., ~data.mask].any()


def test_each_beats_uncompensated_and_none_the_oracle(rows):
    psnr = {name: rows[name, "closed-loop"].psnr for name in METHODS[:4]}

    assert psnr["uncompensated"] + 3 < min(psnr["colour-matrix"], psnr["tps"])
    assert max(psnr, key=psnr.get) == "oracle"


def test_the_oracle_runs_in_the_closed_loop_only_and_is_marked(rows):
    table = format_table([*rows.values()])

    assert [key for key, row in rows.items() if row.sees_truth] == [("oracle", "closed-loop")]
    assert "oracle†" in table
    assert "† oracle is given the true rig" in table


def test_costs_are_reported_where_they_apply(rows):
    shown = {name: rows.get((name, "closed-loop")) or rows[name, "direct"] for name in METHODS}
    gray_codes, pixels = 2 * (6 + 5) + 2, 36 * 20

    assert [row.captures for row in shown.values()] == [
        0,
        gray_codes + 36,
        gray_codes + 125,
        None,
        2,
    ]
    assert shown["tps"].parameters == pixels * (2 + 3 * 125 + 3 * 129)
    assert shown["uncompensated"].parameters is shown["oracle"].parameters is None
    assert shown["uncompensated"].flops == 8 * 3 * pixels
    assert shown["nayar-2"].clipped_share is None
    assert all(row.frame_s and row.flops for row in shown.values())


def test_without_a_rig_only_the_rows_that_need_one_fail(harsh, tmp_path):
    shutil.copytree(harsh.folder, tmp_path / "data")
    with h5py.File(tmp_path / "data" / "setups" / "harsh.h5", "r+") as file:
        del file["transport"]

    found = run_benchmark(tmp_path / "data", tmp_path / "out", Request(METHODS[::-1]))

    *failed, surrogate, closed_loop = found
    assert (surrogate.method, surrogate.status) == ("uncompensated", "ok")
    assert len(failed) == 7
    assert all("has no rig" in row.error for row in [*failed, closed_loop])


def test_inputs_of_another_size_than_the_panel_are_compensated_too(facing_a_wall, tmp_path):
    setup = facing_a_wall((0.8, 0.5, 0.4), {"width_px": 32, "height_px": 24})
    options = GenerateOptions(train=0, test=2, input_px=(32, 32))
    dataset = generate({"wall": setup}, tmp_path / "data", options, device="cpu")

    rows = run_benchmark(dataset.folder, tmp_path / "out", Request(METHODS[:2] + METHODS[3:4]))

    rectangle = CompensationTask(dataset["wall"], CPU).rectangle
    plain, matrix, oracle = (row.psnr for row in rows if row.protocol == "closed-loop")
    assert dataset["wall"].inputs("test").shape == (2, 32, 32, 3)
    assert rectangle.width == rectangle.height
    assert plain < matrix < oracle
    assert rows[2].psnr > rows[0].psnr + 5
