"""A Blender mesh and its images as plain arrays."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from procam.errors import ProcamError
from procam.simulator.blender.worker.nodes import pixels
from procam.simulator.blender.worker.reading_materials import Reading


def material_slots(mesh: Any) -> NDArray[np.int32]:
    """That of each triangle."""
    return _values(mesh.loop_triangles, "material_index", 1, np.int32)[:, 0]


def read_corners(
    mesh: Any, chosen: NDArray[np.bool_], matrix: NDArray[np.float64], reading: Reading
) -> NDArray[np.float32]:
    """Position, normal and UV of each corner of the chosen triangles: ``(3 F, 8)``."""
    linear = matrix[:, :3]
    loops = _values(mesh.loop_triangles, "loops", 3, np.int32)[chosen]
    loops = loops[:, :: -1 if np.linalg.det(linear) < 0 else 1].ravel()
    vertices_m = _values(mesh.vertices, "co", 3) @ linear.T + matrix[:, 3]
    normals = _values(mesh.corner_normals, "vector", 3)[loops] @ np.linalg.pinv(linear)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
    default = next((layer for layer in mesh.uv_layers if layer.active_render), None)
    uv = np.zeros((len(loops), 2))
    if layer := mesh.uv_layers.get(reading.albedo.uv_map) or default:
        mapping = np.reshape(reading.albedo.mapping, (2, 3))
        uv = _values(layer.uv, "vector", 2)[loops] @ mapping[:, :2].T + mapping[:, 2]
    elif reading.albedo.image:
        reading.albedo_notes.append("one texel of its image, on a mesh with no UV map")
    index = _values(mesh.loops, "vertex_index", 1, np.int32)[loops, 0]
    return np.hstack([vertices_m[index], normals, uv], dtype=np.float32)


def piece(name: str, corners: NDArray[np.float32], reading: Reading) -> dict[str, Any]:
    return {
        "material": name,
        "corners": corners,
        "keys": reading.keys | {"albedo": reading.albedo.rgb},
        "image": reading.albedo.image and reading.albedo.image.name_full,
        "notes": reading.notes,
        "albedo_notes": reading.albedo_notes,
    }


def read_image(image: Any) -> NDArray[Any]:
    """``(H, W, 3)``: sRGB codes if that is what it holds, else linear floats."""
    if 0 in image.size:
        where = Path(bpy.path.abspath(image.filepath, library=image.library)).resolve()
        raise ProcamError(
            f"cannot read the image {where}; restore it, or use File > External Data > "
            "Pack Resources before saving"
        )
    values = pixels(image)[..., [0, 1, 2] if image.channels >= 3 else [0, 0, 0]]
    if image.is_float or image.colorspace_settings.name != "sRGB":
        return values
    return (values * 255).round().astype(np.uint8)


def _values(items: Any, name: str, width: int, dtype: Any = np.float32) -> NDArray[Any]:
    values = np.empty(len(items) * width, dtype)
    items.foreach_get(name, values)
    return values.reshape(-1, width)
