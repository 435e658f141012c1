"""The projector: a light whose shader finds, for each ray, the pixel that it comes from.

With an aperture it is a disc light, so Cycles samples the whole lens; without, a point.
"""

import math
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from procam.simulator.blender.worker.camera import place
from procam.simulator.blender.worker.formula import Term
from procam.simulator.blender.worker.nodes import Graph, new_image
from procam.simulator.lens import Lens

NAME = "Projector"
LAYERS = ("direct", "interreflection", "subsurface")
"""As in ``light``, which the worker cannot import: it needs torch."""
_GATE = "Layer gate"


def add_projector(lens: Lens, brightness: float, pixel_gap: float) -> None:
    """Add the light. It shows nothing until ``project`` is called."""
    if lens.aperture_radius_m:
        light = bpy.data.lights.new(NAME, "AREA")
        light.shape, light.size = "DISK", 2 * lens.aperture_radius_m
    else:
        light = bpy.data.lights.new(NAME, "POINT")
        light.shadow_soft_size = 0
    light.energy = brightness * energy_per_brightness(light)
    # Scattered rays must not hit the disc: they would find some mirror caustics, as fireflies.
    light.cycles.use_multiple_importance_sampling = False
    place(NAME, light, lens)

    light.use_nodes = True
    graph = Graph(light.node_tree)
    x, y, cosine = _ray(graph, lens)
    x_px, y_px, area = lens.pixel(x, y)
    least_x, least_y, most_x, most_y = lens.ideal_bounds()
    strength = area * graph.math("POWER", cosine, -4.0 if light.type == "AREA" else -3.0)
    strength *= graph.math("GREATER_THAN", cosine, 0.0)
    strength *= _between(graph, x, least_x, most_x) * _between(graph, y, least_y, most_y)
    for along_px in (x_px, y_px) if pixel_gap else ():
        lit = _between(graph, graph.math("FRACT", along_px), pixel_gap / 2, 1 - pixel_gap / 2)
        strength *= lit / (1 - pixel_gap)
    gated = graph.node("Math", {0: strength, 1: _layer_gate(graph)}, operation="MULTIPLY")
    gated.name = _GATE
    uv = graph.node("CombineXYZ", {0: x_px / lens.width_px, 1: 1 - y_px / lens.height_px})
    panel = graph.node("TexImage", {0: uv}, name="Panel", interpolation="Closest", extension="CLIP")
    emission = graph.node("Emission", {"Color": panel, "Strength": gated})
    graph.node("OutputLight", {"Surface": emission})


def energy_per_brightness(light: Any) -> float:
    """The power at which a light gives a white wall 1 m down its axis the radiance 1."""
    return math.pi**2 * (1 if light.type == "AREA" else 4)


def project(emitted: NDArray[np.floating]) -> None:
    """Put ``(H, W, 3)`` linear light on the panel."""
    panel = bpy.data.lights[NAME].node_tree.nodes["Panel"]
    before, panel.image = panel.image, new_image("Projected image", emitted)
    if before:
        bpy.data.images.remove(before)


def light_only(layer: str) -> None:
    """Light only the paths of one layer: or all, for ``projected``."""
    nodes = bpy.data.lights[NAME].node_tree.nodes
    # A muted node passes its first input on, and Cycles drops what fed the other.
    nodes[_GATE].mute = layer == "projected"
    for name in LAYERS:
        nodes[name].outputs[0].default_value = float(layer == name)


def _ray(graph: Graph, lens: Lens) -> tuple[Term, Term, Term]:
    """The ideal coordinates of the ray being shaded, and its cosine to the axis."""
    geometry = graph.node("NewGeometry").outputs

    def local(socket: str, kind: str) -> list[Term]:
        spaces = {"convert_from": "WORLD", "convert_to": "OBJECT", "vector_type": kind}
        return graph.components(graph.node("VectorTransform", {0: geometry[socket]}, **spaces))

    right, up, back = local("Incoming", "VECTOR")
    cosine = 0 - back
    x, y = right / cosine, up / back
    if lens.aperture_radius_m:
        lens_right, lens_up, _ = local("Position", "POINT")
        x, y = x + lens_right / lens.focus_distance_m, y - lens_up / lens.focus_distance_m
    return x, y, cosine


def _layer_gate(graph: Graph) -> Term:
    path = graph.node("LightPath").outputs
    bounced = graph.math("GREATER_THAN", path["Ray Depth"], 1.5)
    entered = graph.math("GREATER_THAN", path["Transmission Depth"], 0.5)
    switches = [graph.node("Value", name=name, label=name).outputs[0] for name in LAYERS]
    for switch in switches:
        switch.default_value = 1.0
    direct, interreflection, subsurface = map(graph.term, switches)
    outside = direct * (1 - bounced) + interreflection * bounced
    return outside * (1 - entered) + subsurface * entered


def _between(graph: Graph, value: Term, least: float, most: float) -> Term:
    return graph.math("COMPARE", value, (least + most) / 2, (most - least) / 2)
