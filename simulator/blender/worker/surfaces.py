"""Meshes and their materials."""

import math
from typing import Any

import bpy
import numpy as np

from procam.simulator.blender.worker.axes import WORLD_TO_BLENDER
from procam.simulator.blender.worker.formula import Term
from procam.simulator.blender.worker.nodes import Graph, new_image

STRIDE_LABEL = "Per metre, by stride"
_WHITE = (1.0, 1.0, 1.0, 1.0)
_EXACT_BOUNCES = 512
_BOUNCES_PER_DOUBLING = 80


def add_surfaces(parts: list[dict[str, Any]], textures: list[np.ndarray]) -> None:
    albedos = [
        (*texture[0, 0], 1.0) if texture.size == 3 else new_image("Albedo", texture)
        for texture in textures
    ]
    for part in parts:
        mesh = _mesh(part)
        mesh.materials.append(_material(part, albedos[part["texture"]]))
        surface = bpy.data.objects.new(part["name"], mesh)
        # Cycles would lift shadow rays off coarse meshes, which no other back end does.
        surface.shadow_terminator_geometry_offset = 0
        bpy.context.scene.collection.objects.link(surface)


def _mesh(part: dict[str, Any]) -> Any:
    corners = part["faces"].ravel()
    mesh = bpy.data.meshes.new(part["name"])
    mesh.vertices.add(len(part["vertices_m"]))
    mesh.vertices.foreach_set("co", (part["vertices_m"] @ WORLD_TO_BLENDER.T).ravel())
    mesh.loops.add(len(corners))
    mesh.loops.foreach_set("vertex_index", corners)
    mesh.polygons.add(len(part["faces"]))
    mesh.polygons.foreach_set("loop_start", np.arange(0, len(corners), 3, dtype=np.int32))
    mesh.update(calc_edges=True)
    mesh.shade_smooth()
    normals = mesh.attributes.new("custom_normal", "FLOAT_VECTOR", "POINT")
    normals.data.foreach_set("vector", (part["normals"] @ WORLD_TO_BLENDER.T).ravel())
    uv = part["uv"][corners]
    uv[:, 1] = 1 - uv[:, 1]
    mesh.uv_layers.new().uv.foreach_set("vector", uv.ravel())
    return mesh


def _material(part: dict[str, Any], albedo: Any) -> Any:
    material = bpy.data.materials.new(part["name"])
    material.cycles.use_bump_map_correction = False
    graph = Graph(material.node_tree)
    if isinstance(albedo, bpy.types.Image):
        albedo = graph.node("TexImage", image=albedo, interpolation="Linear", extension="REPEAT")

    lobes = []
    if weight := part["diffuse_weight"]:
        lobes.append((weight, graph.node("BsdfDiffuse", {"Color": albedo})))
    if weight := part["transmission_weight"]:
        lobes.append((weight, graph.node("BsdfTranslucent", {"Color": albedo})))
    if weight := part["gloss_weight"]:
        tint, roughness = albedo if part["metal"] else _WHITE, math.sqrt(part["alpha"])
        inputs: dict[str | int, Any] = {"Color": tint, "Roughness": roughness}
        lobes.append((weight, graph.node("BsdfAnisotropic", inputs, distribution="GGX")))
    total, surface = lobes[0]
    for weight, lobe in lobes[1:]:
        total += weight
        surface = graph.node("MixShader", {0: weight / total, 1: surface, 2: lobe})

    outputs: dict[str | int, Any] = {"Surface": surface}
    if medium := part["medium"]:
        outputs["Volume"] = _volume(graph, **medium)
        # The other strategies aim at lights, which no point inside a closed surface can see.
        material.cycles.volume_sampling = "DISTANCE"
    graph.node("OutputMaterial", outputs)
    return material


def _volume(graph: Graph, scattering_per_mm: list[float], absorption_per_mm: list[float]) -> Any:
    """A medium in which a long walk takes ever longer strides.

    Cycles ends a path at 1024 bounces, which would lose 4% of the light in a dense white medium.
    A walk that long is diffusion, and where and whether it comes out depends only on the product
    of scattering and absorption. So dividing one and multiplying the other by the same stride
    gives the same light in stride² fewer bounces.
    """
    depth = graph.term(graph.node("LightPath").outputs["Ray Depth"])
    doublings = graph.math("MAXIMUM", (depth - _EXACT_BOUNCES) / _BOUNCES_PER_DOUBLING, 0.0)
    stride = graph.math("POWER", 2.0, doublings)

    def scaled(per_mm: list[float], factor: Term) -> Any:
        per_m = np.multiply(per_mm, 1000)
        return graph.node(
            "VectorMath", {0: per_m, 3: factor}, operation="SCALE", label=STRIDE_LABEL
        )

    return graph.node(
        "VolumeCoefficients",
        {
            "Scatter Coefficients": scaled(scattering_per_mm, 1 / stride),
            "Absorption Coefficients": scaled(absorption_per_mm, stride),
        },
    )
