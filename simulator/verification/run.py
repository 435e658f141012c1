"""Trace a setup, render it frame by frame, and compare."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from procam.errors import ProcamError
from procam.progress import Progress, silent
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
    settings = (settings or TraceSettings()).model_copy(update={"mirror_caustics": False})
    parts = build_scene(setup)
    within = Tolerances.for_operator(parts)
    has_mirror = any(part.material.is_mirror for part in parts)
    samples, seed = options.samples_per_pixel, options.seed

    def probe_at(scale: float, stride: int | None) -> tuple[Probe, str]:
        scaled = setup.rescaled(scale)
        stride = stride or _odd_stride(scaled.camera.width_px * scaled.camera.height_px)
        rig = Rig.trace(scaled, seed, settings, progress=progress)
        return Probe(rig, stride), _conditions(scaled, stride, samples, has_mirror)

    if "mitsuba" in options.renderers:
        probe, conditions = probe_at(options.scale, options.stride)
        mitsuba = probe.reference("mitsuba", samples, seed, cache, progress)
        checks = compare(probe.operator(), mitsuba, probe.lit(), within)
        yield Comparison("operator", "mitsuba", conditions, checks)
    if "cycles" in options.renderers:
        scale = min(options.scale, options.cycles_width_px / setup.camera.width_px)
        probe, conditions = probe_at(scale, 1)
        cycles = probe.reference("cycles", samples, seed, cache, progress)
        checks = compare(probe.operator(), cycles, probe.lit(), within)
        yield Comparison("operator", "cycles", conditions, checks)
        if "mitsuba" in options.renderers:
            mitsuba = probe.reference("mitsuba", samples, seed, cache, progress)
            checks = compare(mitsuba, cycles, probe.lit(), BETWEEN_RENDERERS)
            yield Comparison("mitsuba", "cycles", conditions, checks)


def _odd_stride(pixels: int) -> int:
    # On a coaxial rig, an even stride would see only some phases of the 8-pixel checker.
    return math.ceil(math.sqrt(pixels / PIXELS_COMPARED)) | 1


def _conditions(setup: Setup, stride: int, samples_per_pixel: int, has_mirror: bool) -> str:
    projector, camera = setup.projector, setup.camera
    return (
        f"{projector.width_px}×{projector.height_px} projector, "
        f"{camera.width_px}×{camera.height_px} camera, stride {stride}, "
        f"2 × {samples_per_pixel} samples per pixel"
        + ("; light from a perfect mirror onto a surface is left out on both sides" * has_mirror)
    )
