"""A mesh file's materials, face colours and vertex colours, each as a texture."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from numpy.typing import NDArray

from procam.errors import ProcamError
from procam.simulator.scene.parts import Triangles
from procam.simulator.scene.textures import FORMATS, decoded, linear_texture
from procam.simulator.scene.triangles import (
    Array,
    joined,
)

Texture = NDArray[np.float32]
# Faces with three vertices of their own, and the texture that the file gives them, if any.
# The normals are the file's, or zero.
Loose = tuple[Triangles, Texture | None]


def coloured(loose: Triangles, visual: Any, corners: Array, kept: Array, source: Path) -> Loose:
    """Give ``loose`` the colours of trimesh's ``visual``.

    Its faces are those of the file that were ``kept``, and have the file's vertices ``corners``.
    """
    texture = _material_texture(visual.material, source) if visual.kind == "texture" else None
    if visual.kind == "face":
        return painted(loose, decoded(visual.face_colors[kept, None, :3]).repeat(3, axis=1))
    colours = _vertex_colours(visual, linear=source.suffix.lower() in (".gltf", ".glb"))
    if colours is None or (texture is not None and texture.size > 3):
        return loose, texture
    return painted(loose, colours[corners] * (1 if texture is None else texture))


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


def painted(loose: Triangles, colours: Array) -> Loose:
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


def merged(found: list[Loose], plain: float) -> Loose:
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
    return painted(whole, np.concatenate(colours).reshape(-1, 3, 3))
