"""One sampled setup."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from procam.simulator.sampler.devices import draw_ambient, draw_camera, draw_projector
from procam.simulator.sampler.dice import Dice
from procam.simulator.sampler.ranges import Ranges, SceneRanges
from procam.simulator.sampler.subjects import draw_subject
from procam.simulator.setup import Setup
from procam.simulator.setup.devices import Projector


def sample_setup(ranges: Ranges, seed: int, index: int) -> Setup:
    """Setup number ``index`` of the series ``seed``. It does not depend on any other draw.

    The scene and each device have a stream of their own, so other camera ranges leave the scene
    and the projector as they were.
    """

    def dice(stream: str) -> Dice:
        return Dice(seed, "setup", index, stream)

    aspect = ranges.projector.height_px / ranges.projector.width_px
    coaxial = dice("rig").chance(ranges.coaxial)
    subject = draw_subject(ranges.scene, aspect, dice("scene"), _mesh(ranges.scene, index))
    projector = tidy(draw_projector(ranges.projector, subject, dice("projector")))
    lens = Projector.model_validate(projector).lens()
    tables = {
        "rig": "coaxial" if coaxial else "side-by-side",
        "projector": projector,
        "camera": draw_camera(ranges.camera, subject, lens, coaxial, dice("camera")),
        "objects": subject.objects,
        "ambient": draw_ambient(ranges.ambient, subject, dice("ambient")),
    }
    return Setup.model_validate(tidy(tables))


def sample_setups(ranges: Ranges, seed: int, count: int) -> Iterator[tuple[str, Setup]]:
    """The first ``count`` setups of a series, each with its name."""
    return ((f"sample-{index:04}", sample_setup(ranges, seed, index)) for index in range(count))


def _mesh(scene: SceneRanges, index: int) -> Path | None:
    """Evenly spaced and in turn, so that even a short series shows the user's meshes."""
    turn, following = (math.ceil(number * scene.mesh_share) for number in (index, index + 1))
    return scene.meshes[turn % len(scene.meshes)] if scene.meshes and following > turn else None


def tidy(value: Any) -> Any:
    """Plain Python values of 5 significant digits, which read well in a file."""
    match value:
        case dict():
            return {key: tidy(item) for key, item in value.items()}
        case list() | tuple() | np.ndarray():
            return [tidy(item) for item in value]
        case float():
            return float(f"{value:.5g}") + 0.0
    return value
