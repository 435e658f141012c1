"""Exact shapes as triangles. ``step_m`` bounds the spacing of vertices, for a bump to move."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from procam.simulator.scene.parts import Triangles
from procam.simulator.scene.triangles import TURN_RAD, Array, joined, lattice, moved, unit

# For each side of a box: the axis and direction of its texture's right, then of its down.
_SIDES = [
    ((0, 1), (1, -1)),
    ((0, -1), (1, -1)),
    ((2, -1), (1, -1)),
    ((2, 1), (1, -1)),
    ((0, 1), (2, 1)),
    ((0, 1), (2, -1)),
]


def fractions(length_m: float, step_m: float, turn_rad: float = 0) -> Array:
    """Even steps from 0 to 1 along a curve of this length that turns by this much."""
    return np.linspace(0, 1, math.ceil(max(1, length_m / step_m, turn_rad / TURN_RAD)) + 1)


def rectangle(size_m: Sequence[float], step_m: float = math.inf) -> Triangles:
    u, v = np.meshgrid(*(fractions(side, step_m) for side in size_m))
    points = np.stack([(u - 0.5) * size_m[0], (0.5 - v) * size_m[1], 0 * u], axis=-1)
    return lattice(points, (0.0, 0.0, 1.0), u, v)


def corner(size_m: Sequence[float], angle_deg: float, step_m: float = math.inf) -> Triangles:
    """One texture spans both walls."""
    wall, turn_deg = rectangle(size_m, step_m), 90 - angle_deg / 2
    walls = []
    for side in (-1, 1):
        turned = moved(
            moved(wall, (side * size_m[0] / 2, 0, 0)), rotation_deg=(0, -side * turn_deg, 0)
        )
        walls.append(replace(turned, uv=wall.uv * (0.5, 1) + (0.5 * (side > 0), 0)))
    return joined(walls)


def box(size_m: Sequence[float], step_m: float = math.inf) -> Triangles:
    """Each side shows the whole texture."""
    ticks = [(fractions(side, step_m) - 0.5) * side for side in size_m]
    sides = []
    for (across, right), (along, down) in _SIDES:
        normal = np.cross(np.eye(3)[along] * down, np.eye(3)[across] * right)
        x, y = np.meshgrid(ticks[across][::right], ticks[along][::down])
        points = np.tile(normal * size_m / 2, (*x.shape, 1))
        points[..., across], points[..., along] = x, y
        u, v = 0.5 + right * x / size_m[across], 0.5 + down * y / size_m[along]
        sides.append(lattice(points, normal, u, v))
    return joined(sides)


def lathe(radii_m: Array, heights_m: Array, around: Array) -> Triangles:
    """A smooth profile, top first, spun about y. The texture's seam is at the back."""
    run, rise = (np.gradient(c, edge_order=2 if len(c) > 2 else 1) for c in (radii_m, heights_m))
    rise = np.where(radii_m == 0, 0, rise)
    # The last column repeats the first exactly, which keeps the mesh closed.
    angle = 2 * np.pi * (around % 1 - 0.5)
    outward = np.stack([np.sin(angle), 0 * angle, np.cos(angle)], axis=-1)
    up = np.array([0.0, 1.0, 0.0])
    points = radii_m[:, None, None] * outward + heights_m[:, None, None] * up
    normals = unit(run[:, None, None] * up - rise[:, None, None] * outward)
    walked = np.cumsum([0, *np.hypot(np.diff(radii_m), np.diff(heights_m))])
    mesh = lattice(points, normals, around, walked[:, None] / walked[-1])
    on_axis = np.repeat(radii_m == 0, len(around))
    return replace(mesh, faces=mesh.faces[on_axis[mesh.faces].sum(axis=1) < 2])


def circle(radius_m: float, step_m: float = math.inf) -> Array:
    """The ``around`` that ``lathe`` needs for this radius."""
    return fractions(2 * np.pi * radius_m, step_m, 2 * np.pi)


def sphere(radius_m: float, step_m: float = math.inf) -> Triangles:
    polar = np.pi * fractions(np.pi * radius_m, step_m, np.pi)
    radii = np.where(polar < np.pi, radius_m * np.sin(polar), 0)
    return lathe(radii, radius_m * np.cos(polar), circle(radius_m, step_m))


def cylinder(radius_m: float, height_m: float, step_m: float = math.inf) -> Triangles:
    """The texture wraps around the side, and lies flat on each end."""
    around = circle(radius_m, step_m)
    spoke, down = radius_m * fractions(radius_m, step_m), 0.5 - fractions(height_m, step_m)
    side = lathe(np.full_like(down, radius_m), height_m * down, around)
    level = np.full_like(spoke, height_m / 2)
    ends = joined([lathe(spoke, level, around), lathe(spoke[::-1], -level, around)])
    return joined([side, replace(ends, uv=0.5 + ends.vertices_m[:, ::2] / (2 * radius_m))])


def cap(radius_m: float, depth_m: float, step_m: float = math.inf) -> Triangles:
    """A dome, or for a negative depth a bowl, with the texture flat across it."""
    ball_m = (radius_m**2 + depth_m**2) / (2 * abs(depth_m))
    rim_rad = 2 * math.atan2(abs(depth_m), radius_m)
    share = fractions(ball_m * rim_rad, step_m, max(rim_rad, 2 * TURN_RAD))
    heights = math.copysign(ball_m, depth_m) * (np.cos(share * rim_rad) - math.cos(rim_rad))
    radii = ball_m * np.sin(share * rim_rad)
    mesh = moved(lathe(radii, heights, circle(radii.max(), step_m)), rotation_deg=(90, 0, 0))
    return replace(mesh, uv=0.5 + unit(mesh.vertices_m[:, :2]) * (0.5, -0.5) * mesh.uv[:, 1:])
