"""Piles of boxes, which shadow and light each other."""

from dataclasses import replace
from functools import partial

import numpy as np

from procam.seeds import derive_seed
from procam.simulator.scene.contacts import GAP_M
from procam.simulator.scene.parts import Part
from procam.simulator.scene.pieces import piece
from procam.simulator.scene.shapes import box
from procam.simulator.scene.triangles import moved, rotation
from procam.simulator.setup.materials import Print
from procam.simulator.setup.objects import BoxStack


def box_stack(stack: BoxStack, name: str) -> list[Part]:
    """Centred like a box of ``size_m``; the tallest pile reaches its top."""
    rng = np.random.default_rng(stack.seed)
    width_m, height_m, depth_m = stack.size_m
    # A bump reaches a little beyond its height on each of two boxes.
    gap_m = GAP_M + (2.5 * stack.material.bump.height_m if stack.material.bump else 0)
    slots_m = _shares(rng, stack.piles) * width_m
    heights_m = rng.permutation([1, *rng.uniform(0.5, 0.95, stack.piles - 1)]) * height_m
    parts: list[Part] = []
    for x_m, slot_m, pile_m in zip(_middles(slots_m), slots_m, heights_m, strict=True):
        count = int(np.clip(round(pile_m / slot_m * rng.uniform(1.1, 1.7)), 1, 5))
        storeys_m = _shares(rng, count) * pile_m
        room_m = np.array([0.98 * slot_m, depth_m])
        footprint_m = room_m * (1, rng.uniform(0.5, 0.9))
        z_m = rng.uniform(-0.5, 0.5) * (depth_m - footprint_m[1])
        for y_m, storey_m in zip(_middles(storeys_m), storeys_m, strict=True):
            turn_deg = (0, rng.uniform(-22, 22), 0)
            spread = np.abs(rotation(turn_deg)[::2, ::2])
            size_m = footprint_m * min(1, 0.99 * np.min(room_m / (spread @ footprint_m)))
            slack_m = (room_m - spread @ size_m) / 2
            shift_m = np.clip((0, z_m) + 0.15 * size_m * rng.uniform(-1, 1, 2), -slack_m, slack_m)
            at_m = (x_m - width_m / 2 + shift_m[0], y_m - height_m / 2, shift_m[1])
            material = stack.material
            if isinstance(design := material.albedo, Print):
                design = design.model_copy(update={"seed": derive_seed(design.seed, len(parts))})
                material = material.model_copy(update={"albedo": design})
            shape = partial(box, (size_m[0], max(storey_m - 2 * gap_m, storey_m / 2), size_m[1]))
            part = piece(f"{name}.box{len(parts)}", shape, material, print_side=256)
            parts.append(replace(part, triangles=moved(part.triangles, at_m, turn_deg)))
            footprint_m = footprint_m * rng.uniform(0.78, 1, 2)
    return parts


def _shares(rng: np.random.Generator, count: int) -> np.ndarray:
    weights = rng.uniform(0.7, 1.3, count)
    return weights / weights.sum()


def _middles(lengths: np.ndarray) -> np.ndarray:
    return np.cumsum(lengths) - lengths / 2
