import cv2
import mitsuba as mi
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from procam.simulator.lens import Lens
from procam.simulator.mitsuba.runtime import activate
from procam.simulator.tracing.optics import Optics


@given(st.integers(0, 999), st.floats(-0.2, 0.2))
def test_opencv_projects_a_ray_back_to_where_it_left_its_pixel(seed, k1):
    activate()
    distortion = (k1, 0.02, 0.001, -0.002)
    lens = Lens(96, 64, (120.0, 110.0), (50.0, 30.0), distortion, np.zeros(3), np.eye(3), 0.0, 1.0)
    optics = Optics(lens, np.zeros(3))
    in_pixel = np.random.default_rng(seed).random((2, 96 * 64), np.float32)

    _, direction = optics.ray(*optics.pixels(), [*map(mi.Float, in_pixel)], [mi.Float(0.5)] * 2)

    matrix, still = np.array([[120.0, 0, 50], [0, 110, 30], [0, 0, 1]]), np.zeros(3)
    points = np.array(direction.numpy().T, float, order="C")
    found_px = cv2.projectPoints(points, still, still, matrix, np.array(distortion))[0][:, 0]
    expected_px = np.mgrid[:64, :96][::-1].reshape(2, -1) + in_pixel
    # Rays are interpolated between a pixel's corners, which is right to k1 / focal_px.
    np.testing.assert_allclose(found_px.T, expected_px, atol=0.2 / 110, rtol=0)
