"""Close views of household things through a coaxial rig, as in papers on separating light.

Each has two things before a curtain and two props in front of them. A theme leans the draw toward
one kind of global light; what really dominates is known only once the scene is traced.
"""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from procam.simulator.sampler.dice import Dice
from procam.simulator.sampler.sample import tidy
from procam.simulator.sampler.studio import METALS, Table
from procam.simulator.scene.contacts import GAP_M
from procam.simulator.scene.still_life import kinds_to_try
from procam.simulator.scene.things import CELLULOID, WAX

Theme = Literal["translucent", "matte", "shiny"]
Prop = tuple[Table, float]
"""An object, and the height of its origin above the table."""

DISTANCE_M = 0.5
WIDTH_M = 0.14
"""Of the view, at that distance. Light then spreads in wax about as far as a pattern's period."""

_TARGET_M = (0.0, 0.035, 0.04)
_BACK_ROW_M = (0.16, 0.06)
_FRONT_ROW_Z_M = 0.085
_STRAY_SHARE = 0.25
"""How often the second prop comes from any theme."""
_THINGS: dict[Theme, set[str]] = {
    "translucent": {"candle", "vase", "apple", "ping_pong_ball"},
    "matte": {"cup", "gift", "folded_card", "napkin", "egg", "orange"},
    "shiny": {"tin", "metal_ball", "gift", "orange", "folded_card", "egg", "cup"},
}


def draw_close_up(theme: Theme, dice: Dice) -> Table:
    """A setup's objects, ambient light and projector pose. The caller adds the devices."""
    side = dice.sign()
    second = dice.pick(list(_PROPS)) if dice.chance(_STRAY_SHARE) else theme
    objects = [_back_row(theme, dice)]
    for toward, source in ((side, theme), (-side, second)):
        prop, height_m = dice.pick(_PROPS[source])(dice, toward)
        at_m = (toward * dice.between(0.032, 0.04), _FRONT_ROW_Z_M + dice.between(0, 0.008))
        objects.append(prop | {"position_m": (at_m[0], height_m + GAP_M, at_m[1])})
    pitch, yaw = math.radians(dice.between(26, 44)), math.radians(dice.between(-14, 14))
    back = (math.sin(yaw) * math.cos(pitch), math.sin(pitch), math.cos(yaw) * math.cos(pitch))
    pose = {"position_m": np.add(_TARGET_M, DISTANCE_M * np.array(back)), "look_at_m": _TARGET_M}
    ambient = {"uniform": dice.scale(0.005, 0.04)}
    return tidy({"projector": pose, "ambient": ambient, "objects": objects})


def _back_row(theme: Theme, dice: Dice) -> Table:
    seed = dice.seed()
    while not _THINGS[theme].issuperset(kinds_to_try(np.random.default_rng(seed), 2)[:2]):
        seed += 1
    if theme == "shiny":
        tray = {"albedo": dice.pick(METALS), "metal": True, "gloss": dice.between(0.6, 0.85)}
        table = tray | {"roughness": dice.pick((0.0, 0.0, 0.1))}
    else:
        table = _printed(dice, ("wood", "wood", "checker", "marble", "stripes"), (25, 60))
    return {
        "shape": "still_life",
        "size_m": _BACK_ROW_M,
        "things": 2,
        "seed": seed,
        "material": table,
        "backdrop": _printed(dice, ("stripes", "leaves", "checker", "dots", "clouds"), (30, 70)),
    }


def _printed(dice: Dice, patterns: tuple[str, ...], repeats: tuple[float, float]) -> Table:
    design = {"pattern": dice.pick(patterns), "seed": dice.seed(), "repeats": dice.scale(*repeats)}
    return {"albedo": design | {"contrast": dice.between(0.3, 0.9)}}


def _ball(radius_m: float, material: Table) -> Prop:
    return {"shape": "sphere", "radius_m": radius_m, "material": material}, radius_m


