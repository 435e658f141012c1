"""The frames that a verification projects, and what each renderer makes of them."""

import hashlib
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import skimage.data
import torch
from torch import Tensor

from procam.progress import Progress, silent
from procam.seeds import derive_seed
from procam.simulator.frames import to_tensor
from procam.simulator.light import Layers, Renderer
from procam.simulator.patterns import checkers
from procam.simulator.rig import Rig
from procam.simulator.scene.build import build_scene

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
        """Two independent draws. They are kept in ``cache``, if given, under all that made them."""
        path = cache and cache / f"{renderer}-{self._key(samples_per_pixel, seed)}.npy"
        if path and path.exists():
            return self._exposed(torch.from_numpy(np.load(path)))
        emitted, frames = self.emitted().split(1), list[Tensor]()
        for draw in range(2):
            with self._started(renderer, samples_per_pixel, derive_seed(seed, draw)) as started:
                for frame in emitted:
                    layers = _stacked(started.layers(frame))
                    frames.append(layers if renderer == "mitsuba" else self._thinned(layers))
                    progress(f"rendering with {renderer}", len(frames), 2 * len(emitted))
        draws = torch.cat(frames, dim=1).unflatten(1, (2, -1)).transpose(0, 1)
        if path:
            _save_whole(path, draws)
        return self._exposed(draws)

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

    def _key(self, samples_per_pixel: int, seed: int) -> str:
        setup = self.rig.setup
        settings = [setup.model_dump(mode="json"), self.stride, samples_per_pixel, seed]
        digest = hashlib.sha256(json.dumps(settings).encode())
        digest.update(self.emitted().contiguous().numpy())
        # The parts as well as the setup: a texture or mesh file may have been edited.
        for part in build_scene(setup):
            digest.update(part.material.model_dump_json().encode())
            for array in (*vars(part.triangles).values(), part.albedo):
                digest.update(np.ascontiguousarray(array))
        return digest.hexdigest()[:24]


def _save_whole(path: Path, values: Tensor) -> None:
    """Write a ``.npy`` file that an interruption cannot leave half written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part.npy")
    np.save(unfinished, values.numpy())
    unfinished.replace(path)


def _stacked(layers: Layers) -> Tensor:
    return torch.stack(list(vars(layers).values()))
