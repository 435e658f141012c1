"""The scenes of the separation suites."""

from itertools import combinations
from typing import get_args

import numpy as np
import pytest

from procam import Setup
from procam.simulator.sampler.close_ups import Theme, draw_close_up
from procam.simulator.sampler.dice import Dice
from procam.simulator.scene.build import build_scene


@pytest.mark.parametrize("theme", get_args(Theme))
def test_a_close_up_fits_its_theme_and_its_media_do_not_overlap(theme):
    tables = draw_close_up(theme, Dice("test", theme))
    tables["projector"] |= {"width_px": 8, "height_px": 8, "throw_ratio": 3.6}

    parts = build_scene(Setup.model_validate(tables | {"rig": "coaxial"}))

    media = [part.triangles.vertices_m for part in parts if part.material.subsurface]
    assert (len(media) >= 3) == (theme == "translucent")
    assert parts[0].material.metal == (theme == "shiny")
    for one, other in combinations(media, 2):
        assert np.any((one.max(0) < other.min(0)) | (other.max(0) < one.min(0)))
