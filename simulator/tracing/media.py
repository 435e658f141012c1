"""A scene's media, each with a deck of walks from which paths draw.

Stratifying a walk's random numbers does little, as it uses hundreds. So many numbered walks are
rehearsed in a half-space, which needs no ray tracing, and ordered by how they end there. Paths
stratify their place in that deck and the walk's turn about the normal, then take the walk in the
real geometry. The rehearsal changes which walks are taken together, not what is computed.
"""

from collections.abc import Sequence

import drjit as dr
import mitsuba as mi
import numpy as np
from numpy.typing import NDArray

from procam.simulator.lens import Lens
from procam.simulator.scene.parts import Part
from procam.simulator.setup.materials import Medium
from procam.simulator.tracing.footprints import CELLS_PER_SPREAD, MEDIUM_SPREAD
from procam.simulator.tracing.kernels import Array, Rows, integer, number, to_numpy
from procam.simulator.tracing.walks import Walk

DECK_BITS, REHEARSED_PER_CARD = 16, 4
REHEARSED_STEPS = 512
"""A walk that is still under way by then counts as if it came out where it is."""
STRATA_BITS = 10
SURFACE_COST_STEPS = 40
"""A path's work outside the medium, in steps."""
FAINTEST_SHARE = 0.01
SURPRISE = 0.05
"""The least importance of a walk, relative to the mean: in a thin object it may end otherwise."""


class Media:
    def __init__(self, parts: Sequence[Part], camera: Lens, quality: float, seed: int) -> None:
        distances_m: dict[Medium, list[float]] = {}
        for part in parts:
            if part.material.subsurface:
                apart_m = part.triangles.vertices_m - camera.position_m
                nearest_m = float(np.linalg.norm(apart_m, axis=1).min())
                distances_m.setdefault(part.material.subsurface, []).append(nearest_m)
        size = 2 ** int(np.clip(DECK_BITS + round(np.log2(quality)), DECK_BITS - 3, DECK_BITS + 4))
        self._size, self._first_number = integer(size), integer(seed % 2**31)
        decks = [
            _deck(medium, min(found_m) / np.mean(camera.focal_px), size, self._first_number)
            for medium, found_m in distances_m.items()
        ]
        self.exist = bool(decks)
        self._cards = Rows.of(np.concatenate(decks or [np.zeros((1, 3))]))
        decked = {medium: n for n, medium in enumerate(distances_m)}
        media = [part.material.subsurface for part in parts]
        self._media = Rows.of([(decked[m], *_coefficients(m)) if m else (0,) * 7 for m in media])

    def enter(
        self, part: Array, normal: Array, uniform: list[Array], active: Array
    ) -> tuple[Walk, Array]:
        """A walk into ``part``, chosen by two uniform numbers, and the weight of that choice."""
        deck, *coefficients = self._media.fetch(part, active)
        card = mi.UInt32(deck) * self._size + mi.UInt32(uniform[0] * mi.Float(self._size))
        walk_number, exit_angle, weight = self._cards.fetch(card, active)
        sine, cosine = dr.sincos(dr.two_pi * uniform[1] - exit_angle)
        across = mi.Frame3f(normal).to_world(mi.Vector3f(cosine, sine, 0))
        frame = mi.Frame3f(across, dr.cross(normal, across), normal)
        return Walk.numbered(
            self._first_number + mi.UInt32(walk_number), coefficients, frame
        ), weight


def _coefficients(medium: Medium) -> list[float]:
    scattering, absorption = np.array([medium.scattering_per_mm, medium.absorption_per_mm]) * 1e3
    return [*(scattering + absorption), *(absorption / scattering.clip(1e-9))]


def _deck(medium: Medium, pixel_m: float, size: int, first_number: Array) -> NDArray[np.floating]:
    """Rows of a walk's number, the angle at which it leaves a half-space, and its weight."""
    exit_m, light, steps = _rehearse(medium, size * REHEARSED_PER_CARD, first_number)
    exit_px = np.hypot(exit_m[0], exit_m[1]) / pixel_m
    # Light that goes far is pooled, which lessens its noise. But it is also what shows in the
    # dark parts of a pattern, where display encoding magnifies noise the more, the less there is.
    pooled_px = (exit_px * MEDIUM_SPREAD / CELLS_PER_SPREAD).clip(1) ** 2
    ring = (4 * np.log2(1 + exit_px)).astype(np.intp)
    beyond = np.bincount(ring, light.sum(axis=0))[::-1].cumsum()[::-1] + 1e-12
    dark_side = (beyond / beyond[0]).clip(FAINTEST_SHARE)[ring]
    variance = (light**2).mean(axis=0) / (pooled_px * dark_side)
    odds = np.sqrt((variance + SURPRISE * variance.mean() + 1e-12) / (steps + SURFACE_COST_STEPS))
    odds = odds / odds.mean(dtype=np.float64)
    by_light = np.argsort(light.sum(axis=0) / odds, kind="stable")
    marks = (np.arange(size) + 0.5) * REHEARSED_PER_CARD
    drawn = by_light[np.searchsorted(np.cumsum(odds[by_light], dtype=np.float64), marks)]

    carried = light[:, drawn] / odds[drawn]
    reach = np.log2(0.5 + exit_px[drawn]) * carried.mean()
    drawn = drawn[_clustered(np.vstack([carried, reach]).astype(np.float32))]
    return np.column_stack([drawn, np.arctan2(exit_m[1, drawn], exit_m[0, drawn]), 1 / odds[drawn]])


def _rehearse(medium: Medium, count: int, first_number: Array) -> tuple[NDArray[np.float32], ...]:
    """Where each walk ends below the plane z = 0, what it brings out, and its steps."""

    def step(
        walk: Walk, at_m: Array, direction: Array, alive: Array, out: Array
    ) -> tuple[Array, ...]:
        reach_m, to_plane_m = walk.free_path_m(), -at_m.z / direction.z
        out = (direction.z > 0) & (to_plane_m < reach_m)
        distance_m = dr.select(out, to_plane_m, reach_m)
        alive = walk.travel(distance_m, ~out)
        return walk, at_m + direction * distance_m, walk.next_direction(), alive, out

    frame = mi.Frame3f(mi.Vector3f(1, 0, 0), mi.Vector3f(0, 1, 0), mi.Vector3f(0, 0, 1))
    coefficients = [number(value) for value in _coefficients(medium)]
    walk = Walk.numbered(first_number + dr.arange(mi.UInt32, count), coefficients, frame)
    direction = walk.first_direction()
    walk, at_m, _, alive, _ = dr.while_loop(
        (walk, mi.Vector3f(0), direction, dr.full(mi.Bool, True, count), mi.Bool(False)),
        lambda walk, at_m, direction, alive, out: alive & ~out & (walk.steps < REHEARSED_STEPS),
        step,
    )
    ends = (at_m, dr.select(alive, walk.weight(), 0), walk.steps)
    dr.eval(ends)
    return tuple(map(to_numpy, ends))


def _clustered(features: NDArray[np.float32]) -> NDArray[np.intp]:
    """An order of the columns in which every aligned run of 2^n is a cell of a k-d tree."""
    order = np.arange(features.shape[1])
    for depth in range(STRATA_BITS):
        cells = features[:, order].reshape(len(features), 2**depth, -1)
        widest = cells[cells.var(axis=2).argmax(axis=0), np.arange(2**depth)]
        halved = np.argpartition(widest, widest.shape[1] // 2, axis=1)
        order = np.take_along_axis(order.reshape(widest.shape), halved, axis=1).ravel()
    return order
