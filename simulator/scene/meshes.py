"""A user's mesh as parts: wound outward, shaded smoothly, and fine enough for a bump."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import trimesh
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from procam.errors import ProcamError
from procam.simulator.scene.mesh_colours import merged
from procam.simulator.scene.mesh_files import read_mesh
from procam.simulator.scene.parts import Part, Triangles
from procam.simulator.scene.pieces import piece, plain_albedo
from procam.simulator.scene.triangles import (
    Array,
    area_vectors,
    check_size,
    face_normals,
    open_edges,
    unit,
    unshared,
    volume_m3,
    weld,
)
from procam.simulator.setup.objects import Mesh

CREASE_DEG = 45.0


def mesh_parts(described: Mesh, name: str) -> list[Part]:
    """One part for each of the file's materials; a single one if it holds a medium."""
    material = described.material
    found, files = read_mesh(described)
    if files.missing and material.albedo is None:
        raise ProcamError(
            f"{described.path}: names {files.missing[0]}, which is unreadable or not in its "
            "folder; put it there, or give material.albedo"
        )
    if material.subsurface or material.albedo is not None:
        found = [merged(found, plain_albedo(material))]
    parts = []
    for loose, texture in found:
        mesh = _shaded(
            _wound_outward(loose) if material.subsurface else loose, described.crease_deg
        )
        parts.append(piece(name, partial(_subdivided, mesh), material, texture))
    return parts


def _wound_outward(loose: Triangles) -> Triangles:
    faces = loose.faces
    if open_edges(loose):
        places = weld(loose.vertices_m)
        vertices = np.empty((places.max() + 1, 3))
        vertices[places] = loose.vertices_m
        welded = trimesh.Trimesh(vertices, places[faces], process=False)
        if not welded.is_watertight:
            return loose
        trimesh.repair.fix_normals(welded, multibody=True)
        turned = area_vectors(vertices, np.array(welded.faces))
        flipped = np.sum(turned * area_vectors(loose.vertices_m, faces), axis=1) < 0
        faces = np.where(flipped[:, None], faces[:, ::-1], faces)
    elif volume_m3(loose) < 0:
        faces = faces[:, ::-1]
    return unshared(replace(loose, faces=faces))


def _shaded(loose: Triangles, crease_deg: float | None) -> Triangles:
    """Give every corner a normal on its face's outer side, then share the vertices that agree."""
    flat = face_normals(loose.vertices_m, loose.faces)
    places = weld(loose.vertices_m)
    facing = np.sum(loose.normals * flat, axis=1).reshape(-1, 3).sum(axis=1).repeat(3)
    normals = loose.normals * np.sign(facing)[:, None] * (crease_deg is None)
    if (absent := ~normals.any(axis=1)).any():
        limit_deg = CREASE_DEG if crease_deg is None else crease_deg
        normals[absent] = _smooth_normals(loose, flat, places, limit_deg)[absent]
    kinds = weld(np.column_stack([places, normals, loose.uv]))
    _, first, index = np.unique(kinds, return_index=True, return_inverse=True)
    return Triangles(loose.vertices_m[first], index.reshape(-1, 3), normals[first], loose.uv[first])


def _smooth_normals(loose: Triangles, flat: Array, places: Array, crease_deg: float) -> Array:
    """Average the faces' normals across the edges that bend by less than ``crease_deg``."""
    following = np.roll(loose.faces, -1, axis=1).ravel()
    keys = places * len(places) + places[following]
    opposite = places[following] * len(places) + places
    order = np.argsort(keys)
    twin = order[np.searchsorted(keys, opposite, sorter=order).clip(max=len(keys) - 1)]
    bend = np.sum(flat * flat[twin], axis=1)
    smooth = np.flatnonzero((keys[twin] == opposite) & (bend > math.cos(math.radians(crease_deg))))
    links = coo_array((np.ones(len(smooth)), (smooth, following[twin[smooth]])), (len(keys),) * 2)
    _, fans = connected_components(links, directed=False)
    # Weighting by angle makes the normal independent of how a polygon was cut into triangles.
    edges = unit(loose.vertices_m[following] - loose.vertices_m)
    angles = np.arccos(np.clip(-np.sum(edges * edges[following[following]], axis=1), -1, 1))
    normals = unit(np.stack([np.bincount(fans, angles * n) for n in flat.T], axis=1))
    normals[~normals.any(axis=1)] = (0, 0, 1)
    return normals[fans]


def _subdivided(mesh: Triangles, step_m: float) -> Triangles:
    """Split every face alike, which keeps a closed mesh closed, until most edges are short."""
    corners = mesh.vertices_m[mesh.faces]
    lengths_m = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).mean(axis=1)
    areas = np.linalg.norm(area_vectors(mesh.vertices_m, mesh.faces), axis=1) + 1e-300
    splits = round(math.log2(max(1, np.average(lengths_m, weights=areas) / step_m)))
    check_size(len(mesh.faces) * 4.0**splits, "raise material.bump.size_m, or remesh evenly")
    values, faces = np.hstack([mesh.vertices_m, mesh.normals, mesh.uv]), mesh.faces
    for _ in range(splits):
        values, faces = trimesh.remesh.subdivide(values, faces)
    return Triangles(values[:, :3], faces, unit(values[:, 3:6]), values[:, 6:])
