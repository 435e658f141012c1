"""Devices as users type them."""

import pytest
from pydantic import ValidationError

from procam.simulator.setup.devices import Camera

CAMERA = {"width_px": 8, "height_px": 8, "fov_x_deg": 30}
POSE = {"position_m": (0, 0, 3), "look_at_m": (0, 0, 0)}


@pytest.mark.parametrize(
    ("key", "wrong", "right", "fix"),
    [("aperture_radius_m", 2, 0.002, "give metres"), ("exposure_percentile", 0.99, 99, "write 99")],
)
def test_a_value_in_the_wrong_unit_is_refused(key, wrong, right, fix):
    assert getattr(Camera(**CAMERA, **POSE, **{key: right}), key) == right
    with pytest.raises(ValidationError, match=fix):
        Camera(**CAMERA, **POSE, **{key: wrong})
