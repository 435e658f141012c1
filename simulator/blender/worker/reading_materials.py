"""A Blender material as procam's three lobes, with a note of whatever does not carry over."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mathutils import Euler, Matrix

from procam.simulator.blender.worker.surfaces import STRIDE_LABEL

_PLAIN_LOBES = {"BSDF_DIFFUSE": "diffuse", "BSDF_TRANSLUCENT": "entering", "BSDF_GLOSSY": "gloss"}
_PRINCIPLED_EXTRAS = ("Transmission Weight", "Coat Weight", "Sheen Weight", "Thin Film Thickness")


@dataclass(frozen=True)
class Colour:
    """A constant, or an image read through a UV map and an affine ``mapping`` of it."""

    rgb: tuple[float, ...] = (1.0, 1.0, 1.0)
    image: Any = None
    uv_map: str = ""
    mapping: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


@dataclass(frozen=True)
class _Lobe:
    kind: str
    weight: float
    colour: Colour
    roughness: float = 0.0


@dataclass
class Reading:
    """``keys`` are those of procam's ``Material``, but for the albedo."""

    metres_per_unit: float
    albedo: Colour = Colour((0.8, 0.8, 0.8))
    keys: dict[str, Any] = field(default_factory=dict)
    albedo_notes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_material(material: Any, metres_per_unit: float) -> Reading:
    reading = Reading(metres_per_unit)
    if material is None:
        return reading
    # This copy has no groups, reroutes or muted nodes. It lives as long as its owner does.
    inlined = material.inline_shader_nodes()
    output = inlined.node_tree.get_output_node("CYCLES")
    if output is None or not (lobes := list(_lobes(output.inputs["Surface"], 1.0, reading))):
        reading.notes.append("no surface shader, so plain gray")
        return reading
    if output.inputs["Displacement"].is_linked:
        reading.notes.append("no displacement")
    if volume := _source(output.inputs["Volume"]):
        _read_volume(volume, lobes, reading)
    _combine([lobe for lobe in lobes if lobe.weight > 0], reading)
    return reading


def _source(socket: Any) -> Any:
    return socket.links[0].from_node if socket.is_linked else None


def _number(socket: Any, reading: Reading) -> Any:
    if socket.is_linked:
        reading.notes.append(f"constant {socket.name}")
    return socket.default_value


def _lobes(socket: Any, weight: float, reading: Reading) -> Iterator[_Lobe]:
    if (node := _source(socket)) is None or weight <= 0:
        return
    inputs = node.inputs
    if "Normal" in inputs and inputs["Normal"].is_linked:
        reading.notes.append("no bump or normal map")
    if node.type == "MIX_SHADER":
        share = min(max(_number(inputs[0], reading), 0), 1)
        yield from _lobes(inputs[1], weight * (1 - share), reading)
        yield from _lobes(inputs[2], weight * share, reading)
    elif node.type == "ADD_SHADER":
        for branch in inputs:
            yield from _lobes(branch, weight, reading)
    elif node.type == "BSDF_PRINCIPLED":
        yield from _principled(inputs, weight, reading)
    elif node.type == "SUBSURFACE_SCATTERING":
        _guess_medium(inputs["Color"], inputs["Radius"], inputs["Scale"], reading)
        yield _Lobe("entering", weight, Colour())
    elif kind := _PLAIN_LOBES.get(node.type):
        roughness = _number(inputs["Roughness"], reading) if "Roughness" in inputs else 0.0
        if kind == "diffuse" and roughness:
            reading.notes.append("Lambertian, not rough diffuse")
        if kind == "gloss" and (node.distribution != "GGX" or inputs["Anisotropy"].default_value):
            reading.notes.append("isotropic single-scattering GGX")
        yield _Lobe(kind, weight, _colour(inputs["Color"], reading), roughness)
    else:
        reading.notes.append(f"diffuse in place of {node.bl_label}")
        colour = next((socket for socket in inputs if socket.type == "RGBA"), None)
        yield _Lobe("diffuse", weight, _colour(colour, reading) if colour else reading.albedo)


def _principled(inputs: Any, weight: float, reading: Reading) -> Iterator[_Lobe]:
    def number(name: str) -> float:
        return _number(inputs[name], reading)

    reading.notes += [f"no {name}" for name in _PRINCIPLED_EXTRAS if number(name)]
    if number("Alpha") < 1:
        reading.notes.append("opaque")
    emission = inputs["Emission Color"]
    if number("Emission Strength") and (emission.is_linked or any(emission.default_value[:3])):
        reading.notes.append("no emission")
    metallic, ior, inside = number("Metallic"), number("IOR"), number("Subsurface Weight")
    head_on = min(2 * number("Specular IOR Level") * ((ior - 1) / (ior + 1)) ** 2, 1)
    gloss = metallic if metallic >= 0.5 else head_on
    if gloss:
        reading.notes.append("gloss without Fresnel")
    if 0 < metallic < 1:
        reading.notes.append("partial Metallic")
    if inside >= 0.5 and metallic < 0.5:
        radius, scale = inputs["Subsurface Radius"], inputs["Subsurface Scale"]
        _guess_medium(inputs["Base Color"], radius, scale, reading)
        body = _Lobe("entering", weight * (1 - gloss), Colour())
    else:
        reading.notes += ["no subsurface"] if inside else []
        body = _Lobe("diffuse", weight * (1 - gloss), _colour(inputs["Base Color"], reading))
    yield body
    tint = body.colour if metallic >= 0.5 else Colour()
    yield _Lobe("gloss", weight * gloss, tint, number("Roughness"))


