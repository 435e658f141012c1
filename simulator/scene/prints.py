"""Seeded procedural textures. Each pattern gives the share of light that its ink lets through."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from procam.simulator.scene.textures import decoded
from procam.simulator.scene.triangles import Array
from procam.simulator.setup.materials import Pattern, Print

PAPER = 0.85
TEXELS_PER_FEATURE = 24
MAX_SIDE = 2048
DARKEST_INK = 0.015

# sRGB inks that go together: a pale one, four colours and a dark one.
_PALETTES = [
    "f6efdc d9482b e8a33a 2f7f86 7da453 1f2a38",
    "fbfaf5 1f4e9c 5f9bd1 c9302c f0c63c 14182b",
    "f3ecd9 3f6b3a 93b05a c4622d d9b650 23281c",
    "fdf3ec d8456b f29a7a 4a8c7c 8a3560 2b1a24",
    "f4f6f4 2a6f97 61b3c4 e9c46a 2a9d8f 10283a",
    "f5e6c8 a8321f d27a2c 6e4a2b 5b7a72 25170f",
    "ffffff e0301e f7c51e 1763b8 2c9a47 161616",
    "f2eee8 6b4c9a b48ac2 e0a030 3b7d6e 211a33",
    "f1ead8 1f3a5f b5382e c89b4a 7f9cb0 171c26",
    "fff6e0 f07818 f5c518 c22a2a 5c9c2e 33200f",
    "eeeeea 8a9096 c7452f 4a5560 d1b27c 18191b",
    "f7f3e8 0f7b6c e2694f f0b67f 274c77 132220",
]


def draw_print(design: Print, least_side: int = 512) -> NDArray[np.float32]:
    """A square linear texture."""
    side = int(np.clip(design.repeats * TEXELS_PER_FEATURE, least_side, MAX_SIDE))
    ink = _PATTERNS[design.pattern](np.random.default_rng(design.seed), side, design.repeats)
    # Contrast is the thickness of the ink, so colours fade without turning gray.
    return PAPER * np.power(ink.clip(DARKEST_INK, 1), design.contrast, dtype=np.float32)


def _palette(rng: Generator) -> Array:
    """Six linear inks. The colours are shuffled and each is a little off, as between print runs."""
    codes = np.frombuffer(bytes.fromhex(rng.choice(_PALETTES)), np.uint8).reshape(6, 3)
    inks = decoded(codes)[[0, *1 + rng.permutation(4), 5]]
    return inks ** rng.uniform(0.85, 1.15, (6, 3)).astype(np.float32)


def _noise(rng: Generator, side: int, across: float, down: float, octaves: int = 4) -> Array:
    """Fractal noise with a standard deviation of about 1."""
    layer = np.zeros((1, 1), dtype=np.float32)
    for octave in range(octaves):
        width, height = (min(side, math.ceil(n * 2**octave) + 1) for n in (across, down))
        detail = rng.standard_normal((height, width), dtype=np.float32)
        layer = _resized(layer, width, height) + 0.55**octave * detail
    return _resized(layer, side, side)


def _resized(layer: Array, width: int, height: int) -> Array:
    return np.asarray(Image.fromarray(layer).resize((width, height), Image.Resampling.BICUBIC))


def _ramp(inks: Array, position: Array) -> Array:
    """Inks blended along 0..1."""
    steps, stops = np.linspace(0, 1, 1024), np.linspace(0, 1, len(inks))
    table = np.stack([np.interp(steps, stops, c) for c in inks.T], axis=1, dtype=np.float32)
    return table.take((np.clip(position, 0, 1) * 1023).astype(np.intp), axis=0)


def _axis(side: int, repeats: float) -> Array:
    return (np.arange(side, dtype=np.float32) + 0.5) * (repeats / side)


def _stripes(rng: Generator, side: int, repeats: float) -> Array:
    """Uneven bands: upright, level, or woven into a plaid."""
    inks = _palette(rng)[np.r_[0, rng.integers(1, 5), 0, 5, rng.integers(1, 5, 2)]]
    edges = np.cumsum(rng.uniform(0.3, 1.5, len(inks)))
    bands = inks[np.searchsorted(edges / edges[-1], _axis(side, repeats / 3) % 1)]
    upright = rng.choice([1, 0, 0.5], p=[0.45, 0.2, 0.35]).astype(np.float32)
    return bands[None] * upright + bands[:, None] * (1 - upright)


def _checker(rng: Generator, side: int, repeats: float) -> Array:
    inks = _palette(rng)
    odd = _axis(side, repeats).astype(np.int16) % 2
    return np.stack([inks[0], inks[rng.integers(1, 6)] / 2]).take(odd ^ odd[:, None], axis=0)


def _dots(rng: Generator, side: int, repeats: float) -> Array:
    paints = _paints(_palette(rng))
    ground = paints.pop(rng.choice([0, 1, 5], p=[0.7, 0.2, 0.1]))
    image = Image.new("RGB", (2 * side,) * 2, ground)
    draw, pitch = ImageDraw.Draw(image), 2 * side / repeats
    radius = pitch * rng.uniform(0.22, 0.38)
    for row, column in np.ndindex(math.ceil(repeats) + 1, math.ceil(repeats) + 1):
        x, y = (column + row % 2 / 2) * pitch, (row + 0.5) * pitch
        paint = paints[rng.choice(len(paints))]
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), paint)
    return _ink(image)


def _leaves(rng: Generator, side: int, repeats: float) -> Array:
    """Overlapping leaves of many sizes, as on wallpaper or a printed fabric."""
    inks = _palette(rng)
    image = Image.new("RGB", (2 * side,) * 2, _paints(inks)[rng.choice([0, 5], p=[0.88, 0.12])])
    draw, count = ImageDraw.Draw(image), math.ceil(min(6 * repeats**2 + 6, 30_000))
    lengths = 2 * side / repeats * np.sort(rng.uniform(0.5, 1.1, count) ** 2)[::-1]
    along = np.linspace(-1, 1, 13)
    edge = along + 0.42j * (1 - along**2) * (1 - 0.35 * along)
    turns = lengths / 2 * np.exp(2j * np.pi * rng.random(count))
    centres = 2 * side * (rng.random(count) + 1j * rng.random(count))
    colours = inks[rng.integers(0, 6, count)] * rng.uniform(0.6, 1, (count, 1))
    halves = centres[:, None, None] + turns[:, None, None] * np.stack([edge, edge.conj()])
    paints = _paints((colours[:, None] * [[1], [0.65]]).reshape(-1, 3))
    for outline, paint in zip(halves.view(float).reshape(2 * count, -1), paints, strict=True):
        draw.polygon(outline.tolist(), paint)
    return _ink(image)


def _paints(inks: Array) -> list[tuple[int, ...]]:
    # Square roots keep dark inks apart in 8 bits.
    return list(map(tuple, np.rint(255 * np.sqrt(inks, dtype=float)).astype(int).tolist()))


def _ink(image: Image.Image) -> Array:
    return np.square(np.asarray(image.reduce(2), dtype=np.float32) / 255)


def _bricks(rng: Generator, side: int, repeats: float) -> Array:
    clay = rng.choice([(0.5, 0.12, 0.06), (0.62, 0.25, 0.1), (0.7, 0.52, 0.25), (0.2, 0.2, 0.22)])
    y = _axis(side, 2.6 * repeats)[:, None]
    x = _axis(side, repeats) + np.floor(y) % 2 / 2
    row, column = y.astype(np.intp), x.astype(np.intp)
    firing = rng.uniform(0.25, 1.2, (row.max() + 1, column.max() + 1)).astype(np.float32)
    grit = _noise(rng, side, 6 * repeats, 6 * repeats, 3)
    mortar = (x - column < 0.055 + 0.005 * grit) | (y - row < 0.14 + 0.012 * grit)
    shade = np.where(mortar, 0.9 + 0.03 * grit, firing[row, column] * (0.5 + 0.07 * grit))
    return _ramp(
        np.array([(0, 0, 0), clay * 0.7, clay * 1.3, (0.7, 0.68, 0.62), (0.9, 0.88, 0.8)]), shade
    )


def _clouds(rng: Generator, side: int, repeats: float) -> Array:
    """Washes of colour that run into each other."""
    inks = _palette(rng)[[5, 1, 2, 0, 3, 4, 5]]
    return _ramp(inks, 0.5 + 0.19 * _noise(rng, side, repeats, repeats, 6))


def _marble(rng: Generator, side: int, repeats: float) -> Array:
    angle, x = rng.uniform(0, np.pi), _axis(side, repeats / 2)
    flow = math.cos(angle) * x + math.sin(angle) * x[:, None]
    turbulence = _noise(rng, side, repeats / 2, repeats / 2, 7)
    veins = np.abs(np.sin(np.pi * (flow + 0.3 * turbulence)))
    threads = np.abs(_noise(rng, side, repeats, repeats, 5))
    inks = _palette(rng)
    stone = np.stack([inks[5], (inks[1] + inks[0]) / 4, 0.8 * inks[0], inks[0]])
    return _ramp(stone, np.sqrt(veins) * np.minimum(1, 0.6 + 3 * threads))


def _wood(rng: Generator, side: int, repeats: float) -> Array:
    """Planks that run along the texture's width."""
    y = _axis(side, repeats)[:, None]
    plank = y.astype(np.intp)
    offset, tone = rng.random((2, plank.max() + 1), dtype=np.float32)[:, plank]
    rings = 5 * y + 9 * offset + (0.6 + offset) * _noise(rng, side, repeats / 3, 1.5 * repeats, 2)
    fibres = _noise(rng, side, repeats, 24 * repeats, 2)
    shade = 0.75 - 0.35 * (rings - np.floor(rings)) ** 2 + 0.07 * fibres + 0.35 * (tone - 0.5)
    timber = rng.choice([(0.85, 0.6, 0.32), (0.65, 0.33, 0.13), (0.45, 0.19, 0.08)])
    return _ramp(np.stack([timber**2 / 12, timber**1.5 / 2, timber]), shade * (y - plank > 0.03))


_PATTERNS: dict[Pattern, Callable[[Generator, int, float], Array]] = {
    "stripes": _stripes,
    "checker": _checker,
    "dots": _dots,
    "bricks": _bricks,
    "clouds": _clouds,
    "marble": _marble,
    "wood": _wood,
    "leaves": _leaves,
}
