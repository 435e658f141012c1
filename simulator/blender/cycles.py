"""Per-frame rendering in Cycles: the second opinion on Mitsuba and on the operator."""

import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from procam.errors import ProcamError
from procam.seeds import derive_seed
from procam.simulator.blender.process import Worker
from procam.simulator.blender.stage import stage
from procam.simulator.light import PROJECTED_LAYERS, Layers
from procam.simulator.setup import Setup

MAX_SAMPLES_PER_PIXEL = 2**24


class CyclesRenderer:
    """A ``light.Renderer`` that path-traces every frame in Blender, on the CPU.

    It passes no gradients, and misses light that goes projector → perfect mirror → surface.
    Each frame draws fresh noise, from ``seed`` and the number of frames rendered before it.
    """

    def __init__(self, setup: Setup, samples_per_pixel: int, seed: int = 0) -> None:
        if not 1 <= samples_per_pixel <= MAX_SAMPLES_PER_PIXEL:
            raise ProcamError(
                f"samples per pixel must be 1 to {MAX_SAMPLES_PER_PIXEL:,}; got {samples_per_pixel}"
            )
        self.setup, self.samples_per_pixel, self.seed = setup, samples_per_pixel, seed
        self._frames = 0
        staged = stage(setup)
        self._worker = Worker()
        self._worker.call("build", staged=staged)
        self._has_medium = any(part["medium"] for part in staged["parts"])
        if any(part["is_mirror"] for part in staged["parts"]):
            warnings.warn(
                "Cycles leaves out light that goes from the projector to a perfect mirror and "
                "then to a surface; the transport operator carries it",
                stacklevel=2,
            )

    def radiance(self, emitted: Tensor) -> Tensor:
        """All the light, ambient included: ``(B, 3, Hc, Wc)``."""
        return self._render(emitted, ["projected", "ambient"]).sum(dim=0)

    def layers(self, emitted: Tensor) -> Layers:
        """The same light, kept apart. The layers share their paths, so none is negative."""
        return Layers(*self._render(emitted, [*PROJECTED_LAYERS, "ambient"]))

    def close(self) -> None:
        """End the worker process."""
        self._worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _render(self, emitted: Tensor, layers: Sequence[str]) -> Tensor:
        """``(len(layers), B, 3, Hc, Wc)``"""
        projector, camera = self.setup.projector, self.setup.camera
        if emitted.shape[1:] != (panel := (3, projector.height_px, projector.width_px)):
            raise ProcamError(f"emitted light must be a batch of {panel}; got {(*emitted.shape,)}")
        dark = {"subsurface": not self._has_medium, "ambient": self.setup.ambient.is_dark}
        lit = [layer for layer in layers if not dark.get(layer)]
        frames = np.zeros((len(layers), len(emitted), camera.height_px, camera.width_px, 3), "f4")
        for index, frame in enumerate(emitted.detach()):
            self._worker.call("show", emitted=frame.permute(1, 2, 0).float().cpu().numpy())
            seed = derive_seed(self.seed, "cycles", self._frames) % 2**31
            settings = {"samples": self.samples_per_pixel, "seed": seed}
            images = self._worker.call("render", layers=lit, settings=settings)
            frames[[layers.index(layer) for layer in lit], index] = images
            self._frames += 1
        return torch.from_numpy(frames).movedim(-1, 2).contiguous().to(emitted)
