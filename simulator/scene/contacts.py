"""What a part that holds a medium needs: to be closed, and clear of what it rests on."""

from dataclasses import replace

import numpy as np

from procam.errors import ProcamError
from procam.simulator.scene.parts import Part, Triangles
from procam.simulator.scene.triangles import Array, area_vectors, open_edges, unit, weld

GAP_M = 2e-4
"""Between surfaces that touch. Without it, rounding decides which of the two a ray meets."""

_FLAT_SHARE = 0.02
_PARALLEL = 1 - 1e-6


def check_closed(part: Part) -> None:
    if edges := open_edges(part.triangles):
        raise ProcamError(
            f"material.subsurface needs a closed surface, but this one is open along {edges} "
            "edges; close its holes or use a box, sphere or cylinder, or remove subsurface"
        )


def cleared(part: Part, others: list[Part]) -> Part:
    """Draw back, by ``GAP_M``, each flat side that lies in the surface of another part."""
    mesh = part.triangles
    low, high = mesh.vertices_m.min(axis=0) - GAP_M, mesh.vertices_m.max(axis=0) + GAP_M
    near = [
        other.triangles
        for other in others
        if (other.triangles.vertices_m.max(axis=0) > low).all()
        and (other.triangles.vertices_m.min(axis=0) < high).all()
    ]
    vertices_m = mesh.vertices_m.copy()
    for normal, offset_m in _flat_sides(mesh) if near else ():
        if any(_lies_in(other, normal, offset_m) for other in near):
            heights_m = mesh.vertices_m @ normal - offset_m
            gap_m = min(GAP_M, np.ptp(heights_m) / 10)
            vertices_m[np.abs(heights_m) < gap_m / 2] -= gap_m * normal
    return replace(part, triangles=replace(mesh, vertices_m=vertices_m))


def _flat_sides(mesh: Triangles) -> list[tuple[Array, float]]:
    """The planes that each hold a fair share of the surface."""
    vectors = area_vectors(mesh.vertices_m, mesh.faces)
    normals, areas = unit(vectors), np.linalg.norm(vectors, axis=1)
    offsets_m = np.sum(normals * mesh.vertices_m[mesh.faces[:, 0]], axis=1)
    planes = weld(np.column_stack([normals * 1e3, offsets_m / GAP_M]).round())
    large = np.flatnonzero(np.bincount(planes, areas) > _FLAT_SHARE * areas.sum())
    faces = [np.argmax(planes == plane) for plane in large]
    return [(normals[face], offsets_m[face]) for face in faces]


def _lies_in(mesh: Triangles, normal: Array, offset_m: float) -> bool:
    inside = np.abs(mesh.vertices_m @ normal - offset_m) < GAP_M / 4
    faces = mesh.faces[inside[mesh.faces].all(axis=1)]
    return bool(np.any(np.abs(unit(area_vectors(mesh.vertices_m, faces)) @ normal) > _PARALLEL))
