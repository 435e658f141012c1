"""Users' OBJ, PLY, STL and glTF files, with their own colours and textures."""

import hashlib
import io
import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from numpy.typing import NDArray
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from procam.errors import ProcamError
from procam.simulator.scene.obj import plain_mtl, plain_obj
from procam.simulator.scene.parts import Part, Triangles
from procam.simulator.scene.pieces import piece, plain_albedo
from procam.simulator.scene.textures import FORMATS, decoded, linear_texture
from procam.simulator.scene.triangles import (
    Array,
    area_vectors,
    check_size,
    joined,
    open_edges,
    unit,
    volume_m3,
    weld,
)
from procam.simulator.setup.objects import Mesh

MAX_FILE_BYTES = 2**31
MESH_FORMATS = ("obj", "ply", "stl", "gltf", "glb")
CREASE_DEG = 45.0

Texture = NDArray[np.float32]
# Faces with three vertices of their own, and the texture that the file gives them, if any.
# The normals are the file's, or zero.
Loose = tuple[Triangles, Texture | None]


def mesh_parts(described: Mesh, name: str) -> list[Part]:
    """One part for each of the file's materials; a single one if it holds a medium."""
    material = described.material
    found, files = _read(described)
    if files.missing and material.albedo is None:
        raise ProcamError(
            f"{described.path}: names {files.missing[0]}, which is unreadable or not in its "
            "folder; put it there, or give material.albedo"
        )
    if material.subsurface or material.albedo is not None:
        found = [_merged(found, plain_albedo(material))]
    parts = []
    for loose, texture in found:
        mesh = _shaded(
            _wound_outward(loose) if material.subsurface else loose, described.crease_deg
        )
        parts.append(piece(name, partial(_subdivided, mesh), material, texture))
    return parts


@dataclass(frozen=True, eq=False)
class MeshFacts:
    bounds: Array
    """``(2, 3)``: the least and the greatest coordinates, in the file's units."""
    is_coloured: bool
    """Whether all of it has colours of its own, and the files that they need."""
    companions: tuple[str, ...]
    """The materials, textures and buffers that it names."""


def inspect_mesh(path: Path) -> MeshFacts:
    """Raises ``ProcamError`` for a file that could not be traced."""
    changes = (entry.stat().st_ctime_ns for entry in (path, path.parent) if entry.exists())
    return _inspected(path, tuple(changes))


@lru_cache(maxsize=2**14)
def _inspected(path: Path, _changed_ns: tuple[int, ...]) -> MeshFacts:
    found, files = _read(Mesh(path=path))
    vertices = np.concatenate([loose.vertices_m for loose, _ in found])
    is_coloured = not files.missing and all(texture is not None for _, texture in found)
    bounds = np.array([vertices.min(axis=0), vertices.max(axis=0)])
    return MeshFacts(bounds, is_coloured, tuple(sorted(files.found)))


def companion_checksums(path: Path) -> list[str]:
    """None for a mesh that cannot be read, which its trace will report."""
    try:
        names, files = inspect_mesh(path).companions, _Companions(path)
        return [hashlib.sha256(files.get(name)).hexdigest() for name in names]
    except (ProcamError, OSError):
        return []


class _Companions(trimesh.resolvers.FilePathResolver):
    """Finds the files that a mesh names. It notes any failure, which trimesh would hide."""

    def __init__(self, source: Path) -> None:
        super().__init__(str(source))
        self.missing: list[str] = []
        self.found: set[str] = set()

    def get(self, name: str) -> bytes:
        try:
            found = super().get(name.replace("\\", "/"))
            suffix = Path(name.strip()).suffix.lower()
            if suffix not in (".mtl", ".bin"):
                Image.open(io.BytesIO(found), formats=FORMATS)
        except (OSError, ValueError):
            self.missing.append(name.strip())
            raise
        self.found.add(name)
        return plain_mtl(_utf8(found).decode()).encode() if suffix == ".mtl" else found


def _utf8(text: bytes) -> bytes:
    return text.decode("utf-8-sig", errors="replace").encode()


def _prepared(content: bytes, kind: str) -> bytes:
    if kind == "obj":
        return plain_obj(_utf8(content).decode()).encode()
    is_text = kind == "gltf" or (kind == "stl" and b"endsolid" in content[-256:].lower())
    return _utf8(content) if is_text else content


