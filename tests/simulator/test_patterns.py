import cv2
import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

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


def test_real_captures_of_opencvs_gray_codes_decode_to_a_flat_board(shared_data):
    files = sorted((shared_data / "captures" / "graycode").glob("*.jpg"))
    frames = np.stack([np.asarray(Image.open(file))[::8, ::8] for file in files])

    decoded = patterns.decode_gray_codes(torch.tensor(frames)[:, None] / 255, (768, 1024), 0.15)

    rows, columns = np.nonzero(decoded.isfinite().all(dim=-1).numpy())
    seen = np.stack([columns, rows], axis=1).astype(np.float32)
    _, fits = cv2.findHomography(seen, decoded[rows, columns].numpy(), cv2.RANSAC, 3.0)
    # The rest is the wall behind the board. A wrong bit order leaves no plane at all.
    assert fits.sum() > 2000
    assert fits.mean() > 0.5
