import itertools

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from procam import ProcamError
from procam.baselines.compensation.field_of_view import (
    Rectangle,
    displayable_rectangle,
    projection_mask,
)
from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.compensation.uncompensated import Uncompensated


def polygon(corners, size):
    hull = cv2.convexHull(np.array(corners, np.int32))
    return torch.from_numpy(cv2.fillConvexPoly(np.zeros(size, np.uint8), hull, 1) > 0)


def test_the_mask_is_the_projection_without_its_holes_or_stray_reflections():
    lit = polygon([(20, 10), (70, 14), (66, 52), (16, 46)], (60, 96))
    black = torch.full((1, 3, 60, 96), 0.2)
    white = black + 0.6 * lit
    white[..., 25:35, 35:45] = 0.2  # A black patch of the surface.
    white[..., 2:8, 85:92] = 0.9  # A glint beside the projection.
    white[..., :, :10] = 0.19  # Noise, which must not wrap around to bright.

    mask = projection_mask(white, black)

    # The blur rounds the corners and may move the outline by a pixel.
    assert (mask ^ lit).sum() < 0.04 * lit.sum()
    assert mask[25:35, 35:45].all()


def test_dark_stripes_do_not_cut_the_mask_down_to_one_stripe():
    white = torch.zeros(1, 3, 40, 90)
    for left in 10, 30, 50, 70:
        white[..., 5:35, left : left + 10] = 0.9

    assert projection_mask(white, torch.zeros_like(white))[7:33, 12:78].all()


def test_a_projector_that_changes_nothing_is_an_error():
    frame = torch.full((1, 3, 16, 16), 0.5)

    with pytest.raises(ProcamError, match="white and black are alike"):
        projection_mask(frame, frame)


def test_a_projection_may_fill_the_frame():
    assert projection_mask(torch.ones(1, 3, 16, 16), torch.zeros(1, 3, 16, 16)).all()


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 14)), min_size=3, max_size=6))
def test_no_larger_square_fits_than_the_one_found(corners):
    mask = polygon(corners, (15, 20))

    found = displayable_rectangle(mask, (64, 64))

    side = found.width + 1
    assert found.crop(mask).sum() == found.width**2
    assert not any(
        Rectangle(left, top, side, side).crop(mask).sum() == side**2
        for left, top in itertools.product(range(20), range(15))
    )


def test_the_rectangle_has_the_contents_shape_and_is_centred():
    mask = torch.zeros(60, 80, dtype=torch.bool)
    mask[10:50, 20:52] = True

    assert displayable_rectangle(mask, (1080, 1920)) == Rectangle(20, 21, 32, 18)


def test_uncompensated_undoes_a_projection_that_is_only_shifted():
    content = torch.rand(2, 3, 12, 20, generator=torch.Generator().manual_seed(0))
    captures = Rectangle(left=7, top=3, width=20, height=12).frame(content, (24, 32))
    method = Uncompensated()

    method.fit(CompensationData([], [], captures[:1], captures[0, 0] > 0, (12, 20)))

    torch.testing.assert_close(method.compensate(captures), content)
