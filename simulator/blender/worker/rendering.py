"""Rendering the scene that was built, one layer at a time."""

import tempfile
from pathlib import Path

import bpy
import numpy as np
from numpy.typing import NDArray

from procam.simulator.blender.worker import projector
from procam.simulator.blender.worker.nodes import pixels
from procam.simulator.blender.worker.scene import MOST_BOUNCES


def render(
    emitted: NDArray[np.float32], layers: list[str], samples_per_pixel: int, seed: int
) -> NDArray[np.float32]:
    """``(len(layers), H, W, 3)`` radiance. All the projected layers follow the same paths."""
    scene = bpy.context.scene
    scene.cycles.samples, scene.cycles.seed = samples_per_pixel, seed
    # Cycles knows a kept image by its address, which a later frame's may get. Turning this off
    # frees what was kept, so that only the layers of one frame share it.
    scene.render.use_persistent_data = False
    scene.render.use_persistent_data = True
    projector.project(emitted)
    images = []
    for layer in layers:
        _isolate(layer)
        images.append(_render_once())
    return np.stack(images)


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
