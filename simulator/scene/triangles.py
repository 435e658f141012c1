"""Making, joining, moving and measuring triangle meshes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from procam.errors import ProcamError
from procam.simulator.scene.parts import Triangles

Array = NDArray[Any]

MAX_TRIANGLES = 20_000_000
TURN_RAD = np.radians(2.8)
"""How far a normal turns from one vertex to the next: √2 × the 2° it may stray from a face's."""


def check_size(count: float, fix: str) -> None:
    """Refuse a mesh that is too large, before it is made."""
    if count > MAX_TRIANGLES:
        raise ProcamError(f"{count:,.0f} triangles, over the limit of {MAX_TRIANGLES:,}; {fix}")


def unit(vectors: Array) -> Array:
    """Vectors of length 1 along the last axis; zero stays zero."""
    length = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    return vectors / np.where(length > 0, length, 1)


def area_vectors(vertices: Array, faces: Array) -> Array:
    """Each face's normal times its area."""
    a, b, c = (vertices.take(corner, axis=0) for corner in faces.T)
    return np.cross(b - a, c - a) / 2


def weld(rows: Array) -> Array:
    """An index for each row, counted from 0, that equal rows share."""
    order = np.lexsort(rows.T)
    index = np.zeros(len(rows), dtype=np.int64)
    index[order[1:]] = np.cumsum(np.diff(rows[order], axis=0).any(axis=1))
    return index


def mean_normals(vertices: Array, faces: Array, groups: Array) -> Array:
    """For each vertex, the mean normal of the faces around the vertices of its group."""
    corners = groups[faces].ravel()
    sums = [
        np.bincount(corners, np.repeat(component, 3), minlength=groups.max() + 1)
        for component in area_vectors(vertices, faces).T
    ]
    return unit(np.stack(sums, axis=1))[groups]


def lattice_faces(rows: int, columns: int) -> Array:
    """Two faces per cell, toward a viewer who sees rows run downward and columns rightward."""
    top = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).reshape(-1, 1)
    return (top + np.array([0, columns, 1, 1, columns, columns + 1])).reshape(-1, 3)


def lattice_normals(points: Array) -> Array:
    """The normals of a smooth surface, from its ``(rows, columns, 3)`` points."""
    down, across = np.gradient(points, axis=(0, 1), edge_order=min(2, min(points.shape[:2]) - 1))
    return unit(np.cross(down, across))


def lattice(points: Array, normals: ArrayLike, u: ArrayLike, v: ArrayLike) -> Triangles:
    """A mesh through ``(rows, columns, 3)`` points. The other arguments broadcast to them."""
    uv = np.empty((*points.shape[:2], 2))
    uv[..., 0], uv[..., 1] = u, v
    return Triangles(
        vertices_m=points.reshape(-1, 3),
        faces=lattice_faces(*points.shape[:2]),
        normals=np.broadcast_to(normals, points.shape).reshape(-1, 3),
        uv=uv.reshape(-1, 2),
    )


def unshared(mesh: Triangles) -> Triangles:
    """The same surface, with three vertices of its own for each face."""
    corners = mesh.faces.ravel()
    faces = np.arange(len(corners)).reshape(-1, 3)
    return Triangles(mesh.vertices_m[corners], faces, mesh.normals[corners], mesh.uv[corners])


def face_normals(vertices: Array, faces: Array) -> Array:
    """The normal of each face, once for each of its corners."""
    return np.repeat(unit(area_vectors(vertices, faces)), 3, axis=0)


def faceted(vertices: Array, faces: Array, uv: Array) -> Triangles:
    """A mesh in which every edge is sharp."""
    loose = unshared(Triangles(vertices, faces, 0 * vertices, uv))
    return replace(loose, normals=face_normals(vertices, faces))


def joined(meshes: Sequence[Triangles]) -> Triangles:
    starts = np.cumsum([0, *(len(mesh.vertices_m) for mesh in meshes[:-1])])
    return Triangles(
        vertices_m=np.concatenate([mesh.vertices_m for mesh in meshes]),
        faces=np.concatenate([m.faces + start for m, start in zip(meshes, starts, strict=True)]),
        normals=np.concatenate([mesh.normals for mesh in meshes]),
        uv=np.concatenate([mesh.uv for mesh in meshes]),
    )


def rotation(angles_deg: ArrayLike) -> Array:
    """The matrix that turns about the world's x, then y, then z."""
    (cx, cy, cz), (sx, sy, sz) = np.cos(np.radians(angles_deg)), np.sin(np.radians(angles_deg))
    about_x = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_z = np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]])
    return about_z @ about_y @ about_x


def moved(
    mesh: Triangles, position_m: ArrayLike = (0, 0, 0), rotation_deg: ArrayLike = (0, 0, 0)
) -> Triangles:
    """Turned, then shifted."""
    turn = rotation(rotation_deg)
    # Unlike a BLAS product, einsum rounds every row alike, so split vertices stay equal.
    return replace(
        mesh,
        vertices_m=np.einsum("ij,nj->ni", turn, mesh.vertices_m) + np.asarray(position_m),
        normals=mesh.normals @ turn.T,
    )


def open_edges(mesh: Triangles) -> int:
    """How many edges lack a neighbour that runs the other way; 0 if the mesh is closed."""
    starts = weld(mesh.vertices_m)[mesh.faces]
    ends = np.roll(starts, -1, axis=1)
    edges = np.minimum(starts, ends) * len(mesh.vertices_m) + np.maximum(starts, ends)
    _, index = np.unique(edges.ravel(), return_inverse=True)
    return int(np.count_nonzero(np.bincount(index, np.sign(ends - starts).ravel())))


def volume_m3(mesh: Triangles) -> float:
    """What a closed mesh holds; negative if its faces wind inward."""
    centred = mesh.vertices_m - mesh.vertices_m.mean(axis=0)
    return float(np.sum(centred[mesh.faces[:, 0]] * area_vectors(centred, mesh.faces)) / 3)
