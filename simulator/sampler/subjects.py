"""What a sampled projector is aimed at. Each subject stands on a floor at y = 0 and faces +z."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from procam.errors import ProcamError
from procam.simulator.sampler.dice import Dice
from procam.simulator.sampler.ranges import SceneRanges, Surface
from procam.simulator.sampler.studio import Studio, Subject
from procam.simulator.scene.contacts import GAP_M
from procam.simulator.scene.triangles import rotation

_MEDIA = ("marble", "marble", "potato", "skin1", "skin2", "chicken1", "skimmilk", "apple")
MAX_MESH_OFFSET = 200
"""From the origin, in the mesh's own size. A sampled position has only five digits."""


def draw_subject(ranges: SceneRanges, aspect: float, dice: Dice, mesh: Path | None) -> Subject:
    """``aspect`` is the projected image's height over its width."""
    if mesh:
        return _mesh(Studio(ranges, aspect, dice), mesh)
    surface = dice.weighted(ranges.surfaces)
    return _SUBJECTS[surface](Studio(ranges, aspect, dice))


def _cylinder(studio: Studio) -> Subject:
    dice = studio.dice
    radius_m = studio.width_m * dice.between(0.5, 0.9)
    height_m = studio.height_m * dice.between(1.15, 1.7)
    material = studio.cover(max(2 * math.pi * radius_m, height_m)) | studio.bump()
    column = {"shape": "cylinder", "radius_m": radius_m, "height_m": height_m, "material": material}
    column["position_m"] = (0, height_m / 2 + GAP_M, -radius_m)
    objects = [column, *studio.room(-2.1 * radius_m, 1.5 * max(studio.width_m, studio.height_m))]
    return Subject(objects, (0, height_m / 2, -0.1 * radius_m), studio.width_m, 0.2 * radius_m)


def _dome(studio: Studio) -> Subject:
    radius_m = studio.size_m * studio.dice.between(0.55, 0.85)
    depth_m = radius_m * studio.dice.between(0.35, 0.9)
    middle_m = max(radius_m, studio.height_m / 2) * 1.15
    dome = {"shape": "dome", "radius_m": radius_m, "depth_m": depth_m}
    dome |= {
        "position_m": (0, middle_m, 0),
        "material": studio.cover(2.3 * radius_m) | studio.bump(),
    }
    return Subject([dome, *studio.room(0)], (0, middle_m, 0.6 * depth_m), studio.width_m, depth_m)


def _bowl(studio: Studio) -> Subject:
    radius_m = studio.size_m * studio.dice.between(0.45, 0.7)
    depth_m = radius_m * studio.dice.between(0.45, 0.95)
    tilt_rad = math.radians(studio.dice.between(15, 40))
    # The floor touches the rim, or the bowl's sphere where that comes lower.
    ball_m = (radius_m**2 + depth_m**2) / (2 * depth_m)
    middle_m = radius_m * math.cos(tilt_rad)
    if ball_m * math.sin(tilt_rad) > ball_m - depth_m:
        middle_m = ball_m - (ball_m - depth_m) * math.sin(tilt_rad)
    bowl = {"shape": "bowl", "radius_m": radius_m, "depth_m": depth_m}
    bowl |= {"position_m": (0, middle_m, 0), "rotation_deg": (-math.degrees(tilt_rad), 0, 0)}
    objects = [bowl | {"material": studio.cover(2.6 * radius_m)}, *studio.room(-1.1 * radius_m)]
    return Subject(
        objects, (0, 0.9 * middle_m, -0.3 * depth_m), studio.width_m, radius_m, (14, 30), 35
    )


def _corner(studio: Studio) -> Subject:
    dice, width_m = studio.dice, studio.width_m
    angle_deg, side_m = dice.between(75, 135), 2.2 * max(width_m, studio.height_m)
    walls = {"shape": "corner", "size_m": (side_m, side_m), "angle_deg": angle_deg}
    walls |= {"position_m": (0, side_m / 2, 0), "material": studio.cover(1.5 * side_m)}
    # Where the corner is as wide as the image.
    open_m = width_m / 2 / math.tan(math.radians(angle_deg / 2))
    props = studio.props(-0.4 * width_m, 0.4 * width_m, open_m + 0.15 * studio.size_m)
    objects = [walls, studio.floor(0, 3 * side_m), *props]
    target_m = (0, studio.height_m * dice.between(0.3, 0.5), 0.7 * open_m)
    reach_m = 0.3 * open_m + 0.3 * studio.size_m
    return Subject(objects, target_m, width_m, reach_m, (5, 20), angle_deg / 2 - 15)


def _boxes(studio: Studio) -> Subject:
    dice = studio.dice
    size_m = (
        studio.width_m * dice.between(0.8, 1.2),
        studio.height_m * dice.between(0.65, 1),
        studio.size_m * dice.between(0.25, 0.45),
    )
    stack = {"shape": "box_stack", "size_m": size_m, "piles": dice.count(2, 4), "seed": dice.seed()}
    stack |= {"position_m": (0, size_m[1] / 2, 0), "material": studio.cover(0.6 * studio.width_m)}
    objects = [stack, *studio.room(-size_m[2] * dice.between(0.55, 1))]
    return Subject(objects, (0, 0.42 * studio.height_m, 0), studio.width_m, size_m[2], (5, 22))


