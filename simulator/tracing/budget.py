"""How many paths each pixel gets. Light that cannot be pooled needs the most."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from procam.simulator.scene.parts import Part
from procam.simulator.setup import Setup
from procam.simulator.setup.materials import Material
from procam.simulator.tracing.settings import TraceSettings
from procam.simulator.tracing.walker import SHARP_ALPHA

Counts = NDArray[np.int64]


def direct_counts(setup: Setup, seen: NDArray[np.integer], settings: TraceSettings) -> Counts:
    """Per camera pixel. Apertures add dimensions to sample, and gaps add edges."""
    projector, camera = setup.projector, setup.camera
    blurred = projector.aperture_radius_m > 0 or camera.aperture_radius_m > 0
    count = 64 * (2 if blurred else 1) * (2 if projector.pixel_gap else 1)
    return _rounded(np.full(seen.shape, count * settings.quality))


def camera_counts(
    parts: Sequence[Part], seen: NDArray[np.integer], settings: TraceSettings
) -> Counts:
    """Per camera pixel, which sees the part ``seen``."""

    def needed(material: Material) -> float:
        sharp_gloss = material.gloss_weight * (material.alpha < SHARP_ALPHA)
        return max(32, 384 * sharp_gloss, 384 * material.transmission_weight)

    return _rounded(_by_part(parts, seen, needed, elsewhere=32) * settings.quality)


def projector_counts(
    setup: Setup, parts: Sequence[Part], lit: NDArray[np.integer], settings: TraceSettings
) -> Counts:
    """Per projector pixel, which lights the part ``lit``. Only sharp gloss starts paths there."""

    def needed(material: Material) -> float:
        sharp = material.gloss_weight > 0 and material.alpha < SHARP_ALPHA
        if not sharp or (material.is_mirror and not settings.mirror_caustics):
            return 0
        return max(8, 256 * material.gloss_weight * (1 - material.alpha / SHARP_ALPHA) ** 2)

    if not any(needed(part.material) for part in parts):
        return np.zeros(lit.shape, np.int64)
    # Each camera pixel should receive as many paths, however much finer the camera is.
    finer = (setup.camera.width_px * setup.camera.height_px / lit.size) ** 0.5
    # The rays through the centres can miss a thin mirror, so every pixel gets a few paths.
    counts = _by_part(parts, lit, needed, elsewhere=0) * np.clip(finer, 1, 8)
    return _rounded(counts.clip(4) * settings.quality)


def _by_part(
    parts: Sequence[Part],
    part_image: NDArray[np.integer],
    needed: Callable[[Material], float],
    elsewhere: float,
) -> NDArray[np.float32]:
    """What each pixel's part needs, or its neighbour's, of which it may hold a sliver."""
    table = np.array([*(needed(part.material) for part in parts), elsewhere], np.float32)
    return cv2.dilate(table[part_image], np.ones((3, 3), np.uint8))


def _rounded(counts: NDArray[np.floating]) -> Counts:
    return 2 ** np.log2(counts.clip(2)).round().astype(np.int64)
