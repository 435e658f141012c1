import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from procam.baselines.separation.protocol import Calibration
from procam.baselines.separation.subpa_asa import SubpaAsa
from procam.errors import ProcamError
from procam.simulator.optics import blur
from procam.simulator.patterns import checkers


def positions(shape):
    return torch.stack(torch.meshgrid(*map(torch.arange, shape), indexing="ij")[::-1], -1).float()


def separated(photo, pattern, magnification=1):
    method = SubpaAsa()
    xy = positions(photo.shape[2:]) / magnification
    method.calibrate(Calibration(projector_xy=lambda: xy, on_white=lambda: pattern))
    return method.separate(photo)


def smooth_layers(shape, magnification=1):
    x, y = (positions(shape) / magnification).unbind(-1)
    tint = torch.tensor([1.0, 0.7, 0.4]).view(1, 3, 1, 1)
    return tint * (0.5 + 0.2 * torch.sin(x / 9)), tint.flip(1) * (0.3 + 0.1 * torch.cos(y / 7))


@given(st.integers(12, 50), st.integers(12, 50), st.sampled_from([1, 3]))
def test_smooth_layers_come_back_from_one_photo(height, width, magnification):
    shape = height * magnification, width * magnification
    pattern = checkers(shape, 2 * magnification)
    direct, global_ = smooth_layers(shape, magnification)

    found = separated(pattern * direct + global_ / 2, pattern, magnification)

    # Sixteen cosines fit a slope only nearly, and the frame's edge cuts the outer windows.
    for layer, true in zip(found, (direct, global_), strict=True):
        assert (layer - true).square().mean().sqrt() < 0.006


def test_it_is_the_ridge_solution_in_each_window():
    generator = torch.Generator().manual_seed(0)
    photo, pattern = torch.rand(2, 1, 1, 24, 24, generator=generator, dtype=torch.float64)
    angle = torch.pi * (torch.arange(16.0).double() + 0.5) / 16
    waves = torch.cos(angle[:, None] * torch.arange(4))
    basis, hann = torch.kron(waves, waves), torch.outer(angle.sin(), angle.sin()).flatten() ** 2
    ridge = torch.tensor([1e-7, *[1e-4] * 15] * 2, dtype=torch.float64)
    expected = torch.zeros(2, 24, 24, dtype=torch.float64)
    for top, left in (0, 0), (0, 8), (8, 0), (8, 8):
        window = ..., slice(top, top + 16), slice(left, left + 16)
        design = torch.cat([pattern[window].reshape(-1, 1) * basis, basis / 2], dim=1)
        root = (hann / hann.sum()).sqrt()[:, None]
        rows = torch.cat([root * design, ridge.sqrt().diag()])
        values = torch.cat([root * photo[window].reshape(-1, 1), torch.zeros(32, 1)])
        weights = torch.linalg.lstsq(rows, values).solution.view(2, 16)
        expected[window] += (weights @ basis.T * hann).view(2, 16, 16)

    found = torch.cat(separated(photo, pattern))[:, 0]

    shared = ..., slice(8, 16), slice(8, 16)
    assert torch.allclose(found[shared], expected[shared].clamp(min=0), atol=1e-6)


def test_blur_costs_direct_light_unless_the_white_plane_shows_it():
    sharp = checkers((48, 48), 2)
    blurred = blur(sharp, torch.tensor(0.7))
    photo = 0.5 * blurred + 0.3 / 2

    assert separated(photo, blurred).direct.median() == pytest.approx(0.5, abs=0.01)
    assert separated(photo, sharp).direct.median() < 0.25


def test_the_ridge_spares_the_means_under_a_faint_pattern():
    faint = 0.45 + 0.1 * checkers((32, 32), 2)

    assert separated(0.8 * faint, faint).direct.median() == pytest.approx(0.8, abs=0.003)


def test_texture_finer_than_the_checker_is_lost():
    pattern = checkers((48, 48), 2)
    direct = 0.4 + 0.2 * checkers((1, 48), 1)

    found = separated(pattern * direct, pattern).direct[..., 8:-8, 8:-8]

    assert (found - 0.5).abs().max() < 0.02


def test_light_where_the_projector_does_not_reach_is_global():
    found = separated(torch.full((1, 3, 20, 20), 0.1), torch.zeros(1, 3, 20, 20))

    assert found.direct.max() == 0
    assert found.global_.median() == pytest.approx(0.2, abs=0.002)


def test_it_says_what_it_must_know():
    with pytest.raises(ProcamError, match="coaxial"):
        SubpaAsa().calibrate(Calibration())
    with pytest.raises(ProcamError, match="calibrate"):
        SubpaAsa().separate(torch.zeros(1, 3, 16, 16))
