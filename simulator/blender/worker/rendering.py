"""Rendering the scene that was built, one layer at a time."""

import tempfile
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from procam.simulator.blender.worker import projector
from procam.simulator.blender.worker.nodes import pixels
from procam.simulator.blender.worker.scene import MOST_BOUNCES


def show(emitted: NDArray[np.float32]) -> None:
    """Start a frame. Its first render loads the scene into Cycles, and the others reuse that."""
    settings = bpy.context.scene.render
    # Cycles knows a kept image by its address, which a later frame's may get. Turning this off
    # frees what was kept.
    settings.use_persistent_data = False
    settings.use_persistent_data = True
    projector.project(emitted)


def render(layers: list[str], settings: dict[str, Any]) -> NDArray[np.float32]:
    """``(len(layers), H, W, 3)`` radiance. All the projected layers follow the same paths.

    Args:
        settings: Properties of ``scene.cycles``, such as ``samples`` and ``seed``.
    """
    for name, value in settings.items():
        setattr(bpy.context.scene.cycles, name, value)
    images = []
    for layer in layers:
        _isolate(layer)
        images.append(_render_once())
    return np.stack(images)


def crop(rows: list[int], columns: list[int]) -> None:
    """From now on render only these, each given as a start and a stop."""
    settings = bpy.context.scene.render
    settings.use_border = settings.use_crop_to_border = True
    width, height = settings.resolution_x, settings.resolution_y
    # Blender counts rows upward, and rounds a border down to whole pixels.
    settings.border_min_x, settings.border_max_x = ((x + 0.25) / width for x in columns)
    settings.border_max_y, settings.border_min_y = (1 - (y - 0.25) / height for y in rows)


def _isolate(layer: str) -> None:
    scene, ambient = bpy.context.scene, layer == "ambient"
    projector.light_only(layer)
    for placed in scene.objects:
        if placed.type == "LIGHT":
            placed.hide_render = (placed.name == projector.NAME) == ambient
    scene.world.node_tree.nodes["Background"].inputs["Strength"].default_value = float(ambient)
    # The projector's shader decides which paths count. These limits only save tracing the others.
    scene.cycles.max_bounces = 0 if layer == "direct" else MOST_BOUNCES
    scene.cycles.transmission_bounces = 0 if layer == "interreflection" else MOST_BOUNCES


def _render_once() -> NDArray[np.float32]:
    # Python cannot read the render result itself. An EXR file bypasses the view transform.
    settings = bpy.context.scene.render
    settings.filepath = str(Path(tempfile.gettempdir()) / "frame.exr")
    settings.image_settings.file_format = "OPEN_EXR"
    settings.image_settings.color_depth, settings.image_settings.exr_codec = "32", "NONE"
    bpy.ops.render.render(write_still=True)
    image = bpy.data.images.load(settings.filepath)
    radiance = pixels(image)[..., :3]
    bpy.data.images.remove(image)
    return radiance
