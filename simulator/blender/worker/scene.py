"""A staged setup as a Blender scene."""

from typing import Any

import bpy

from procam.simulator.blender.worker.axes import WORLD_TO_BLENDER
from procam.simulator.blender.worker.camera import add_camera
from procam.simulator.blender.worker.nodes import Graph
from procam.simulator.blender.worker.projector import add_projector, energy_per_brightness
from procam.simulator.blender.worker.surfaces import add_surfaces
from procam.simulator.lens import Lens

MOST_BOUNCES = 1024
"""The most that Cycles allows."""

# Each of Cycles' defaults that is changed here trades some bias for less noise.
_UNBIASED = {
    "pixel_filter_type": "BOX",
    "use_denoising": False,
    "use_adaptive_sampling": False,
    "use_light_tree": False,
    "sample_clamp_direct": 0,
    "sample_clamp_indirect": 0,
    "blur_glossy": 0,
    "light_sampling_threshold": 0,
    "max_bounces": MOST_BOUNCES,
    "diffuse_bounces": MOST_BOUNCES,
    "glossy_bounces": MOST_BOUNCES,
    "transmission_bounces": MOST_BOUNCES,
    "volume_bounces": MOST_BOUNCES,
}


def build(staged: dict[str, Any], distorted_camera: bool = True) -> None:
    """Replace whatever Blender holds by the setup."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    scene.view_settings.view_transform = "Standard"
    for name, value in _UNBIASED.items():
        setattr(scene.cycles, name, value)
    add_surfaces(staged["parts"], staged["textures"])
    add_camera(Lens(**staged["camera"]), distorted_camera)
    add_projector(Lens(**staged["projector"]), staged["brightness"], staged["pixel_gap"])
    _add_ambient(**staged["ambient"])


def _add_ambient(uniform: list[float], lamps: list[dict[str, Any]]) -> None:
    scene = bpy.context.scene
    scene.world = bpy.data.worlds.new("Ambient")
    scene.world.cycles.sampling_method = "NONE"
    graph = Graph(scene.world.node_tree)
    background = graph.node("Background", {"Color": (*uniform, 1.0)}, name="Background")
    graph.node("OutputWorld", {"Surface": background})
    for lamp in lamps:
        light, peak = bpy.data.lights.new("Lamp", "POINT"), max(lamp["brightness"])
        light.shadow_soft_size, light.energy = 0, peak * energy_per_brightness(light)
        light.color = [channel / (peak or 1) for channel in lamp["brightness"]]
        placed = bpy.data.objects.new("Lamp", light)
        placed.location = WORLD_TO_BLENDER @ lamp["position_m"]
        scene.collection.objects.link(placed)