def _declared_faces(content: bytes, kind: str) -> int:
    """A lower bound that needs no parsing, which would take minutes and gigabytes at the limit."""
    if kind == "ply":
        declared = re.search(rb"^element face (\d+)", content[:4096], re.MULTILINE)
        return int(declared[1]) if declared else 0
    if kind == "stl":
        count = int.from_bytes(content[80:84], "little")
        return count if len(content) == 84 + 50 * count else content.count(b"endfacet")
    return content.count(b"\nf ") if kind == "obj" else 0


def _read(described: Mesh) -> tuple[list[Loose], _Companions]:
    path = described.path
    kind = path.suffix.lower().removeprefix(".")
    if kind not in MESH_FORMATS:
        raise ProcamError(
            f"{path}: not named as a mesh; export it as one of {', '.join(MESH_FORMATS)}"
        )
    if not path.is_file():
        raise ProcamError(f"{path}: no such file; restore it or name another mesh")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ProcamError(f"{path}: over {MAX_FILE_BYTES >> 30} GiB; decimate it")
    companions, content, fix = _Companions(path), path.read_bytes(), f"decimate {path}"
    check_size(declared := _declared_faces(content, kind), fix)
    try:
        stream = io.BytesIO(_prepared(content, kind))
        scene = trimesh.load_scene(stream, kind, companions, process=False)
        placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
        meshes = [(scene.geometry[key], matrix) for matrix, key in placed]
        meshes = [pair for pair in meshes if len(getattr(pair[0], "faces", ()))]
        count = sum(len(mesh.faces) for mesh, _ in meshes)
        check_size(count, fix)
        if kind == "ply" and count < declared:
            raise ProcamError(f"{path}: ends before its last face; copy or export it again")
        found = [_loose(mesh, matrix, described, kind) for mesh, matrix in meshes]
    except ProcamError:
        raise
    except Exception as error:  # trimesh has no error of its own for a damaged file.
        lost = [name for name in companions.missing if name.lower().endswith(".bin")]
        fix = f"put {lost[0]} beside it" if lost else "copy it again, or export it uncompressed"
        raise ProcamError(f"{path}: not readable as {kind}; {fix}") from error
    if not (found := [pair for pair in found if len(pair[0].faces)]):
        raise ProcamError(f"{path}: holds no triangles; export a surface, uncompressed, not points")
    return found, companions


def _loose(mesh: Any, matrix: Array, described: Mesh, kind: str) -> Loose:
    # einsum rounds every row alike, so vertices that are equal in the file stay equal.
    vertices = np.einsum("ij,nj->ni", matrix[:3, :3], mesh.vertices) + matrix[:3, 3]
    vertices *= described.scale
    if not np.isfinite(vertices).all():
        raise ProcamError(
            f"{described.path}: some vertices are not finite numbers; repair the mesh"
        )
    corners = np.array(mesh.faces)[:, :: -1 if np.linalg.det(matrix) < 0 else 1]
    places = weld(vertices)[corners]
    kept = (places != np.roll(places, 1, axis=1)).all(axis=1)
    corners = corners[kept]
    uv = getattr(mesh.visual, "uv", None)
    if uv is None or len(uv) != len(vertices):
        # As if projected along z.
        uv = (vertices - vertices.min(axis=0))[:, :2] / np.ptp(vertices[:, :2], axis=0).clip(1e-30)
    # trimesh makes up normals on request; only its cache tells whether the file had any.
    normals = mesh.vertex_normals if "vertex_normals" in mesh._cache else 0 * vertices
    normals = unit(np.nan_to_num(normals) @ np.linalg.pinv(matrix[:3, :3]))
    uv = np.nan_to_num(uv) * (1, -1) + (0, 1)
    loose = _unshared(Triangles(vertices, corners, normals, uv))
    if described.material.albedo is not None or not len(corners):
        return loose, None
    visual = mesh.visual
    texture = (
        _material_texture(visual.material, described.path) if visual.kind == "texture" else None
    )
    if visual.kind == "face":
        return _painted(loose, decoded(visual.face_colors[kept, None, :3]).repeat(3, axis=1))
    if (colours := _vertex_colours(visual, linear=kind in ("gltf", "glb"))) is None:
        return loose, texture
    if texture is not None and texture.size > 3:
        return loose, texture
    return _painted(loose, colours[corners] * (1 if texture is None else texture))