def _mirror(studio: Studio) -> Subject:
    dice, width_m, side = studio.dice, studio.width_m, studio.dice.sign()
    size_m = (width_m * dice.between(0.45, 0.65), studio.height_m * dice.between(0.6, 0.9))
    turn_rad = math.radians(dice.between(50, 65))
    x_m = 0.18 * width_m + size_m[0] / 2 * math.cos(turn_rad)
    mirror = {
        "shape": "rectangle",
        "size_m": size_m,
        "position_m": (side * x_m, size_m[1] / 2 + GAP_M, size_m[0] * 0.51 * math.sin(turn_rad)),
        "rotation_deg": (0, -side * math.degrees(turn_rad), 0),
        "material": {"albedo": 0.9, "metal": True, "roughness": 0},
    }
    floor, wall = studio.room(0)
    wall["material"] = studio.cover(0.6 * wall["size_m"][0])
    left_m, right_m = sorted((-side * 0.45 * width_m, side * 0.1 * width_m))
    objects = [mirror, floor, wall, *studio.props(left_m, right_m, 0.25 * studio.size_m)]
    target_m = (0, 0.42 * studio.height_m, 0.1 * width_m)
    return Subject(objects, target_m, width_m, max(size_m[0], 0.4 * studio.size_m), (5, 18), 22)


def _still_life(studio: Studio) -> Subject:
    dice = studio.dice
    width_m, depth_m = dice.between(0.24, 0.36), dice.between(0.22, 0.3)
    life = {
        "shape": "still_life",
        "size_m": (width_m, depth_m),
        "things": round(width_m * depth_m * dice.between(90, 120)),
        "seed": dice.seed(),
        "material": studio.furnishing(("wood", "wood", "checker", "marble", "paint"), 14),
        "backdrop": studio.furnishing(("paint", "paint", "stripes", "leaves"), 24),
    }
    return Subject([life], (0, 0.06, 0), width_m * dice.between(1, 1.2), depth_m, (22, 38), 30)


def _translucent(studio: Studio) -> Subject:
    dice, count = studio.dice, studio.dice.count(2, 4)
    slot_m = dice.between(0.04, 0.06)
    solids = []
    for index in range(count):
        material = {"subsurface": dice.pick(_MEDIA), "translucency": dice.between(0.7, 1)}
        material |= {"gloss": dice.between(0, 0.05), "albedo": dice.colour((0, 0.3), (0.95, 1))}
        x_m, z_m = (index - (count - 1) / 2) * slot_m, slot_m * dice.between(-0.6, 0.6)
        solids.append(studio.solid(x_m, z_m, slot_m * dice.between(0.38, 0.49), material))
    width_m = (count + 0.3) * slot_m
    objects = [*solids, *studio.room(-1.5 * slot_m, width_m)]
    return Subject(objects, (0, 0.28 * width_m, 0), width_m, 1.2 * slot_m, (12, 30))


def _mesh(studio: Studio, path: Path) -> Subject:
    """A user's mesh, in any units, about as large as the image. It keeps its colours if it can."""
    from procam.simulator.scene.mesh_files import inspect_mesh

    dice, facts = studio.dice, inspect_mesh(path)
    extent, middle = np.ptp(facts.bounds, axis=0), facts.bounds.mean(axis=0)
    if not 1e-4 < extent.max() < 1e7 or abs(middle).max() > MAX_MESH_OFFSET * extent.max():
        raise ProcamError(f"{path}: is tiny, vast or far from the origin; centre and rescale it")
    scale = dice.between(0.9, 1.4) / max(extent / (studio.width_m, studio.height_m, studio.width_m))
    turn_deg = (0, dice.between(-45, 45), 0)
    turn = rotation(turn_deg)
    _, height_m, depth_m = scale * abs(turn) @ extent
    material = studio.cover(scale * extent.max())
    if facts.is_coloured:
        del material["albedo"]
    mesh = {"shape": "mesh", "path": path, "scale": scale, "rotation_deg": turn_deg}
    mesh["position_m"] = (0, height_m / 2 + GAP_M, 0) - scale * turn @ middle
    objects = [mesh | {"material": material}, *studio.room(-depth_m / 2 - 0.05 * studio.size_m)]
    target_m = (0, max(height_m / 2, 0.4 * studio.height_m), 0.2 * depth_m)
    return Subject(objects, target_m, studio.width_m, 0.3 * depth_m, (5, 22))


_SUBJECTS: dict[Surface, Callable[[Studio], Subject]] = {
    "flat": lambda studio: studio.sheet("rectangle", (1, 1), (1.1, 1.6)),
    "waves": lambda studio: studio.sheet("waves", (1.2, 3.5), (1.1, 1.7)),
    "cloth": lambda studio: studio.sheet("cloth", (2.5, 6), (1.3, 2.4)),
    "crumpled": lambda studio: studio.sheet("crumpled", (2.5, 5), (1.1, 1.6)),
    "cylinder": _cylinder,
    "dome": _dome,
    "corner": _corner,
    "bowl": _bowl,
    "boxes": _boxes,
    "still_life": _still_life,
    "translucent": _translucent,
    "mirror": _mirror,
}
