"""From a setup's objects to parts in world space."""

from dataclasses import replace
from functools import partial

import numpy as np

from procam.errors import ProcamError
from procam.simulator.scene import shapes
from procam.simulator.scene.boxes import box_stack
from procam.simulator.scene.contacts import check_closed, cleared
from procam.simulator.scene.parts import Part, Triangles
from procam.simulator.scene.pieces import Shape, piece
from procam.simulator.scene.reliefs import relief
from procam.simulator.scene.still_life import still_life
from procam.simulator.scene.triangles import check_size, moved
from procam.simulator.setup import Setup, objects


def build_scene(setup: Setup) -> list[Part]:
    """Every object as float32 triangles with a linear texture.

    Parts that hold a medium are closed and wind outward. Raises ``ProcamError``, naming the
    object, for a file that cannot be read, a medium in an open surface, or too many triangles.
    """
    parts: list[Part] = []
    for index, described in enumerate(setup.objects):
        name = f"objects[{index}]"
        try:
            for part in _parts(described, name):
                if part.material.subsurface:
                    check_closed(part)
                placed = moved(part.triangles, described.position_m, described.rotation_deg)
                parts.append(replace(part, triangles=placed))
            check_size(sum(len(part.triangles.faces) for part in parts), "simplify the scene")
        except ProcamError as error:
            raise ProcamError(f"{name}: {error}") from None
    for index, part in enumerate(parts):
        if part.material.subsurface:
            parts[index] = cleared(part, parts[:index] + parts[index + 1 :])
    return [replace(part, triangles=_compact(part.triangles)) for part in parts]


def _parts(described: objects.SceneObject, name: str) -> list[Part]:
    shape: Shape
    match described:
        case objects.Rectangle():
            shape = partial(shapes.rectangle, described.size_m)
        case objects.Relief():
            shape = partial(relief, described)
        case objects.Corner():
            shape = partial(shapes.corner, described.size_m, described.angle_deg)
        case objects.Cap():
            outward = 1 if described.shape == "dome" else -1
            shape = partial(shapes.cap, described.radius_m, outward * described.depth_m)
        case objects.Sphere():
            shape = partial(shapes.sphere, described.radius_m)
        case objects.Cylinder():
            shape = partial(shapes.cylinder, described.radius_m, described.height_m)
        case objects.Box():
            shape = partial(shapes.box, described.size_m)
        case objects.BoxStack():
            return box_stack(described, name)
        case objects.StillLife():
            return still_life(described, name)
        case objects.Mesh():
            # trimesh is slow to import, and most setups have no use for it.
            from procam.simulator.scene.meshes import mesh_parts

            return mesh_parts(described, name)
    return [piece(name, shape, described.material)]


def _compact(mesh: Triangles) -> Triangles:
    return Triangles(
        vertices_m=np.ascontiguousarray(mesh.vertices_m, dtype=np.float32),
        faces=np.ascontiguousarray(mesh.faces, dtype=np.int32),
        normals=np.ascontiguousarray(mesh.normals, dtype=np.float32),
        uv=np.ascontiguousarray(mesh.uv, dtype=np.float32),
    )
