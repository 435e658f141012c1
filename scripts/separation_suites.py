"""Draw the separation suites. Their files are frozen: run this only to make a new version.

python scripts/separation_suites.py benchmark/suites
"""

from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import torch
import typer
from scipy.spatial.transform import Rotation

from procam import Rig, Setup
from procam.simulator.patterns import checkers
from procam.simulator.sampler.close_ups import DISTANCE_M, WIDTH_M, Theme, draw_close_up
from procam.simulator.sampler.dice import Dice
from procam.simulator.sampler.sample import tidy
from procam.simulator.setup.model import format_toml
from procam.simulator.tracing.settings import TraceSettings

Tables = dict[str, Any]

VERSION = 1
TRAINED = ["duan", "learned-1", "learned-2", "learned-3"]
THROUGH_RIG = ["through-rig-1", "through-rig-2", "through-rig-3"]
GROUPS = ("subsurface", "diffuse", "mirror-like")
MIRROR_LIKE_CONTRAST = 0.25
"""Of interreflection under checkers: about 0.1 between matte surfaces, and 0.5 off a mirror."""
MEASURED_AT_PX = 200
SIDE_ANGLE_DEG = (6, 14)
"""Between the devices' axes: a baseline of 5 to 12 cm."""
SIDE_ROLL_DEG = 5
SIDE_ZOOM = (1.05, 1.2)
SIDE_PANEL_SHARE = 0.8
"""The projector's side over the camera's. With the zoom, a projector pixel spans 1.3 to 1.5."""
REDUCED = {
    "methods": TRAINED,
    "width": 16,
    "depth": 2,
    "demodulate": True,
    "batch_size": 8,
    "patch_px": 32,
    "patch_grid_px": 1,
    "recolour": True,
}


class Design(NamedTuple):
    about: str
    series: str
    """Suites of one series hold the same scenes."""
    side_px: int
    counts: dict[str, int]
    header: Tables
    settings: list[Tables]
    quality: float = 1.0
    side_by_side: bool = False


DESIGNS = {
    "separation-tiny": Design(
        "Part of `procam demo`. It shows the methods at work; it is too small to rank them.",
        "tiny",
        160,
        {"train": 6, "validation": 1, "test": 3},
        {"methods": ["nayar-25", "nayar-2", *TRAINED], "steps": 800},
        [REDUCED | {"depth": 1, "cells_px": [5]}],
        quality=0.125,
    ),
    "separation-small": Design(
        "Every separator, with a smaller network and schedule than the paper's.",
        "still-life",
        200,
        {"train": 24, "validation": 3, "test": 12},
        {"steps": 4000},
        [REDUCED],
    ),
    "separation-full": Design(
        "The scenes of separation-small in finer pixels, with the paper's network and schedule.",
        "still-life",
        560,
        {"train": 24, "validation": 3, "test": 12},
        {},
        [{"methods": THROUGH_RIG, "widths": [64, 96, 128], "batch_size": 32, "patch_px": 80}],
    ),
    "separation-side-small": Design(
        "The scenes of separation-small, with the camera beside the projector.",
        "still-life",
        200,
        {"train": 24, "validation": 3, "test": 12},
        {"steps": 4000},
        [],
        quality=0.5,
        side_by_side=True,
    ),
}


def devices(side_px: int) -> Tables:
    """One camera pixel per projector pixel, and the same blur in pixels at any size.

    The blur makes Nayar's two images about as poor as Ueda et al. (2024) found them.
    """
    aperture_m = round(0.003 * 200 / side_px, 5)
    projector = {
        "width_px": side_px,
        "height_px": side_px,
        "throw_ratio": round(DISTANCE_M / WIDTH_M, 2),
        "aperture_radius_m": aperture_m,
        "brightness": 0.25,
        "response": {"gamma": [2.2, 2.15, 2.3]},
        "colour_mixing": [[0.94, 0.07, 0.01], [0.04, 0.9, 0.06], [0.01, 0.08, 0.95]],
        "black_level": 0.004,
        "vignetting": 0.1,
    }
    camera = {
        "aperture_radius_m": aperture_m / 2,
        "blur_sigma_px": 0.45,
        "vignetting": 0.1,
        "response": "linear",
        "exposure_percentile": 99.5,
        "full_well_e": 12000,
        "read_noise_e": 6,
    }
    return {"rig": "coaxial", "projector": projector, "camera": camera}


