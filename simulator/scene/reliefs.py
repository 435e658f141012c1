"""Sheets that are not flat: waves, draped cloth and crumpled paper."""

import math
from collections.abc import Callable

import numpy as np

from procam.simulator.scene.fields import Ripples
from procam.simulator.scene.parts import Triangles
from procam.simulator.scene.shapes import fractions
from procam.simulator.scene.triangles import (
    TURN_RAD,
    Array,
    check_size,
    faceted,
    lattice,
    lattice_faces,
    lattice_normals,
)
from procam.simulator.setup.objects import Relief

MAX_CELLS = 150_000
"""A sheet that would need more is shaded with normals more than 2° from its faces'."""
MAX_FOLDS_DOWN = 128

# From x and y to the shifts along x and z. x, y and the first are in folds; the last is in depths.
Folds = Callable[[Array, Array], tuple[Array, Array]]


def relief(sheet: Relief, step_m: float = math.inf) -> Triangles:
    rng = np.random.default_rng(sheet.seed)
    if sheet.shape == "crumpled":
        return _crumpled(sheet, rng, step_m)
    return _smooth(sheet, (_waves if sheet.shape == "waves" else _drape)(rng), step_m)


def _waves(rng: np.random.Generator) -> Folds:
    wander, swell = Ripples(rng, 2, 4), Ripples(rng, 2, 4)
    slant, start = rng.uniform(-0.5, 0.5), rng.random()

    def folds(x: Array, y: Array) -> tuple[Array, Array]:
        phase = start + x + slant * y + 0.13 * wander(x / 4, y / 3)
        return 0 * x, np.sin(2 * np.pi * phase) * (0.42 + 0.06 * swell(x / 4, y / 4))

    return folds


def _drape(rng: np.random.Generator) -> Folds:
    """Hanging folds of uneven width that wander, merge and lean over each other."""
    spacing, swell, pleats, sway = (Ripples(rng, 2, 5) for _ in range(4))
    start, flare = rng.random(), rng.uniform(0.005, 0.02)

    def folds(x: Array, y: Array) -> tuple[Array, Array]:
        hung = x * (1 + 0.3 * np.tanh(flare * y / 0.3)) + 0.07 * sway(x / 6, y / 5)
        phase = 2 * np.pi * (start + hung + 0.2 * spacing(hung / 3.3, y / 14))
        strength = 0.7 + 0.3 * np.tanh(swell(hung / 2.7, y / 7))
        rise = 0.38 * strength * np.sin(phase) + 0.13 * pleats(hung / 1.1, y / 7)
        # Cloth does not stretch, so a deep fold bellies out sideways.
        return -0.06 * strength * np.sin(2 * phase), rise

    return folds


def _smooth(sheet: Relief, folds: Folds, step_m: float) -> Triangles:
    width_m, height_m = sheet.size_m
    fold_m = width_m / sheet.folds

    def points(u: Array, v: Array) -> Array:
        x_m, y_m = (u - 0.5) * width_m, (0.5 - v[:, None]) * height_m
        sideways, rise = folds(x_m / fold_m, y_m / fold_m)
        x_m = x_m + sideways * min(fold_m, 3 * sheet.depth_m)
        return np.stack(np.broadcast_arrays(x_m, y_m, rise * sheet.depth_m), axis=-1)

    # A first look finds where the sheet bends, and the vertices gather there.
    u = fractions(max(1, sheet.folds), 1 / 32)
    v = fractions(np.clip(height_m / fold_m, 1, MAX_FOLDS_DOWN), 1 / 8)
    normals = lattice_normals(points(u, v))
    down, across = (np.linalg.norm(np.diff(normals, axis=a), axis=-1) / TURN_RAD for a in (0, 1))
    across, down = np.quantile(across, 0.9, axis=0), np.quantile(down, 0.9, axis=1)
    thinning = math.sqrt(max(1, across.sum() * down.sum() / MAX_CELLS))
    u = _gathered(across / thinning, width_m / step_m)
    v = _gathered(down / thinning, height_m / step_m)
    surface = points(u, v)
    return lattice(surface, lattice_normals(surface), u, v[:, None])


def _gathered(needed: Array, least: float) -> Array:
    """Steps from 0 to 1 that split each even interval into as many cells as it needs."""
    needed = np.maximum(needed, max(least, 8, needed.sum() / 2) / len(needed))
    # Normals come from differences, which want the spacing to change gently.
    needed = np.convolve(np.pad(needed, 2, mode="edge"), np.full(5, 0.2), mode="valid")
    total = np.cumsum([0, *needed])
    return np.interp(fractions(total[-1], 1), total / total[-1], np.linspace(0, 1, len(total)))


def _crumpled(sheet: Relief, rng: np.random.Generator, step_m: float) -> Triangles:
    """Large facets, each creased again and again into smaller ones."""
    width_m, height_m = sheet.size_m
    fold_m = width_m / sheet.folds
    u = fractions(sheet.folds, 1)
    v = fractions(min(height_m / fold_m, MAX_FOLDS_DOWN), 1)
    points = np.stack([*np.meshgrid(u, v), rng.uniform(-0.4, 0.4, (len(v), len(u)))], axis=-1)
    points[:, 1:-1, 0] += rng.uniform(-0.24, 0.24, (len(v), len(u) - 2)) * u[1]
    points[1:-1, :, 1] += rng.uniform(-0.24, 0.24, (len(v) - 2, len(u))) * v[1]
    cells = lattice_faces(len(v), len(u)).reshape(-1, 6)
    other_diagonal = rng.random((len(cells), 1)) < 0.5
    faces = np.where(other_diagonal, cells[:, [0, 1, 5, 0, 5, 2]], cells).reshape(-1, 3)
    points, in_folds = points.reshape(-1, 3), np.array(sheet.size_m) / fold_m
    for creasing in (0.15, 0.11, 0.06):
        points, faces = _creased(points, faces, in_folds, creasing, rng)
    splits = math.ceil(math.log2(max(1, max(width_m * u[1], height_m * v[1]) / 8 / step_m)))
    check_size(len(faces) * 4.0**splits, "raise material.bump.size_m")
    for _ in range(splits):
        points, faces = _creased(points, faces, in_folds, 0, rng)
    vertices_m = (points - (0.5, 0.5, 0)) * (width_m, -height_m, sheet.depth_m)
    return faceted(vertices_m, faces, points[:, :2])


def _creased(
    points: Array, faces: Array, scale: Array, creasing: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Kink every edge at a random place, which splits every face in four."""
    ends = np.roll(faces, -1, axis=1)
    keys = np.minimum(faces, ends) * len(points) + np.maximum(faces, ends)
    edges, index = np.unique(keys.ravel(), return_inverse=True)
    first, second = (points[end] for end in np.divmod(edges, len(points)))
    along = rng.uniform(0.2, 0.8, len(edges)) if creasing else np.full(len(edges), 0.5)
    kinks = first + along[:, None] * (second - first)
    length = np.linalg.norm((second - first)[:, :2] * scale, axis=1)
    kinks[:, 2] += creasing * length * 4 * along * (1 - along) * rng.laplace(size=len(edges))
    six = np.hstack([faces, len(points) + index.reshape(-1, 3)])
    return np.vstack([points, kinks]), six[:, [0, 3, 5, 3, 1, 4, 5, 4, 2, 3, 4, 5]].reshape(-1, 3)
