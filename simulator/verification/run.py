"""Trace a setup, render it frame by frame, and compare."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from pydantic import ValidationError

from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.simulator.light import Layers
from procam.simulator.rig import Rig
from procam.simulator.scene.build import build_scene
from procam.simulator.setup import Setup
from procam.simulator.tracing.settings import TraceSettings
from procam.simulator.verification.comparisons import (
    BETWEEN_RENDERERS,
    Comparison,
    Tolerances,
    compare,
)
from procam.simulator.verification.probes import Probe

RENDERERS = ("mitsuba", "cycles")
PIXELS_COMPARED = 3200
MOST_EXTRA_QUALITY = 16


@dataclass(frozen=True)
class VerifyOptions:
    renderers: tuple[str, ...] = ("mitsuba",)
    scale: float = 1.0
    """Multiplies the pixels per side of both devices."""
    stride: int | None = None
    """Mitsuba renders every n-th pixel in x and y; by default about 3,000 pixels in all."""
    samples_per_pixel: int = 256
    """In each of the two draws."""
    cycles_width_px: int = 48
    """Cycles cannot skip pixels, so it gets a copy of the setup whose camera is no wider."""
    seed: int = 0


@torch.no_grad()
def verify(
    setup: Setup,
    options: VerifyOptions | None = None,
    settings: TraceSettings | None = None,
    cache: Path | None = None,
    progress: Progress = silent,
) -> Iterator[Comparison]:
    """Yield the operator against each renderer, then Mitsuba against Cycles if both are named.

    Args:
        settings: Of the trace. Light from a perfect mirror onto a surface is always left out,
            since neither renderer finds it.
        cache: A folder that keeps the per-frame renders for the next call. Empty it after
            changing a renderer.
    """
    options = options or VerifyOptions()
    if unknown := set(options.renderers) - set(RENDERERS):
        raise ProcamError(f"no renderer named {min(unknown)!r}; choose mitsuba or cycles")
    if "mitsuba" in options.renderers:
        yield _Trial(setup, options, settings, cache, progress).compare("operator", "mitsuba")
    if "cycles" in options.renderers:
        yield from verify_with_cycles(setup, options, settings, cache, progress)


@torch.no_grad()
def verify_with_cycles(
    setup: Setup,
    options: VerifyOptions,
    settings: TraceSettings | None = None,
    cache: Path | None = None,
    progress: Progress = silent,
) -> Iterator[Comparison]:
    """The part of ``verify`` that runs on a shrunken copy of the setup.

    The operator pools paths over pixels, so the copy is traced with more paths in each.
    """
    scale = min(options.scale, options.cycles_width_px / setup.camera.width_px)
    settings = settings or TraceSettings()
    quality = settings.quality * min(MOST_EXTRA_QUALITY, (options.scale / scale) ** 2)
    settings = settings.model_copy(update={"quality": quality})
    trial = _Trial(setup, replace(options, scale=scale, stride=1), settings, cache, progress)
    yield trial.compare("operator", "cycles")
    if "mitsuba" in options.renderers:
        yield trial.compare("mitsuba", "cycles")


class _Trial:
    """A setup traced at one size. Each renderer runs on it at most once."""

    def __init__(
        self,
        setup: Setup,
        options: VerifyOptions,
        settings: TraceSettings | None,
        cache: Path | None,
        progress: Progress,
    ) -> None:
        self.options, self.cache, self.progress = options, cache, progress
        try:
            self.setup = setup.rescaled(options.scale)
        except ValidationError:
            raise ProcamError(
                f"scale {options.scale:g} makes a device too large; lower it"
            ) from None
        self.parts = build_scene(self.setup)
        self.settings = (settings or TraceSettings()).model_copy(update={"mirror_caustics": False})
        rig = Rig.trace(self.setup, options.seed, self.settings, progress=progress)
        self.probe = Probe(rig, options.stride or _odd_stride(math.prod(rig.camera.shape)))
        self.rendered = {"operator": self.probe.operator()}

    def compare(self, subject: str, reference: str) -> Comparison:
        within = Tolerances.for_operator(self.parts) if subject == "operator" else BETWEEN_RENDERERS
        checks = compare(self._layers(subject), self._layers(reference), self.probe.lit(), within)
        return Comparison(subject, reference, self._conditions(subject), checks)

    def _layers(self, name: str) -> Layers:
        if name not in self.rendered:
            samples, seed = self.options.samples_per_pixel, self.options.seed
            self.rendered[name] = self.probe.reference(
                name, samples, seed, self.cache, self.progress
            )
        return self.rendered[name]

    def _conditions(self, subject: str) -> str:
        projector, camera = self.setup.projector, self.setup.camera
        conditions = (
            f"{projector.width_px}×{projector.height_px} projector, "
            f"{camera.width_px}×{camera.height_px} camera, stride {self.probe.stride}, "
            f"2 × {self.options.samples_per_pixel} samples per pixel"
        )
        if subject == "operator":
            conditions += f", quality {self.settings.quality:.3g}"
        if any(part.material.is_mirror for part in self.parts):
            conditions += (
                "\n  Light from a perfect mirror onto a surface is left out on both sides."
            )
        return conditions


def _odd_stride(pixels: int) -> int:
    # On a coaxial rig, an even stride would see only some phases of the 8-pixel checker.
    return math.ceil(math.sqrt(pixels / PIXELS_COMPARED)) | 1
