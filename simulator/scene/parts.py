"""A scene as every back end takes it: triangle meshes in world space, each with one material."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from procam.simulator.setup.materials import Material


@dataclass(frozen=True, eq=False)
class Triangles:
    """Faces wind counter-clockwise seen from outside. Sharp edges have split vertices."""

    vertices_m: NDArray[np.floating]
    """``(V, 3)``"""
    faces: NDArray[np.integer]
    """``(F, 3)``"""
    normals: NDArray[np.floating]
    """``(V, 3)`` unit shading normals."""
    uv: NDArray[np.floating]
    """``(V, 2)``; (0, 0) is the texture's top left corner."""


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    """Where it comes from in the setup, such as ``objects[2]``."""
    triangles: Triangles
    material: Material
    """Its ``albedo`` and ``bump`` are already applied; back ends read the rest."""
    albedo: NDArray[np.float32]
    """``(H, W, 3)`` linear, top row first, bilinear and repeating. A plain colour is 1×1."""
