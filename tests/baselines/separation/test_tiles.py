"""The basis, the tiles, and the imaging module."""

import pytest
import torch
from scipy.fft import idctn

from procam import Rig, Setup
from procam.baselines.separation.basis import (
    basis_patterns,
    dct_basis,
    duan_tile,
    signed_images,
)
from procam.baselines.separation.tiles import LearnedTiles, repeated
from procam.baselines.training import seeded_weights
from procam.simulator.patterns import checkers
from procam.simulator.tracing.settings import TraceSettings


def drawn(seed, *arguments):
    with seeded_weights(seed):
        return LearnedTiles(*arguments).requires_grad_(False)


@pytest.mark.parametrize(("continuity", "step"), [("periodic", 2), ("none", 1)])
def test_the_functions_are_those_of_the_dct(continuity, step):
    for index, function in enumerate(dct_basis(continuity)):
        spectrum = torch.zeros(20, 20)
        spectrum[step * (index // 4), step * (index % 4)] = 1
        wave = torch.from_numpy(idctn(spectrum.numpy()))

        # The two differ in scale, which the corner pixel shows.
        assert torch.allclose(function / function[0, 0], wave / wave[0, 0], atol=1e-5)


@pytest.mark.parametrize(
    ("continuity", "free", "rmse"),
    [("periodic", 16, 0.20), ("matched", 9, 0.29), ("none", 16, 0.21)],
)
def test_each_basis_fits_a_checker_as_well_as_it_can(continuity, free, rmse):
    tiles = drawn(0, 1, continuity)
    span = (tiles.projection @ tiles.functions.flatten(1)).double().T
    boards = checkers((20, 20), 10, [(shift, shift) for shift in range(10)])[:, 0]
    boards = boards.flatten(1).double().T

    misses = span @ torch.linalg.pinv(span, rtol=1e-5) @ boards - boards

    assert torch.linalg.matrix_rank(span, rtol=1e-5) == free
    assert misses.square().mean(dim=0).sqrt().min() == pytest.approx(rmse, abs=0.005)


@pytest.mark.parametrize("seed", range(5))
def test_tiles_meet_their_neighbours_unless_told_not_to(seed):
    def jump(continuity):
        panel = repeated(drawn(seed, 3, continuity, "he")(), (40, 40))
        return max(panel.diff(dim=axis).select(axis, 19).abs().max() for axis in (1, 2))

    assert jump("periodic") < 1e-5
    assert jump("matched") < 1e-5
    assert jump("none") > 0.1


def test_the_penalty_sums_the_squares_of_what_leaves_the_range():
    tiles = drawn(0, 3)
    tiles.free.zero_()
    tiles.free[:, 0] = torch.tensor([1.1, 0.7, -0.2])

    assert tiles.range_penalty() == pytest.approx(400 * (0.1**2 + 0.2**2))
    assert tiles.overshoot().max() == pytest.approx(0.2)


def test_duans_tile_has_four_levels_in_square_cells():
    assert duan_tile(2)[0, 1].tolist() == [[1, 1, 0.25, 0.25]] * 2 + [[0.5, 0.5, 0.75, 0.75]] * 2


@pytest.fixture(scope="module")
def linear_rig():
    projector = {"width_px": 40, "height_px": 40, "fov_x_deg": 20, "response": "linear"}
    projector |= {"position_m": [0, 0, 2], "look_at_m": [0, 0, 0], "black_level": 0.02}
    camera = {"response": "linear", "bit_depth": "float", "blur_sigma_px": 0.7, "exposure": 2.0}
    corner = {"shape": "corner", "size_m": [1, 1], "material": {"albedo": {"pattern": "dots"}}}
    tables = {"rig": "coaxial", "projector": projector, "camera": camera, "objects": [corner]}
    setup = Setup.model_validate(tables | {"ambient": {"uniform": 0.02}})
    return Rig.trace(setup, settings=TraceSettings(quality=0.03))


@pytest.mark.parametrize("continuity", ["periodic", "matched"])
def test_a_captured_tile_is_the_weighted_sum_of_the_basis_captures(linear_rig, continuity):
    tiles = drawn(3, 2, continuity)
    captures = linear_rig.capture(basis_patterns(continuity).tile(2, 2))

    summed = captures[0] + tiles.light(signed_images(captures)[None])[0]
    captured = linear_rig.capture(repeated(tiles(), (40, 40))[:, None].expand(-1, 3, -1, -1))

    assert 0.01 < captures[0].mean() < captures.max() < 1
    assert (captured[0] - captured[1]).abs().max() > 0.05
    assert torch.allclose(summed, captured, atol=1e-5)
