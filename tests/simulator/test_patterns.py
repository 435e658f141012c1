import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch.nn import functional

from procam.errors import ProcamError
from procam.simulator import patterns


def test_nayars_shifts_light_each_pixel_in_12_or_13_of_25_frames():
    shifts = [(dx, dy) for dx in range(0, 15, 3) for dy in range(0, 15, 3)]

    boards = patterns.checkers((20, 36), 8, shifts)

    assert boards.shape == (25, 3, 20, 36)
    assert boards.sum(dim=0).unique().tolist() == [12, 13]
    assert boards[5, 0, 0, :7].tolist() == [0, 0, 0, 0, 0, 1, 1]


def test_sinusoids_advance_by_equal_phases():
    waves = patterns.sinusoids((24, 2), period_px=12, phases=3, along="y")

    assert torch.allclose(waves[1], waves[0].roll(-4, dims=1), atol=1e-6)
    assert waves[0, 0, [0, 3, 6, 9], 0].tolist() == [0.5, 1, 0.5, 0]


@given(st.integers(1, 40), st.integers(1, 40))
def test_gray_codes_decode_to_their_own_pixels(height, width):
    decoded = patterns.decode_gray_codes(patterns.gray_codes((height, width)), (height, width))

    assert np.array_equal(decoded, np.stack(np.meshgrid(range(width), range(height)), axis=-1))


def linear_camera(frames, offset_px, width_px):
    """Camera pixels that each average ``width_px`` projector columns, in tenths of a column."""
    fine = frames.repeat_interleave(10, dim=3)[..., round(10 * offset_px) :]
    return functional.avg_pool2d(fine, (1, round(10 * width_px)))


@pytest.mark.parametrize(("width_px", "tolerance_px"), [(1, 1e-4), (2.3, 0.3)])
def test_a_pixel_between_columns_gets_a_fraction_whatever_the_global_light(width_px, tolerance_px):
    frames = patterns.gray_codes((2, 64))
    seen = linear_camera(0.1 + 0.5 * frames, 0.3, width_px)
    # Light from a far column follows the coarsest stripes, and not the fine ones.
    seen[:2] += 0.2 * frames[:2, :, :, -1:] * (seen[:2] - 0.35).abs().gt(0.249)

    decoded = patterns.decode_gray_codes(seen, (2, 64))[0, :, 0]

    # Exact across two columns. Across more, whole pixels alone would be up to 1 px off.
    centres = 0.3 + width_px * (torch.arange(len(decoded)) + 0.5) - 0.5
    away_from_middle = (centres - 31.5).abs() > 3
    assert (decoded - centres)[away_from_middle].abs().max() < tolerance_px


def test_a_shadow_that_other_surfaces_light_is_not_decoded():
    frames = patterns.gray_codes((64, 64))
    bounced = functional.avg_pool2d(frames, 16)

    assert patterns.decode_gray_codes(bounced, (64, 64)).isnan().all()


def test_a_stack_of_the_wrong_length_is_refused():
    with pytest.raises(ProcamError, match=r"a 16×8 projector need the shape \(16, C, H, W\)"):
        patterns.decode_gray_codes(patterns.gray_codes((8, 16))[:-2], (8, 16))


def test_real_captures_of_opencvs_gray_codes_fit_one_homography_on_the_board(shared_data):
    files = sorted((shared_data / "captures" / "graycode").glob("*.jpg"))
    frames = np.stack([np.asarray(Image.open(file)) for file in files])
    found, corners = cv2.findChessboardCorners(frames[-2], (9, 7))
    board = cv2.fillConvexPoly(np.zeros_like(frames[0]), cv2.convexHull(corners.astype(int)), 1)
    board = board[::4, ::4] > 0

    captures = torch.tensor(frames[:, None, ::4, ::4]) / 255
    decoded = patterns.decode_gray_codes(captures, (768, 1024)).numpy()

    rows, columns = np.nonzero(np.isfinite(decoded).all(axis=-1) & board)
    seen, lit = np.stack([columns, rows], axis=1).astype(np.float32), decoded[rows, columns]
    # Least squares over every decoded pixel: no outlier is set aside.
    homography, _ = cv2.findHomography(seen, lit)
    error_px = np.linalg.norm(cv2.perspectiveTransform(seen[None], homography)[0] - lit, axis=1)
    assert found
    assert len(rows) > 0.45 * board.sum()  # half of the squares are black
    # What is left includes both lenses' distortion.
    assert np.sqrt(np.mean(error_px**2)) < 1