def _pillar(dice: Dice, material: Table) -> Prop:
    radius_m, height_m = dice.between(0.014, 0.022), dice.between(0.02, 0.055)
    pillar = {"shape": "cylinder", "radius_m": radius_m, "height_m": height_m}
    return pillar | {"material": material}, height_m / 2


def _block(dice: Dice, material: Table) -> Prop:
    size_m = (dice.between(0.025, 0.04), dice.between(0.018, 0.045), dice.between(0.02, 0.03))
    turn_deg = (0.0, dice.between(-50, 50), 0.0)
    block = {"shape": "box", "size_m": size_m, "rotation_deg": turn_deg, "material": material}
    return block, size_m[1] / 2


def _heap(dice: Dice, shape: str, material: Table) -> Prop:
    """A folded sheet that lies on the table."""
    depth_m = dice.between(0.012, 0.02)
    sheet = {"shape": shape, "size_m": (0.052, 0.048), "depth_m": depth_m, "seed": dice.seed()}
    lying = {"folds": dice.between(2, 3.5), "rotation_deg": (-90.0, dice.between(-30, 30), 0.0)}
    return sheet | lying | {"material": material}, 0.55 * depth_m


def _candle(dice: Dice, side: int) -> Prop:
    tint = dice.colour((0, 0.55), (0.95, 1))
    return _pillar(dice, {"albedo": tint, "subsurface": WAX.model_dump(), "gloss": 0.04})


def _ping_pong_ball(dice: Dice, side: int) -> Prop:
    tint = dice.pick((0.92, (0.95, 0.45, 0.08)))
    return _ball(0.02, {"albedo": tint, "subsurface": CELLULOID.model_dump(), "translucency": 0.5})


def _marble(dice: Dice, side: int) -> Prop:
    veins = {"pattern": "marble", "seed": dice.seed(), "repeats": 3, "contrast": 0.2}
    return _block(dice, {"albedo": veins, "subsurface": "marble", "gloss": 0.04})


def _cloth(dice: Dice, side: int) -> Prop:
    return _heap(dice, "cloth", _printed(dice, ("stripes", "checker", "dots"), (5, 12)))


def _wrapping_paper(dice: Dice, side: int) -> Prop:
    paper = _printed(dice, ("leaves", "dots", "stripes"), (4, 9)) | {"gloss": 0.05}
    return _heap(dice, "crumpled", paper)


def _bowl(dice: Dice, side: int) -> Prop:
    depth_m = dice.between(0.016, 0.024)
    bowl = {"shape": "bowl", "radius_m": 0.026, "depth_m": depth_m, "rotation_deg": (-90.0, 0, 0)}
    return bowl | {"material": {"albedo": dice.colour((0, 0.7), (0.7, 0.88))}}, depth_m


def _toy_block(dice: Dice, side: int) -> Prop:
    return _block(dice, {"albedo": dice.colour((0.2, 0.9), (0.6, 0.88))})


def _steel(dice: Dice, side: int) -> Prop:
    metal = {"albedo": dice.pick(METALS), "metal": True, "roughness": dice.between(0.1, 0.3)}
    return _ball(dice.between(0.014, 0.02), metal) if dice.chance(0.5) else _pillar(dice, metal)


def _mirror(dice: Dice, side: int) -> Prop:
    """It faces the middle of the table."""
    height_m = dice.between(0.04, 0.06)
    turn_deg = (0.0, -side * dice.between(35, 60), 0.0)
    mirror = {"shape": "rectangle", "size_m": (0.05, height_m), "rotation_deg": turn_deg}
    return mirror | {"material": {"albedo": 0.9, "metal": True, "roughness": 0.0}}, height_m / 2


_PROPS: dict[Theme, tuple[Callable[[Dice, int], Prop], ...]] = {
    "translucent": (_candle, _ping_pong_ball, _marble),
    "matte": (_cloth, _wrapping_paper, _bowl, _toy_block),
    "shiny": (_steel, _mirror, _toy_block),
}
