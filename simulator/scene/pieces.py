"""A shape and its material become a part."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from procam.simulator.scene.bump import bump_step_m, bumped
from procam.simulator.scene.parts import Part, Triangles
from procam.simulator.scene.prints import draw_print
from procam.simulator.scene.textures import read_texture
from procam.simulator.scene.triangles import area_vectors
from procam.simulator.setup.materials import Material, Print

Shape = Callable[[float], Triangles]
"""Makes a mesh whose vertices are no farther apart than the given distance."""


def piece(
    name: str,
    shape: Shape,
    material: Material,
    own_albedo: NDArray[np.float32] | None = None,
    print_side: int = 512,
) -> Part:
    """Apply the material's bump and albedo. Without the latter, ``own_albedo`` is kept."""
    mesh = shape(math.inf)
    if material.bump:
        mesh = bumped(shape(bump_step_m(material.bump, mesh)), material.bump)
    match material.albedo:
        case Print() as design:
            mesh, albedo = _unstretched(mesh), draw_print(design, print_side)
        case Path() as path:
            albedo = read_texture(path)
        case None if own_albedo is not None:
            albedo = own_albedo
        case None:
            albedo = np.full((1, 1, 3), plain_albedo(material), dtype=np.float32)
        case colour:
            albedo = np.array([[colour]], dtype=np.float32)
    return Part(name, mesh, material, albedo)


def plain_albedo(material: Material) -> float:
    """The albedo of a surface that is given none."""
    return 1.0 if material.metal or material.subsurface else 0.8


def _unstretched(mesh: Triangles) -> Triangles:
    """Crop the texture's shorter direction, so that a round dot is printed round."""
    # An odd stride meets both kinds of face in a lattice.
    faces = mesh.faces[:: len(mesh.faces) // 2000 | 1]
    points, uv = (
        values[faces[:, 1:]] - values[faces[:, :1]] for values in (mesh.vertices_m, mesh.uv)
    )
    # The metres per unit of u and of v, each times the face's area in the texture.
    spans = [
        np.linalg.norm(
            points[:, 0] * uv[:, 1, other, None] - points[:, 1] * uv[:, 0, other, None], axis=1
        )
        for other in (1, 0)
    ]
    weights = np.linalg.norm(area_vectors(mesh.vertices_m, faces), axis=1)
    aspect = np.sum(weights * spans[0]) / max(np.sum(weights * spans[1]), 1e-300)
    if aspect == 0:
        return mesh
    return replace(mesh, uv=mesh.uv * (min(1, aspect), min(1, 1 / aspect)))