def _guess_medium(colour: Any, radius: Any, scale: Any, reading: Reading) -> None:
    """Van de Hulst's inversion of the colour; Cycles' mean free path is the radius over 4π."""
    reading.notes.append("a medium fitted to the subsurface colour and radius")
    seen = np.clip(_number(colour, reading)[:3], 0, 1)
    root = 4.09712 + 4.20863 * seen - np.sqrt(9.59217 + 41.6808 * seen + 17.7126 * seen**2)
    radius_m = np.multiply(_number(radius, reading), _number(scale, reading))
    extinction = 4 * math.pi / np.maximum(1000 * radius_m * reading.metres_per_unit, 0.01)
    absorbed = np.minimum(root**2, 1)
    reading.keys["subsurface"] = {
        "scattering_per_mm": (extinction * (1 - absorbed)).tolist(),
        "absorption_per_mm": (extinction * absorbed).tolist(),
    }


def _read_volume(node: Any, lobes: list[_Lobe], reading: Reading) -> None:
    if node.type != "VOLUME_COEFFICIENTS" or all(lobe.kind != "entering" for lobe in lobes):
        reading.notes.append(f"no {node.bl_label}")
        return
    if node.phase != "HENYEY_GREENSTEIN" or _number(node.inputs["Anisotropy"], reading):
        reading.notes.append("isotropic scattering")

    def per_mm(name: str) -> list[float]:
        socket = node.inputs[name]
        # A medium that procam saved scales its coefficients, but only in long walks.
        if (scaler := _source(socket)) and scaler.label == STRIDE_LABEL:
            socket = scaler.inputs[0]
        return [value / 1000 / reading.metres_per_unit for value in _number(socket, reading)]

    reading.keys["subsurface"] = {
        "scattering_per_mm": per_mm("Scatter Coefficients"),
        "absorption_per_mm": per_mm("Absorption Coefficients"),
    }


def _combine(lobes: list[_Lobe], reading: Reading) -> None:
    def share(kind: str) -> float:
        return sum(lobe.weight for lobe in lobes if lobe.kind == kind) / total

    if abs((total := sum(lobe.weight for lobe in lobes)) - 1) > 1e-4:
        reading.notes.append("shaders scaled to add up to 1")
    lobes = sorted(lobes, key=lambda lobe: (lobe.kind == "gloss", -lobe.weight))
    body, glossy = ([lobe for lobe in lobes if (lobe.kind == "gloss") == g] for g in (False, True))
    reading.albedo = lobes[0].colour
    if (
        len({lobe.colour for lobe in body}) > 1
        or len({(g.colour, g.roughness) for g in glossy}) > 1
    ):
        reading.notes.append("one colour and roughness for all its shaders")
    if glossy:
        tint = glossy[0].colour
        metal = tint == reading.albedo and (tint != Colour() or not body)
        gloss = share("gloss")
        if not metal and tint != Colour():
            reading.notes.append("untinted gloss")
            gloss *= min(sum(tint.rgb) / 3, 1)
        roughness = min(max(glossy[0].roughness, 0), 1)
        reading.keys |= {"gloss": min(gloss, 1), "roughness": roughness, "metal": metal}
    if not (entering := share("entering")):
        reading.keys.pop("subsurface", None)
    elif "subsurface" in reading.keys:
        reading.keys["translucency"] = entering / (entering + share("diffuse"))
    else:
        reading.notes.append("diffuse in place of Translucent BSDF")


def _colour(socket: Any, reading: Reading) -> Colour:
    plain = Colour(tuple(min(max(value, 0), 1) for value in socket.default_value[:3]))
    if (node := _source(socket)) is None:
        return plain
    if (texture := _first_image(node)) is None:
        reading.albedo_notes.append(f"a plain colour in place of {node.bl_label}")
        return plain
    if texture != node:
        reading.albedo_notes.append(f"its image without {node.bl_label}")
    if (texture.projection, texture.extension) != ("FLAT", "REPEAT"):
        reading.albedo_notes.append("a flat, repeating image")
    if texture.interpolation != "Linear" or texture.image.source not in ("FILE", "GENERATED"):
        reading.albedo_notes.append("one bilinear image")
    return Colour((1.0, 1.0, 1.0), texture.image, *_coordinates(texture.inputs[0], reading))


def _first_image(node: Any) -> Any:
    waiting, seen = [node], set()
    for candidate in waiting:
        if candidate.type == "TEX_IMAGE" and candidate.image:
            return candidate
        if candidate not in seen:
            seen.add(candidate)
            waiting += filter(None, map(_source, candidate.inputs))
    return None


def _coordinates(socket: Any, reading: Reading) -> tuple[str, tuple[float, ...]]:
    """The UV map's name, empty for the default one, and the mapping that follows it."""
    affine = np.eye(4)
    while (node := _source(socket)) and node.type == "MAPPING":
        if node.vector_type != "POINT":
            break
        shift, turn, scale = (_number(node.inputs[index], reading) for index in (1, 2, 3))
        affine = affine @ np.array(Matrix.LocRotScale(shift, Euler(turn), scale))
        socket = node.inputs[0]
    if node and socket.links[0].from_socket.name != "UV":
        reading.albedo_notes.append(
            f"UV coordinates in place of {socket.links[0].from_socket.name}"
        )
    return getattr(node, "uv_map", ""), tuple(affine[:2, [0, 1, 3]].ravel().tolist())
