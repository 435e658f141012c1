"""How many paths each pixel gets. Light that cannot be pooled needs the most."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from procam.simulator.scene.parts import Part
from procam.simulator.setup import Setup
from procam.simulator.setup.materials import Material
from procam.simulator.tracing.paths import SHARP_ALPHA
from procam.simulator.tracing.settings import TraceSettings
from procam.simulator.tracing.survey import NEAR_PX, Survey

Counts = NDArray[np.int64]

USUAL_PIXELS = 256 * 256


class Budget:
    def __init__(
        self, setup: Setup, parts: Sequence[Part], survey: Survey, settings: TraceSettings
    ) -> None:
        self._setup, self._parts, self._survey, self._settings = setup, parts, survey, settings
        self._in_light = _widened(survey.reached, 1) > 0
        self._coarseness = np.sqrt(USUAL_PIXELS / survey.seen.size)
        self.effort = settings.quality * float(np.clip(self._coarseness, 1, 8))
        """Small images get more, as fewer pixels pool their light and more lie on edges."""

    def direct_in_light(self) -> Counts:
        """Per camera pixel, where the projector reaches or nearly does. Zero elsewhere."""
        projector, camera = self._setup.projector, self._setup.camera
        # Apertures add dimensions to sample, and gaps add edges. Those make most of a frame's
        # noise, and these paths are the cheapest.
        blurred = projector.aperture_radius_m > 0 or camera.aperture_radius_m > 0
        paths = 64 * (2 if blurred else 1) * (4 if projector.pixel_gap else 1)
        return np.where(self._in_light, self._rounded(np.array(paths)), 0)

    def direct_elsewhere(self) -> Counts:
        """Per camera pixel, for the lamps, the backdrop and slivers that the survey missed."""
        ambient = self._setup.ambient
        paths = 64 if ambient.lamps else 8 if ambient.is_dark else 32
        return np.where(self._in_light, 0, self._rounded(np.array(paths)))

    def from_camera(self) -> Counts:
        """Per camera pixel."""

        def needed(material: Material) -> float:
            sharp_gloss = material.gloss_weight * (material.alpha < SHARP_ALPHA)
            return 256 * max(_coat_share(sharp_gloss), material.transmission_weight)

        pooled = 32 * np.clip(self._coarseness, 0.5, 1)
        near_light = _widened(self._survey.reached, NEAR_PX // 2)
        in_creases = 768 * cv2.blur(self._survey.enclosed, (3, 3)) * near_light
        by_material = self._by_part(self._survey.seen, needed)
        return self._rounded(np.maximum(pooled + in_creases, by_material))

    def from_projector(self) -> Counts:
        """Per projector pixel. Only those that light sharp gloss have paths to start."""

        def needed(material: Material) -> float:
            sharp = material.gloss_weight > 0 and material.alpha < SHARP_ALPHA
            if not sharp or (material.is_mirror and not self._settings.mirror_caustics):
                return 0
            return 256 * _coat_share(material.gloss_weight * (1 - material.alpha / SHARP_ALPHA))

        lit = self._survey.lit
        if not any(needed(part.material) for part in self._parts):
            return np.zeros(lit.shape, np.int64)
        finer_camera = np.clip(np.sqrt(self._survey.seen.size / lit.size), 1, 8)
        # The survey can miss a thin mirror, so every pixel gets a few paths.
        return self._rounded((self._by_part(lit, needed) * finer_camera).clip(4))

    def _by_part(
        self, part_image: NDArray[np.integer], needed: Callable[[Material], float]
    ) -> NDArray[np.float32]:
        """What each pixel's part needs, or its neighbour's, of which it may hold a sliver."""
        table = np.array([*(needed(part.material) for part in self._parts), 0])
        return _widened(table[part_image], 1)

    def _rounded(self, counts: NDArray[np.number]) -> Counts:
        return 2 ** np.log2((counts * self.effort).clip(2)).round().astype(np.int64)


def _coat_share(weight: float) -> float:
    """Of a mirror's paths. Beside a pattern's dark squares, even a weak coat's noise shows."""
    return min(4 * weight, 1)


def _widened(image: NDArray[np.generic], reach_px: int) -> NDArray[np.float32]:
    return cv2.dilate(image.astype(np.float32), np.ones((2 * reach_px + 1,) * 2, np.uint8))
