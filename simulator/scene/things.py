"""Household things at their true size. Each is centred on the y axis and stands near y = 0."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from procam.simulator.scene import shapes
from procam.simulator.scene.parts import Triangles
from procam.simulator.scene.pieces import Shape
from procam.simulator.scene.reliefs import relief
from procam.simulator.scene.triangles import TURN_RAD, Array, joined, mean_normals, moved
from procam.simulator.setup.materials import Bump, Material, Medium, Print
from procam.simulator.setup.objects import Relief

Thing = list[tuple[Shape, Material]]

# Chosen by eye, not measured.
WAX = Medium(scattering_per_mm=(0.9, 0.9, 0.9), absorption_per_mm=(0.003, 0.006, 0.02))
CELLULOID = Medium(scattering_per_mm=(0.35, 0.35, 0.35), absorption_per_mm=(0.002, 0.002, 0.003))
_GLAZES = [
    (0.8, 0.78, 0.72),
    (0.05, 0.14, 0.5),
    (0.6, 0.05, 0.04),
    (0.06, 0.35, 0.25),
    (0.8, 0.5, 0.06),
]


def _turned(profile: list[tuple[float, float]], unit_m: float) -> Shape:
    """A solid of revolution. Its (radius, height) outline runs from the top and is rounded off."""
    points = np.array(profile) * unit_m
    # Mirrored ends keep the outline level where it meets the axis.
    points = np.vstack([points[1] * (-1, 1), points, points[-2] * (-1, 1)])
    for _ in range(6):
        points = np.convolve(np.repeat(points @ (1, 1j), 2), (0.25, 0.5, 0.25), "valid")
        points = np.column_stack([points.real, points.imag])
    outline = points[points[:, 0] > 0]
    outline[[0, -1], 0] = 0
    steps = np.diff(outline @ (1, 1j))
    cost = np.abs(np.diff(np.unwrap(np.angle(steps)), prepend=0)) / TURN_RAD
    # Normals come from differences, which want the spacing to change gently.
    walked = np.cumsum([0, *np.convolve(cost + 0.05, np.full(9, 1 / 9), "same")])
    at = shapes.fractions(walked[-1], 1) * walked[-1]
    radii, heights = (np.interp(at, walked, values) for values in outline.T)
    return lambda _: shapes.lathe(radii, heights, shapes.circle(1))


def _at(shape: Shape, height_m: float, rotation_deg: tuple[float, ...] = (0, 0, 0)) -> Shape:
    return lambda step_m: moved(shape(step_m), (0, height_m, 0), rotation_deg)


def _material(**fields: Any) -> Material:
    return Material.model_validate(fields)


def _pick(rng: Generator, options: list[Any]) -> Any:
    return options[rng.integers(len(options))]


def _print(rng: Generator, patterns: list[str], repeats: float) -> Print:
    seed = int(rng.integers(2**31))
    return Print(pattern=_pick(rng, patterns), seed=seed, repeats=repeats, contrast=0.95)


def _candle(rng: Generator) -> Thing:
    radius_m, tall = rng.uniform(0.02, 0.033), rng.uniform(2.4, 4.2)
    top = [(0, tall - 0.2), (0.5, tall - 0.2), (0.85, tall), (1, tall), (1, tall - 0.2)]
    body = _turned([*top, (1, 0.1), (1, 0), (0.9, 0), (0, 0)], radius_m)
    tint = _pick(rng, [1, 1, (1, 0.45, 0.35), (1, 0.85, 0.5)])
    wick = _at(partial(shapes.cylinder, 0.0009, 0.012), (tall - 0.2) * radius_m + 0.0063)
    return [
        (body, _material(albedo=tint, subsurface=WAX, gloss=0.04)),
        (wick, _material(albedo=0.03)),
    ]


def _ping_pong_ball(rng: Generator) -> Thing:
    """A thin medium stands for the hollow inside."""
    tint = _pick(rng, [0.92, 0.92, (0.95, 0.45, 0.08)])
    material = _material(albedo=tint, subsurface=CELLULOID, translucency=0.5)
    return [(partial(shapes.sphere, 0.02), material)]


def _apple(rng: Generator) -> Thing:
    unit_m = rng.uniform(0.034, 0.04)
    top = [(0, 1.5), (0.12, 1.55), (0.35, 1.85), (0.85, 1.75), (1.08, 1.1)]
    body = _turned([*top, (0.85, 0.35), (0.45, -0.08), (0.15, 0.12), (0, 0.14)], unit_m)
    skin = _pick(rng, [(0.7, 0.07, 0.05), (0.5, 0.7, 0.1), (0.85, 0.6, 0.12)])
    flesh = _material(albedo=skin, subsurface="apple", translucency=0.5, gloss=0.04, roughness=0.3)
    stalk = _at(partial(shapes.cylinder, 0.0012, 0.022), 1.54 * unit_m + 0.0113)
    return [(body, flesh), (stalk, _material(albedo=(0.12, 0.06, 0.02)))]


def _orange(rng: Generator) -> Thing:
    peel = Bump(height_m=0.00025, size_m=0.007, seed=int(rng.integers(2**31)))
    material = _material(albedo=(0.85, 0.26, 0.015), gloss=0.04, roughness=0.35, bump=peel)
    return [(partial(shapes.sphere, rng.uniform(0.032, 0.038)), material)]


def _egg(rng: Generator) -> Thing:
    def shell(step_m: float) -> Triangles:
        polar = np.pi * shapes.fractions(1, 1 / 80)
        radii = np.where(polar < np.pi, 0.022 * np.sin(polar) * (1 - 0.14 * np.cos(polar)), 0)
        return shapes.lathe(radii, 0.029 * np.cos(polar), shapes.circle(1))

    colour = _pick(rng, [(0.85, 0.82, 0.76), (0.7, 0.42, 0.25)])
    return [(_at(shell, 0, (0, 0, 95)), _material(albedo=colour, gloss=0.03, roughness=0.5))]


def _cup(rng: Generator) -> Thing:
    tall, foot = _pick(rng, [(2.2, 0.8), (1.7, 0.65), (1.0, 0.5)])
    inside = [(0, 0.15), (foot - 0.15, 0.15), (0.88, 0.5 * tall), (0.92, tall - 0.1), (0.92, tall)]
    outside = [(1, tall), (1, tall - 0.1), (0.98, 0.45 * tall), (foot, 0), (foot - 0.2, 0), (0, 0)]
    glaze = _material(albedo=_pick(rng, _GLAZES), gloss=0.06, roughness=0.2)
    return [(_turned(inside + outside, 0.036 if tall > 1 else 0.05), glaze)]


def _vase(rng: Generator) -> Thing:
    mouth = [(0, 3.0), (0.2, 3.0), (0.3, 3.6), (0.5, 3.9), (0.62, 3.85), (0.38, 3.4), (0.4, 2.8)]
    body = [(1.1, rng.uniform(1.4, 2.1)), (0.9, 0.7), (0.6, 0.15), (0.6, 0), (0.4, 0), (0, 0)]
    stone = _material(subsurface="marble", gloss=0.04, roughness=0.25)
    return [(_turned(mouth + body, rng.uniform(0.028, 0.036)), stone)]


def _tin(rng: Generator) -> Thing:
    height_m = _pick(rng, [0.06, 0.11])

    def label(step_m: float) -> Triangles:
        heights_m = np.array([0.42, -0.42]) * height_m
        return shapes.lathe(np.full(2, 0.0333), heights_m, shapes.circle(1))

    steel = _material(albedo=(0.75, 0.75, 0.72), metal=True, roughness=0.35)
    paper = _material(albedo=_print(rng, ["stripes", "leaves", "dots"], 10), gloss=0.03)
    return [(partial(shapes.cylinder, 0.033, height_m), steel), (label, paper)]


def _metal_ball(rng: Generator) -> Thing:
    colour = _pick(rng, [(0.75, 0.75, 0.75), (0.9, 0.7, 0.32), (0.9, 0.55, 0.4)])
    material = _material(albedo=colour, metal=True, roughness=rng.uniform(0.3, 0.45))
    return [(partial(shapes.sphere, rng.uniform(0.018, 0.028)), material)]


def _gift(rng: Generator) -> Thing:
    size_m: Array = rng.uniform((0.055, 0.05, 0.04), (0.08, 0.11, 0.06))

    def ribbon(step_m: float) -> Triangles:
        bands = [(0.01, *size_m[1:] + 0.0006), (*size_m[:2] + 0.0012, 0.01)]
        return joined([shapes.box(band) for band in bands])

    paper = _material(albedo=_print(rng, ["dots", "stripes", "leaves"], 6), gloss=0.05)
    satin = _material(albedo=_pick(rng, _GLAZES), gloss=0.1, roughness=0.45)
    return [(partial(shapes.box, tuple(size_m)), paper), (ribbon, satin)]


def _folded_card(rng: Generator) -> Thing:
    size_m = (0.05, rng.uniform(0.08, 0.12))
    card = shapes.corner(size_m, rng.uniform(60, 90))
    centred = moved(card, (0, 0, -card.vertices_m[:, 2].max()))
    return [
        (
            lambda _: centred,
            _material(albedo=_pick(rng, [0.85, (0.85, 0.3, 0.35), (0.85, 0.7, 0.1)])),
        )
    ]


def _napkin(rng: Generator) -> Thing:
    seed = int(rng.integers(2**31))
    sheet = relief(Relief(shape="cloth", size_m=(0.075, 0.06), depth_m=0.016, folds=2.5, seed=seed))
    # Its edges sink to the table.
    lift = np.prod(np.sin(np.pi * sheet.uv.clip(0, 1)), axis=1)
    vertices_m = sheet.vertices_m.copy()
    vertices_m[:, 2] = (vertices_m[:, 2] - vertices_m[:, 2].min()) * (0.3 + 0.7 * lift)
    normals = mean_normals(vertices_m, sheet.faces, np.arange(len(vertices_m)))
    cloth = replace(sheet, vertices_m=vertices_m, normals=normals)
    return [
        (
            _at(lambda _: cloth, 0, (-90, 0, 0)),
            _material(albedo=_print(rng, ["stripes", "checker"], 9)),
        )
    ]


THINGS: dict[str, Callable[[Generator], Thing]] = {
    "candle": _candle,
    "ping_pong_ball": _ping_pong_ball,
    "apple": _apple,
    "orange": _orange,
    "egg": _egg,
    "cup": _cup,
    "vase": _vase,
    "tin": _tin,
    "metal_ball": _metal_ball,
    "gift": _gift,
    "folded_card": _folded_card,
    "napkin": _napkin,
}
