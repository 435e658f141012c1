"""Random relief as a real displacement of the mesh."""

import math
from dataclasses import replace

import numpy as np

from procam.simulator.scene.fields import Ripples
from procam.simulator.scene.parts import Triangles
from procam.simulator.scene.triangles import (
    TURN_RAD,
    area_vectors,
    check_size,
    mean_normals,
    unit,
    weld,
)
from procam.simulator.setup.materials import Bump

TRIANGLE_BUDGET = 400_000
"""Beyond this many triangles, a bump is sampled no finer than it takes to keep its shape."""
LEAST_STEPS_PER_BUMP = 5


def bump_step_m(bump: Bump, smooth: Triangles) -> float:
    """The spacing of vertices that this bump needs on this surface."""
    area_m2 = np.linalg.norm(area_vectors(smooth.vertices_m, smooth.faces), axis=1).sum()
    coarsest_m = bump.size_m / LEAST_STEPS_PER_BUMP
    check_size(2 * area_m2 / coarsest_m / coarsest_m, "raise material.bump.size_m")
    curvature = bump.height_m / 4 * (2 * np.pi / bump.size_m) ** 2
    return min(coarsest_m, max(TURN_RAD / curvature, math.sqrt(2 * area_m2 / TRIANGLE_BUDGET)))


def bumped(mesh: Triangles, bump: Bump) -> Triangles:
    """Heights have a standard deviation of a quarter of ``height_m``."""
    # Split vertices move together, so sharp edges and seams do not tear.
    places = weld(mesh.vertices_m)
    outward = unit(np.stack([np.bincount(places, n) for n in mesh.normals.T], axis=1))[places]
    ripples = Ripples(np.random.default_rng(bump.seed), dimensions=3, count=24)
    heights_m = bump.height_m / 4 * ripples(*(mesh.vertices_m.T / bump.size_m))
    vertices_m = mesh.vertices_m + heights_m[:, None] * outward
    groups = weld(np.column_stack([places, mesh.normals]))
    return replace(
        mesh, vertices_m=vertices_m, normals=mean_normals(vertices_m, mesh.faces, groups)
    )
