import pytest

from procam.simulator.setup import Setup
from procam.simulator.tracing.settings import TraceSettings
from procam.simulator.tracing.trace import trace


@pytest.fixture(scope="session")
def make_setup():
    """Ideal 16×16 devices, both 1 m in front of the origin unless told otherwise."""

    def make(*objects, projector=None, camera=None, **tables):
        device = {
            "width_px": 16,
            "height_px": 16,
            "fov_x_deg": 30.0,
            "position_m": (0, 0, 1),
            "look_at_m": (0, 0, 0),
        }
        devices = {"projector": device | (projector or {}), "camera": device | (camera or {})}
        return Setup.model_validate({"objects": objects, **devices, **tables})

    return make


@pytest.fixture(scope="session")
def traced():
    def run(setup, seed=0, **settings):
        return trace(setup, TraceSettings(**{"quality": 0.25} | settings), seed)

    return run


@pytest.fixture(scope="session")
def cluttered(make_setup):
    """Every kind of light at once, with sizes that no pyramid level divides."""
    return make_setup(
        {
            "shape": "corner",
            "size_m": (1, 1),
            "material": {"albedo": (0.8, 0.6, 0.4), "gloss": 0.2},
        },
        {
            "shape": "sphere",
            "radius_m": 0.08,
            "position_m": (0.05, 0, 0.3),
            "material": {"subsurface": "skin1", "translucency": 0.7},
        },
        projector={"width_px": 37, "height_px": 29, "position_m": (0.2, 0.1, 1)},
        camera={"width_px": 75, "height_px": 57},
        ambient={"uniform": 0.1},
    )