def devices_side_by_side(side_px: int) -> Tables:
    """The same devices, but each scene places the camera, and its pixels are the finer."""
    tables = devices(side_px)
    panel_px = round(SIDE_PANEL_SHARE * side_px)
    return {
        "projector": tables["projector"] | {"width_px": panel_px, "height_px": panel_px},
        "camera": {"width_px": side_px, "height_px": side_px} | tables["camera"],
    }


def camera_beside(projector: Tables, dice: Dice) -> Tables:
    """To the left or right, with its own zoom and roll: no two scenes map their pixels alike."""
    target_m = np.array(projector["look_at_m"])
    back_m = projector["position_m"] - target_m
    turn = Rotation.from_euler("y", dice.sign() * dice.between(*SIDE_ANGLE_DEG), degrees=True)
    back_m = turn.apply(back_m)
    roll_deg = dice.between(-SIDE_ROLL_DEG, SIDE_ROLL_DEG)
    roll = Rotation.from_rotvec(roll_deg * back_m / np.linalg.norm(back_m), degrees=True)
    return tidy(
        {
            "throw_ratio": dice.between(*SIDE_ZOOM) * DISTANCE_M / WIDTH_M,
            "position_m": target_m + back_m,
            "look_at_m": target_m,
            "up": roll.apply([0.0, 1.0, 0.0]),
        }
    )


@torch.no_grad()
def group_of(scene: Tables) -> str:
    """Which kind of light makes most of the scene's global layer, from a quick trace."""
    tables = devices(MEASURED_AT_PX)
    setup = Setup.model_validate(
        tables | scene | {"projector": tables["projector"] | scene["projector"]}
    )
    rig = Rig.trace(setup, settings=TraceSettings(quality=0.125))
    white = rig.layers(rig.projector.flat(1.0))
    if white.subsurface.sum() > white.interreflection.sum():
        return "subsurface"
    boards = checkers(rig.projector.shape, 8, [(0, 0), (8, 0), (4, 4), (12, 4)])
    least, most = rig.layers(boards).interreflection.aminmax(dim=0)
    contrast = (most - least).sum() / white.interreflection.sum()
    return "mirror-like" if contrast > MIRROR_LIKE_CONTRAST else "diffuse"


def draw(name: str, design: Design, measured: dict[str, str]) -> Tables:
    """The suite's tables. ``measured`` keeps each scene's group for the other suites."""
    setups, splits = {}, {}
    for split, count in design.counts.items():
        splits[split] = [f"{design.series}-{split}-{index + 1:02}" for index in range(count)]
        for scene, theme in zip(splits[split], cycle(get_args(Theme))):
            setups[scene] = draw_close_up(theme, Dice("separation", VERSION, scene))
    for scene in splits["test"]:
        measured[scene] = measured.get(scene) or group_of(setups[scene])
    if design.side_by_side:
        for scene, setup in setups.items():
            setup["camera"] = camera_beside(setup["projector"], Dice("beside", VERSION, scene))
    groups = {group: [s for s in splits["test"] if measured[s] == group] for group in GROUPS}
    tables = {
        "suite": {"format_version": 2, "name": name, "version": VERSION} | design.header,
        "generate": {"task": "separation", "seed": 0, "trace": {"quality": design.quality}},
        "settings": design.settings,
        "splits": splits,
        "groups": {group: scenes for group, scenes in groups.items() if scenes},
        "shared": (devices_side_by_side if design.side_by_side else devices)(design.side_px),
        "setups": setups,
    }
    return {key: table for key, table in tables.items() if table}


def main(folder: Path, only: list[str] | None = None) -> None:
    """Write the suites' files into FOLDER."""
    measured: dict[str, str] = {}
    for name in only or DESIGNS:
        design = DESIGNS[name]
        head = f"# {design.about}\n# Drawn by scripts/separation_suites.py.\n\n"
        text = head + format_toml(draw(name, design, measured))
        (folder / f"{name}.toml").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
