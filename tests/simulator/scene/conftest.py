import pytest

from procam.simulator.scene.build import build_scene
from procam.simulator.setup import Setup

DEVICE = {
    "width_px": 8,
    "height_px": 8,
    "fov_x_deg": 30,
    "position_m": [0, 0, 2],
    "look_at_m": [0, 0, 0],
}


@pytest.fixture(scope="session")
def build():
    """The parts of some objects, each given as the table that a user would type."""

    def parts(*objects):
        tables = {"projector": DEVICE, "camera": DEVICE, "objects": objects}
        return build_scene(Setup.model_validate(tables))

    return parts
