"""Meshes and textures from .blend files, as ordinary files that any back end reads.

Each is named by its content, so an edited .blend file never meets a stale one.
"""

import hashlib
import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from procam.files import cache_folder, replacing

_PLY_HEADER = """ply
format binary_little_endian 1.0
element vertex {vertices}
{properties}
element face {faces}
property list uchar int vertex_indices
end_header
"""


def cached_mesh(name: str, corners: NDArray[np.float32]) -> Path:
    """A PLY file, from the position, normal and UV of each triangle's corners: ``(3 F, 8)``."""
    faces = np.empty(len(corners) // 3, [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, np.arange(len(corners)).reshape(-1, 3)
    properties = "\n".join(f"property float {key}" for key in "x y z nx ny nz s t".split())  # noqa: SIM905
    header = _PLY_HEADER.format(vertices=len(corners), properties=properties, faces=len(faces))
    content = header.encode() + corners.astype("<f4").tobytes() + faces.tobytes()
    return _store(re.sub(r"\W+", "_", name)[:40] or "mesh", content, ".ply")


def cached_texture(texels: NDArray[Any]) -> Path:
    """A PNG file, from 8-bit sRGB codes or, with 16 bits, from linear floats."""
    if texels.dtype != np.uint8:
        import torch

        from procam.colour import linear_to_srgb

        encoded = linear_to_srgb(torch.from_numpy(np.nan_to_num(texels).clip(0, 1)))
        texels = (65535 * encoded).round().numpy().astype(np.uint16)
    _, content = cv2.imencode(".png", texels[..., ::-1])
    return _store("texture", content.tobytes(), ".png")


def _store(stem: str, content: bytes, suffix: str) -> Path:
    folder = cache_folder("blend").absolute()
    path = folder / f"{stem}-{hashlib.sha256(content).hexdigest()[:24]}{suffix}"
    if not path.is_file():
        folder.mkdir(parents=True, exist_ok=True)
        # Another process may be loading the same file.
        with replacing(path) as partial:
            partial.write_bytes(content)
    return path
