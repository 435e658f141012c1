"""Reading users' OBJ, PLY, STL and glTF files, and the files that those name."""

import hashlib
import io
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from procam.errors import ProcamError
from procam.simulator.scene.mesh_colours import Loose, coloured
from procam.simulator.scene.obj import plain_mtl, plain_obj
from procam.simulator.scene.parts import Triangles
from procam.simulator.scene.textures import FORMATS
from procam.simulator.scene.triangles import (
    Array,
    check_size,
    unit,
    unshared,
    weld,
)
from procam.simulator.setup.objects import Mesh

MAX_FILE_BYTES = 2**31
MESH_FORMATS = ("obj", "ply", "stl", "gltf", "glb")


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
    found, files = read_mesh(Mesh(path=path))
    vertices = np.concatenate([loose.vertices_m for loose, _ in found])
    is_coloured = not files.missing and all(texture is not None for _, texture in found)
    bounds = np.array([vertices.min(axis=0), vertices.max(axis=0)])
    return MeshFacts(bounds, is_coloured, tuple(sorted(files.found)))


def companion_checksums(path: Path) -> list[str]:
    """None for a mesh that cannot be read, which its trace will report."""
    try:
        names, files = inspect_mesh(path).companions, Companions(path)
        return [hashlib.sha256(files.get(name)).hexdigest() for name in names]
    except (ProcamError, OSError):
        return []


class Companions(trimesh.resolvers.FilePathResolver):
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


def read_mesh(described: Mesh) -> tuple[list[Loose], Companions]:
    """The faces of each of the file's materials, scaled to metres."""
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
    companions, content, fix = Companions(path), path.read_bytes(), f"decimate {path}"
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
        found = [_loose(mesh, matrix, described) for mesh, matrix in meshes]
    except ProcamError:
        raise
    except Exception as error:  # trimesh has no error of its own for a damaged file.
        lost = [name for name in companions.missing if name.lower().endswith(".bin")]
        fix = f"put {lost[0]} beside it" if lost else "copy it again, or export it uncompressed"
        raise ProcamError(f"{path}: not readable as {kind}; {fix}") from error
    if not (found := [pair for pair in found if len(pair[0].faces)]):
        raise ProcamError(f"{path}: holds no triangles; export a surface, uncompressed, not points")
    return found, companions


def _loose(mesh: Any, matrix: Array, described: Mesh) -> Loose:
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
    loose = unshared(Triangles(vertices, corners, normals, uv))
    if described.material.albedo is not None or not len(corners):
        return loose, None
    return coloured(loose, mesh.visual, corners, kept, described.path)
