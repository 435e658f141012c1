"""Household things arranged on a table, before a curtain."""

from dataclasses import replace
from functools import partial

import numpy as np

from procam.errors import ProcamError
from procam.simulator.scene.contacts import GAP_M
from procam.simulator.scene.parts import Part
from procam.simulator.scene.pieces import piece
from procam.simulator.scene.reliefs import relief
from procam.simulator.scene.shapes import rectangle
from procam.simulator.scene.things import THINGS
from procam.simulator.scene.triangles import Array, moved
from procam.simulator.setup.objects import Relief, StillLife

MARGIN_M = 0.3
"""How far the table reaches beyond the things, to the sides and the front."""
CURTAIN_HEIGHT_M = 0.5
_FOLD_M, _FOLD_DEPTH_M = 0.09, 0.024
_TRIES = 400


def still_life(life: StillLife, name: str) -> list[Part]:
    rng = np.random.default_rng(life.seed)
    kinds = kinds_to_try(rng, life.things)
    placed = np.empty((0, 3))  # x, z and radius of each footprint
    parts = _stage(life, name)
    # What does not fit is passed over, but not for ever.
    for kind in kinds[: life.things + 2 * len(THINGS)]:
        label = f"{name}.{kind}{len(placed)}"
        thing = [piece(label, *pair, print_side=256) for pair in THINGS[kind](rng)]
        points_m = np.concatenate([part.triangles.vertices_m for part in thing])
        radius_m = np.hypot(points_m[:, 0], points_m[:, 2]).max() + GAP_M
        spot_m = _free_spot(rng, placed, radius_m, np.ptp(points_m[:, 1]), life.size_m)
        if spot_m is None:
            continue
        at_m = (spot_m[0], GAP_M - points_m[:, 1].min(), spot_m[1])
        turn_deg = (0, rng.uniform(-35, 35), 0)
        parts += [replace(part, triangles=moved(part.triangles, at_m, turn_deg)) for part in thing]
        placed = np.vstack([placed, (*spot_m, radius_m)])
        if len(placed) == life.things:
            return parts
    raise ProcamError(f"only {len(placed)} things fit in size_m; enlarge it or lower things")


def kinds_to_try(rng: np.random.Generator, things: int) -> list[str]:
    """The order in which a still life takes its things. No kind returns before all have come."""
    return [str(kind) for _ in range(things) for kind in rng.permutation(list(THINGS))]


def _free_spot(
    rng: np.random.Generator,
    placed: Array,
    radius_m: float,
    height_m: float,
    area_m: tuple[float, float],
) -> Array | None:
    """Somewhere clear of the others: tall things toward the back, and few hidden behind another."""
    reach_m = np.array(area_m) / 2 - radius_m / 2
    spots_m = rng.uniform(-1, 1, (_TRIES, 2)) * reach_m
    apart_m = spots_m[:, None] - placed[:, :2]
    touching_m = placed[:, 2] + radius_m
    free = (np.linalg.norm(apart_m, axis=2) > touching_m).all(axis=1)
    if reach_m.min() < 0 or not free.any():
        return None
    hidden = np.clip(1 - np.abs(apart_m[..., 0]) / touching_m, 0, 1).sum(axis=1)
    misplaced = np.abs(spots_m[:, 1] / area_m[1] - np.clip((0.07 - height_m) / 0.07, -0.5, 0.5))
    return spots_m[np.argmin(np.where(free, hidden + 2 * misplaced, np.inf))]


def _stage(life: StillLife, name: str) -> list[Part]:
    width_m = life.size_m[0] + 2 * MARGIN_M
    # A thing may reach half its radius beyond the area.
    curtain_z_m = -life.size_m[1] / 2 - 0.03 - _FOLD_DEPTH_M
    back_m, front_m = curtain_z_m - _FOLD_DEPTH_M, life.size_m[1] / 2 + MARGIN_M
    drape = Relief(
        shape="cloth",
        size_m=(width_m, CURTAIN_HEIGHT_M),
        depth_m=_FOLD_DEPTH_M,
        folds=min(32, width_m / _FOLD_M),
        seed=life.seed,
    )
    table = piece(f"{name}.table", partial(rectangle, (width_m, front_m - back_m)), life.material)
    curtain = piece(f"{name}.backdrop", partial(relief, drape), life.backdrop or life.material)
    return [
        replace(
            table, triangles=moved(table.triangles, (0, 0, (front_m + back_m) / 2), (-90, 0, 0))
        ),
        replace(
            curtain, triangles=moved(curtain.triangles, (0, CURTAIN_HEIGHT_M / 2, curtain_z_m))
        ),
    ]
