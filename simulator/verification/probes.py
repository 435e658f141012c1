"""The frames that a verification projects, and what each renderer makes of them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import skimage.data
import torch
from torch import Tensor

from procam.progress import Progress, silent
from procam.seeds import derive_seed
from procam.simulator.frames import to_tensor
from procam.simulator.light import Layers, Renderer
from procam.simulator.patterns import checkers
from procam.simulator.rig import Rig
from procam.simulator.verification.cache import RenderCache

PHOTO, CHECKER, ODD_CHECKERS = slice(0, 1), slice(1, 2), slice(2, 4)
ODD_SQUARE_PX = 5
"""Odd, and shifted, so that the squares line up with none of the operator's cells."""
ODD_SHIFTS_PX = ((1, 0), (8, 3))


@dataclass(frozen=True)
class Probe:
    """Layers of the test frames at every ``stride``-th pixel, each ``(draws, frames, 3, pixels)``.

    They are exposed as the rig's camera would, but not blurred: that needs the skipped pixels,
    and could only lower an error.
    """

    rig: Rig
    stride: int

    def emitted(self) -> Tensor:
        projector = self.rig.projector
        images = [
            to_tensor(skimage.data.astronaut())[None],
            checkers(projector.shape, 8),
            checkers(projector.shape, ODD_SQUARE_PX, ODD_SHIFTS_PX),
        ]
        return torch.cat([projector(image) for image in images])

    def lit(self) -> Tensor:
        """Which of the pixels the projector reaches directly."""
        return self._thinned(torch.tensor(self.rig.geometry.lit)).flatten()

    def operator(self) -> Layers:
        return self._exposed(
            self._thinned(_stacked(self.rig.transport.layers(self.emitted())))[None]
        )

    def reference(
        self,
        renderer: str,
        samples_per_pixel: int,
        seed: int,
        cache: Path | None = None,
        progress: Progress = silent,
    ) -> Layers:
        """Two independent draws, kept in the folder ``cache`` if one is given."""
        emitted = self.emitted()

        def render() -> Tensor:
            frames: list[Tensor] = []
            for draw in range(2):
                with self._started(renderer, samples_per_pixel, derive_seed(seed, draw)) as started:
                    for frame in emitted.split(1):
                        layers = _stacked(started.layers(frame))
                        frames.append(layers if renderer == "mitsuba" else self._thinned(layers))
                        progress(f"rendering with {renderer}", len(frames), 2 * len(emitted))
            return torch.cat(frames, dim=1).unflatten(1, (2, -1)).transpose(0, 1)

        settings = (renderer, self.stride, samples_per_pixel, seed)
        return self._exposed(RenderCache(cache, self.rig.setup).fetch(render, emitted, *settings))

    @contextmanager
    def _started(self, renderer: str, samples_per_pixel: int, seed: int) -> Iterator[Renderer]:
        setup = self.rig.setup
        with warnings.catch_warnings():
            # The comparison itself says that it leaves these paths out.
            warnings.filterwarnings("ignore", ".*perfect mirror")
            if renderer == "mitsuba":
                from procam.simulator.mitsuba.frames import MitsubaRenderer

                yield MitsubaRenderer(
                    setup,
                    samples_per_pixel,
                    seed,
                    stride=self.stride,
                    ambient_samples_per_pixel=samples_per_pixel,
                )
            else:
                from procam.simulator.blender.cycles import CyclesRenderer

                with CyclesRenderer(setup, samples_per_pixel, seed) as cycles:
                    yield cycles

    def _thinned(self, images: Tensor) -> Tensor:
        return images[..., :: self.stride, :: self.stride]

    def _exposed(self, draws: Tensor) -> Layers:
        camera = self.rig.camera
        gain = self._thinned(camera.expose(torch.ones(1, 3, *camera.shape)))
        return Layers(*(draws * gain).flatten(-2).unbind(1))


def _stacked(layers: Layers) -> Tensor:
    return torch.stack(list(vars(layers).values()))
