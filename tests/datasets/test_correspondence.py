import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from procam.datasets.correspondence import camera_positions
from procam.errors import ProcamError

SHAPE = (24, 32)
HOMOGRAPHY = np.array([[1.1, 0.1, 8], [-0.05, 1.2, 7], [0.002, -0.001, 1]])


def pixels(shape):
    return np.indices(shape)[::-1].transpose(1, 2, 0).astype(float)


def plane(zoom=1.0):
    """What a camera decodes on a plane, and where it truly sees each projector pixel."""
    to_camera = np.diag([zoom, zoom, 1]) @ HOMOGRAPHY
    camera = pixels((round(48 * zoom), round(56 * zoom)))
    decoded = cv2.perspectiveTransform(camera, np.linalg.inv(to_camera))
    decoded[((decoded < -0.5) | (decoded > np.array(SHAPE[::-1]) - 0.5)).any(axis=-1)] = np.nan
    return decoded, cv2.perspectiveTransform(pixels(SHAPE), to_camera)


def invert(decoded, strength=None, mask=None):
    ones = np.ones(decoded.shape[:2])
    strength, mask = ones if strength is None else strength, ones > 0 if mask is None else mask
    return camera_positions(decoded, strength, mask, SHAPE)


@given(st.floats(0.4, 3))
def test_a_plane_is_inverted_whether_the_camera_is_coarser_or_finer(zoom):
    decoded, truth = plane(zoom)

    # The ridge on the slopes costs a little at the frame's corners.
    assert np.abs(invert(decoded) - truth).max() < 0.15 * max(1, zoom)


def test_a_hole_is_bridged_and_misread_pixels_are_dropped():
    decoded, truth = plane()
    decoded[15:25, 20:30] = np.nan
    generator = np.random.default_rng(0)
    misread = generator.random(decoded.shape[:2]) < 0.02
    decoded[misread] = generator.uniform(0, 23, (misread.sum(), 2))

    # Averaging them in would put some pixels 10 px off.
    assert np.percentile(np.abs(invert(decoded) - truth), 99) < 0.5


def test_a_weaker_mirror_image_is_ignored():
    decoded, truth = plane()
    both = np.hstack([decoded, decoded[:, ::-1]])
    strength = np.hstack([np.ones(decoded.shape[:2]), np.full(decoded.shape[:2], 0.7)])

    assert np.abs(invert(both, strength) - truth)[2:-2, 2:-2].max() < 0.15


def test_no_position_leaves_the_mask():
    decoded, _ = plane()
    mask = np.ones(decoded.shape[:2], bool)
    mask[:, 30:], decoded[:, 30:] = False, np.nan

    assert invert(decoded, mask=mask)[..., 0].max() == 29


def test_unreadable_codes_are_a_named_failure():
    with pytest.raises(ProcamError, match="could be read at only 0 camera pixels"):
        invert(np.full((8, 8, 2), np.nan))
