"""The pieces that sampled subjects are made of: materials, rooms, props and sheets."""

import math
from dataclasses import dataclass
from typing import Any

from procam.simulator.sampler.dice import Dice
from procam.simulator.sampler.ranges import SceneRanges
from procam.simulator.scene.contacts import GAP_M

Table = dict[str, Any]

METALS = ((0.75, 0.75, 0.75), (0.9, 0.7, 0.32), (0.9, 0.55, 0.4))
_NOT_ON_FABRIC = {"bricks", "wood", "marble"}


@dataclass(frozen=True)
class Subject:
    objects: list[Table]
    target_m: tuple[float, float, float]
    """Where the middle of the image should land."""
    width_m: float
    """How wide the image should be there."""
    reach_m: float
    """How far the subject comes forward from the target."""
    pitch_deg: tuple[float, float] = (0, 10)
    """From how far above it looks best."""
    widest_deg: float = 60
    """From how far to either side it can be seen."""


class Studio:
    """Draws the pieces that subjects share, in proportion to the projected image."""

    def __init__(self, ranges: SceneRanges, aspect: float, dice: Dice) -> None:
        self.ranges, self.dice = ranges, dice
        self.width_m = dice.scale(*ranges.width_m)
        self.height_m = aspect * self.width_m
        self.size_m = math.sqrt(self.width_m * self.height_m)

    def cover(self, length_m: float, fabric: bool = False) -> Table:
        """The main surface's material, for a texture that is ``length_m`` long."""
        ranges, dice = self.ranges, self.dice
        patterns = ranges.patterns
        if fabric and any(patterns[name] for name in patterns.keys() - _NOT_ON_FABRIC):
            patterns = {k: weight for k, weight in patterns.items() if k not in _NOT_ON_FABRIC}
        design = {
            "pattern": dice.weighted(patterns),
            "seed": dice.seed(),
            "repeats": min(128, dice.scale(*ranges.repeats) * length_m / self.width_m),
            "contrast": dice.between(*ranges.contrast),
        }
        albedo = dice.pick(ranges.textures) if ranges.textures else design
        return {"albedo": albedo} | self.finish()

    def finish(self) -> Table:
        ranges, dice = self.ranges, self.dice
        finish, roughness = dice.weighted(ranges.finishes), dice.between(*ranges.roughness)
        if finish == "matte":
            return {}
        if finish == "glossy":
            return {"gloss": dice.between(*ranges.gloss), "roughness": roughness}
        # Bare smooth metal would show the camera one highlight and no image.
        return {"metal": True, "gloss": dice.between(0.5, 0.8), "roughness": roughness}

    def bump(self) -> Table:
        if not self.dice.chance(self.ranges.bump):
            return {}
        size_m = self.size_m * self.dice.between(0.07, 0.14)
        height_m = size_m * self.dice.between(0.08, 0.2)
        return {"bump": {"height_m": height_m, "size_m": size_m, "seed": self.dice.seed()}}

    def paint(self) -> Table:
        return {"albedo": self.dice.colour((0.05, 0.5), (0.2, 0.75))}

    def furnishing(self, patterns: tuple[str, ...], repeats: float) -> Table:
        """A quiet material for what surrounds the subject."""
        dice = self.dice
        if (pattern := dice.pick(patterns)) == "paint":
            return self.paint()
        contrast = dice.between(0.6, 1) if pattern == "wood" else dice.between(0.2, 0.6)
        design = {"pattern": pattern, "seed": dice.seed(), "repeats": repeats, "contrast": contrast}
        return {"albedo": design}

    def floor(self, back_m: float, side_m: float) -> Table:
        material = self.furnishing(("wood", "wood", "wood", "checker", "marble", "paint"), 36)
        return {
            "shape": "rectangle",
            "size_m": (side_m, side_m * 0.6),
            "position_m": (0, 0, back_m + side_m * 0.3),
            "rotation_deg": (-90, 0, 0),
            "material": material,
        }

    def room(self, back_m: float, size_m: float | None = None) -> list[Table]:
        side_m = 6 * (size_m or max(self.width_m, self.height_m))
        wall = {
            "shape": "rectangle",
            "size_m": (side_m, side_m * 0.6),
            "position_m": (0, side_m * 0.3, back_m),
            "material": self.furnishing(("paint", "paint", "paint", "bricks", "stripes"), 30),
        }
        return [self.floor(back_m, side_m), wall]

    def solid(self, x_m: float, z_m: float, radius_m: float, material: Table) -> Table:
        """A ball, a cylinder or a box within ``radius_m`` of a point on the floor."""
        dice = self.dice
        height_m = radius_m * dice.between(1.8, 3.4)
        match dice.pick(("sphere", "cylinder", "box")):
            case "sphere":
                table: Table = {"shape": "sphere", "radius_m": radius_m}
                height_m = 2 * radius_m
            case "cylinder":
                table = {"shape": "cylinder", "radius_m": 0.85 * radius_m, "height_m": height_m}
            case _:
                size_m = (1.6 * radius_m, height_m, 1.15 * radius_m)
                turn_deg = (0, dice.between(-45, 45), 0)
                table = {"shape": "box", "size_m": size_m, "rotation_deg": turn_deg}
        return table | {"position_m": (x_m, height_m / 2 + GAP_M, z_m), "material": material}

    def props(self, left_m: float, right_m: float, z_m: float) -> list[Table]:
        dice, count = self.dice, self.dice.count(*self.ranges.props)
        slot_m, found = (right_m - left_m) / max(count, 1), []
        for index in range(count):
            radius_m = min(0.48 * slot_m, self.size_m * dice.between(0.07, 0.13))
            x_m = left_m + slot_m * index + dice.between(radius_m, slot_m - radius_m)
            material = {"albedo": dice.colour((0.6, 0.95), (0.4, 0.85))} | self.finish()
            if "metal" in material:
                material |= {"albedo": dice.pick(METALS), "gloss": 1}
            found.append(self.solid(x_m, z_m, radius_m, material))
        return found

    def sheet(
        self, shape: str, folds: tuple[float, float], overhang: tuple[float, float]
    ) -> Subject:
        """A sheet that stands before the wall, and is ``overhang`` times the image's size."""
        dice = self.dice
        width_m = self.width_m * dice.between(*overhang)
        height_m = self.height_m * min(1.7, dice.between(*overhang))
        middle_m = height_m / 2 + self.height_m * dice.between(0.03, 0.35)
        material = self.cover(max(width_m, height_m), fabric=shape in ("cloth", "crumpled"))
        table: Table = {
            "shape": shape,
            "size_m": (width_m, height_m),
            "position_m": (0, middle_m, 0),
        }
        depth_m = 0.0
        if shape == "rectangle":
            material |= self.bump()
        else:
            count = dice.between(*folds) * width_m / self.width_m
            depth_m = dice.between(*self.ranges.relief) * width_m / count
            depth_m *= 2 if shape == "cloth" else 1
            table |= {"folds": count, "depth_m": depth_m, "seed": dice.seed()}
        objects = [table | {"material": material}, *self.room(-1.1 * depth_m - 0.03 * self.size_m)]
        return Subject(objects, (0, middle_m, 0), self.width_m, depth_m)
