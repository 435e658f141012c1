"""Path tracing of every frame with stock Mitsuba: the slow twin of the transport operator."""

import itertools
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from procam.errors import ProcamError
from procam.seeds import derive_seed
from procam.simulator.light import Layers
from procam.simulator.mitsuba.scene import Stage
from procam.simulator.scene.build import build_scene
from procam.simulator.scene.parts import Part
from procam.simulator.setup import Setup

AMBIENT_OVERSAMPLING = 4


class MitsubaRenderer:
    """A ``Renderer`` that path-traces each frame, with noise from ``seed`` and the frame's number.

    Its paths start at the camera, so it lacks light that reaches a surface by way of a perfect
    mirror. No gradient passes through it; ``gradients.DifferentiableScene`` has those.

    Args:
        stride: Render only the camera's pixels ``[::stride, ::stride]``.
        ambient_samples_per_pixel: Ambient light is the same in all frames, so it is rendered
            once; by default with 4 times ``samples_per_pixel``.
    """

    def __init__(
        self,
        setup: Setup,
        samples_per_pixel: int = 256,
        seed: int = 0,
        *,
        stride: int = 1,
        ambient_samples_per_pixel: int | None = None,
    ) -> None:
        if min(samples_per_pixel, stride) < 1:
            raise ProcamError("samples_per_pixel and stride must be at least 1")
        parts = build_scene(setup)
        warn_of_mirrors(parts)
        self.stage = Stage(setup, parts, stride)
        self.samples_per_pixel, self.seed = samples_per_pixel, seed
        self._ambient_samples = (
            ambient_samples_per_pixel or AMBIENT_OVERSAMPLING * samples_per_pixel
        )
        self._frame_numbers = itertools.count()
        # One kind of integrator for both depths, so that one seed gives them the same paths.
        self._all_bounces = self.stage.integrator()
        self._one_bounce = self.stage.integrator(max_depth=2)

    def radiance(self, emitted: Tensor) -> Tensor:
        """All the light, ambient included: ``(B, 3, Hc, Wc)``."""
        frames = [self._projected(self._all_bounces, self._show(image)) for image in emitted]
        return torch.stack(frames).to(emitted) + self.ambient.to(emitted)

    def layers(self, emitted: Tensor) -> Layers:
        """The same light, kept apart. It takes up to twice as long."""
        frames = torch.stack([self._split(self._show(image)) for image in emitted], dim=1)
        direct, interreflection, subsurface = frames.to(emitted)
        return Layers(
            direct, interreflection, subsurface, self.ambient.to(emitted).expand_as(direct)
        )

    def _show(self, emitted: Tensor) -> int:
        """Start a frame, and return its seed."""
        self.stage.show(emitted)
        return derive_seed(self.seed, "frame", next(self._frame_numbers))

    def _split(self, seed: int) -> Tensor:
        """Each render repeats the paths of the next up to some point, so no noise is added."""
        with self.stage.opaque():
            direct = self._projected(self._one_bounce, seed)
            surfaces = self._projected(self._all_bounces, seed)
        whole = self._projected(self._all_bounces, seed) if self.stage.has_media else surfaces
        # Only rounding can make a difference negative.
        return torch.stack([direct, surfaces - direct, whole - surfaces]).clamp(min=0)

    def _projected(self, integrator: Any, seed: int) -> Tensor:
        return self.stage.render(self.stage.projected, integrator, self.samples_per_pixel, seed)

    @cached_property
    def ambient(self) -> Tensor:
        """The light that is not the projector's: ``(3, Hc, Wc)``, or 0 if there is none."""
        if self.stage.ambient is None:
            return torch.zeros(())
        seed = derive_seed(self.seed, "ambient")
        return self.stage.render(self.stage.ambient, self._all_bounces, self._ambient_samples, seed)


def warn_of_mirrors(parts: Sequence[Part]) -> None:
    if any(part.material.is_mirror for part in parts):
        warnings.warn(
            "per-frame Mitsuba leaves out light that goes from the projector to a perfect "
            "mirror and then to a surface; the transport operator carries it",
            stacklevel=3,
        )
