"""A setup as the plain numbers and arrays from which the worker builds a Blender scene."""

from typing import Any

import numpy as np

from procam.errors import ProcamError
from procam.simulator.scene.build import build_scene
from procam.simulator.scene.parts import Part
from procam.simulator.setup import Setup

MIN_IMAGE_SIDE_PX = 4


def stage(setup: Setup) -> dict[str, Any]:
    """Everything that the linear stage depends on."""
    if min(setup.camera.width_px, setup.camera.height_px) < MIN_IMAGE_SIDE_PX:
        raise ProcamError(
            f"camera: Blender needs a width_px and height_px of {MIN_IMAGE_SIDE_PX} or more"
        )
    parts = build_scene(setup)
    textures = {id(part.albedo): part.albedo for part in parts}
    return {
        "camera": vars(setup.camera.lens()),
        "projector": vars(setup.projector.lens()),
        "brightness": setup.projector.brightness,
        "pixel_gap": setup.projector.pixel_gap,
        "ambient": setup.ambient.model_dump(),
        "textures": list(textures.values()),
        "parts": [_part(part, list(textures).index(id(part.albedo))) for part in parts],
    }


def _part(part: Part, texture: int) -> dict[str, Any]:
    material, triangles = part.material, part.triangles
    return {
        "name": part.name,
        "vertices_m": triangles.vertices_m.astype(np.float32),
        "faces": triangles.faces.astype(np.int32),
        "normals": triangles.normals.astype(np.float32),
        "uv": triangles.uv.astype(np.float32),
        "texture": texture,
        "diffuse_weight": material.diffuse_weight,
        "gloss_weight": material.gloss_weight,
        "transmission_weight": material.transmission_weight,
        "alpha": material.alpha,
        "is_mirror": material.is_mirror,
        "metal": material.metal,
        "medium": material.subsurface and material.subsurface.model_dump(),
    }
