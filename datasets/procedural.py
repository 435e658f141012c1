"""Seeded pictures to project. Each painter returns uint8 ``(H, W, 3)`` sRGB."""

import string
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Picture = NDArray[np.uint8]
Painter = Callable[[Generator, int, int], Picture]

_SUBPIXEL_BITS = 4


def dead_leaves(rng: Generator, width: int, height: int) -> Picture:
    """Discs that hide each other, with radii of density r⁻³, under uneven light.

    That law gives the edges and the 1/f² power spectrum of photographs (Lee, Mumford, Huang 2001).
    """
    side = np.sqrt(width * height)
    least, most = side * rng.uniform(0.005, 0.012), side * 0.3
    mean_area = 2 * np.pi * least**2 * np.log(most / least)
    count = int(2.5 * width * height / mean_area)
    radii = rng.uniform(most**-2, least**-2, count) ** -0.5
    discs = np.column_stack([rng.random((count, 2)) * (width, height), radii]) * 2**_SUBPIXEL_BITS
    picture = gradient(rng, width, height)
    colours = _colours(rng, count).tolist()
    for (x, y, radius), colour in zip(discs.astype(int).tolist(), colours, strict=True):
        cv2.circle(picture, (x, y), radius, colour, cv2.FILLED, cv2.LINE_8, _SUBPIXEL_BITS)
    light = _smooth(rng.uniform(110, 230, (5, 5, 1)).repeat(3, axis=2), width, height)
    return cv2.blur(cv2.multiply(picture, light, scale=1 / 170), (2, 2))


def gradient(rng: Generator, width: int, height: int) -> Picture:
    """Smooth changes between colours from the whole gamut, which show banding and clipping."""
    rows, columns = rng.integers(2, 6, 2)
    return _smooth(rng.uniform(0, 255, (rows, columns, 3)), width, height)


def text(rng: Generator, width: int, height: int) -> Picture:
    """A slide: lines of made-up words in a few sizes, dark on pale or pale on dark."""
    ground, ink = rng.permutation([0.0, 195.0])
    image = Image.fromarray(_smooth(ground + rng.uniform(0, 60, (2, 2, 3)), width, height))
    draw, top = ImageDraw.Draw(image), 0
    letters = list(string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + " " * 20)
    while top < height:
        size = max(6, round(min(width, height) * rng.choice([0.035, 0.05, 0.08, 0.14])))
        line = "".join(rng.choice(letters, 2 * width // size))
        colour = (ink + rng.uniform(0, 60, 3)) if rng.random() < 0.7 else rng.uniform(0, 255, 3)
        font = ImageFont.load_default(size)
        draw.text((rng.uniform(0, 0.1) * width, top), line, tuple(map(int, colour)), font)
        top += round(size * rng.uniform(1.2, 1.8))
    return np.asarray(image)


def _colours(rng: Generator, count: int) -> NDArray[np.float64]:
    """As in photographs, a few hues prevail, and brightness varies more than hue does."""
    hues = rng.normal(0, rng.uniform(0.15, 0.6), (rng.integers(3, 9), 3))
    tints = np.exp(rng.choice(hues, count) + rng.normal(0, 0.06, (count, 3)))
    brightness = rng.beta(rng.uniform(1.2, 2.5), 1.5, (count, 1))
    return 255 * brightness * tints / tints.max(axis=1, keepdims=True)


def _smooth(grid: NDArray[np.float64], width: int, height: int) -> Picture:
    return cv2.resize(grid.astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)
