from pathlib import Path

import pytest
from hypothesis import settings

from procam import Setup
from procam.datasets.generate import generate
from procam.datasets.options import GenerateOptions

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Real photos, meshes and published values, which live beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder


@pytest.fixture(scope="session")
def facing_a_wall():
    """Builds a setup whose projection lands mid-frame, one camera pixel to each of its own."""

    def build(albedo=(0.8, 0.8, 0.8), projector=None, camera=None, **tables):
        pose = {"position_m": (0, 0, 1), "look_at_m": (0, 0, 0)}
        return Setup(
            projector={"width_px": 36, "height_px": 20, "throw_ratio": 2}
            | pose
            | (projector or {}),
            camera={"width_px": 72, "height_px": 40, "throw_ratio": 1} | pose | (camera or {}),
            objects=[{"shape": "rectangle", "size_m": (2, 2), "material": {"albedo": albedo}}],
            **tables,
        )

    return build


@pytest.fixture(scope="session")
def walls(facing_a_wall, tmp_path_factory):
    """A dataset of one gray wall seen by several cameras, and of a tinted wall."""
    setups = {
        "8-bit": facing_a_wall(),
        "12-bit": facing_a_wall(camera={"bit_depth": 12}),
        "linear-16-bit": facing_a_wall(camera={"bit_depth": 16, "response": "linear"}),
        "float": facing_a_wall(camera={"bit_depth": "float"}),
        "tinted": facing_a_wall((0.8, 0.4, 0.2), camera={"full_well_e": 5000}),
    }
    options = GenerateOptions(train=6, validation=2, test=3)
    return generate(setups, tmp_path_factory.mktemp("walls"), options, device="cpu")