def _unshared(mesh: Triangles) -> Triangles:
    corners = mesh.faces.ravel()
    faces = np.arange(len(corners)).reshape(-1, 3)
    return Triangles(mesh.vertices_m[corners], faces, mesh.normals[corners], mesh.uv[corners])


def _vertex_colours(visual: Any, linear: bool) -> Array | None:
    if visual.kind == "vertex":
        codes = visual.vertex_colors[:, :3]
        return codes / 255 if linear else decoded(codes)
    # A glTF mesh that also has a material keeps them apart, in the file's own number type.
    if (values := getattr(visual, "vertex_attributes", {}).get("color")) is None:
        return None
    return values[:, :3] / (np.iinfo(values.dtype).max if values.dtype.kind == "u" else 1)


def _material_texture(material: Any, source: Path) -> Texture | None:
    if isinstance(material, trimesh.visual.material.PBRMaterial):
        image, codes = material.baseColorTexture, material.baseColorFactor
        factor = None if codes is None else codes[:3] / 255
    else:
        # trimesh makes up a gray 2×2 image for a file that has coordinates but no material.
        image = material.image if getattr(material.image, "format", None) else None
        # Its `diffuse` is rounded to 8 bits, which is too coarse for a dark linear colour.
        factor = material.kwargs.get("kd") if image is None else None
    tint = np.ones(3) if factor is None else np.clip(factor, 0, 1)
    if image is not None:
        if image.format not in FORMATS:
            raise ProcamError(f"{source}: holds a {image.format} texture; export it with PNG ones")
        return linear_texture(
            image.convert("RGB") if "A" in image.mode else image, source
        ) * tint.astype(np.float32)
    return None if factor is None else np.array([[tint]], dtype=np.float32)


def _painted(loose: Triangles, colours: Array) -> Loose:
    """Turn ``(F, 3, 3)`` colours at the corners into a texture with 2×2 texels for each face."""
    if (colours == colours[0, 0]).all():
        return loose, colours[:1, :1].astype(np.float32)
    side = math.ceil(math.sqrt(len(colours)))
    blocks = np.zeros((side * side, 4, 3), dtype=np.float32)
    # Bilinear interpolation is linear across the face if the fourth texel is b + c - a. The
    # corner to call a is the one that keeps this most nearly between 0 and 1.
    fourths = colours.sum(axis=1, keepdims=True) - 2 * colours
    first = np.abs(fourths - fourths.clip(0, 1)).sum(axis=2).argmin(axis=1)
    slots, faces = (np.arange(3) - first[:, None]) % 3, np.arange(len(colours))
    blocks[faces[:, None], slots] = colours
    blocks[faces, 3] = fourths[faces, first]
    texture = blocks.reshape(side, side, 2, 2, 3).swapaxes(1, 2).reshape(2 * side, 2 * side, 3)
    row, column = np.divmod(faces, side)
    texels = (
        2 * np.stack([column, row], axis=1)[:, None]
        + np.array([(0.5, 0.5), (1.5, 0.5), (0.5, 1.5)])[slots]
    )
    return replace(loose, uv=texels.reshape(-1, 2) / (2 * side)), texture.clip(0, 1)


def _merged(found: list[Loose], plain: float) -> Loose:
    """One mesh. Where several textures meet, each is kept only at the vertices."""
    if len(found) == 1:
        return found[0]
    whole = joined([loose for loose, _ in found])
    if all(texture is None for _, texture in found):
        return whole, None
    colours = []
    for loose, texture in found:
        texels = np.full((1, 1, 3), plain) if texture is None else texture
        column, row = ((loose.uv * (1 - 1e-9)) % 1 * texels.shape[1::-1]).astype(int).T
        colours.append(texels[row, column])
    return _painted(whole, np.concatenate(colours).reshape(-1, 3, 3))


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
    return _unshared(replace(loose, faces=faces))


def _shaded(loose: Triangles, crease_deg: float | None) -> Triangles:
    """Give every corner a normal on its face's outer side, then share the vertices that agree."""
    flat = np.repeat(unit(area_vectors(loose.vertices_m, loose.faces)), 3, axis=0)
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
