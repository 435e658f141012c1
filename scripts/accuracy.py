"""Print the accuracy tables, as Markdown.

    python scripts/accuracy.py [PRESET]...

Per-frame renders are kept in --cache, so an interrupted run resumes, and a run after a change to
the tracer pays only for the traces. Empty that folder after changing a per-frame renderer.
"""

import sys
import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated

import torch
import typer
from torch import Tensor

from procam import ProcamError, Rig, Setup
from procam.baselines.registry import find_method
from procam.benchmark.protocols.separation import (
    PROTOCOLS,
    score_layers,
    separate_through,
    true_layers,
)
from procam.cli.terminal import say
from procam.simulator.light import Layers, Renderer
from procam.simulator.mitsuba.frames import MitsubaRenderer
from procam.simulator.presets import find_setup, preset_names
from procam.simulator.scene.build import build_scene
from procam.simulator.tracing.settings import TraceSettings
from procam.simulator.verification import (
    Check,
    Comparison,
    VerifyOptions,
    verify,
    verify_with_cycles,
)
from procam.simulator.verification.cache import RenderCache

LAYERS = ("direct", "interreflection", "subsurface", "global")
SEPARATORS = ("nayar-25", "nayar-2")
NAYAR_SAMPLES, NAYAR_FINE_SAMPLES, NAYAR_FINE_DB = 2048, 32768, 30
"""Extremes over 25 frames magnify a render's noise, so a score above 30 dB needs more samples."""
NAYAR_LIMIT_DB = 0.5
LEAST_FLOOR_DB = 40
CYCLES_WIDTH_PX = 24
SHRUNKEN = f"on copies whose camera is {CYCLES_WIDTH_PX} pixels wide"
CYCLES_SAMPLES = (256, 1024, 4096)
"""Tried in turn, until the noise floor is high enough to mean something."""


def main(
    presets: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    cache: Annotated[Path, typer.Option(help="Keeps the per-frame renders.")] = Path(
        "out/accuracy"
    ),
    cycles: Annotated[bool, typer.Option(help="Compare Mitsuba with Cycles.")] = True,
    nayar: Annotated[bool, typer.Option(help="Compare Nayar's scores.")] = True,
    scale: Annotated[float, typer.Option(help="Multiply the pixels per side.")] = 1.0,
    effort: Annotated[float, typer.Option(help="Multiply the per-frame sample counts.")] = 1.0,
    quality: Annotated[float, typer.Option(help="Multiply the trace's sample counts.")] = 1.0,
) -> None:
    """Measure the operator against per-frame Mitsuba, and Mitsuba against Cycles."""
    warnings.filterwarnings("ignore", ".*perfect mirror")
    settings = TraceSettings(quality=quality, mirror_caustics=False)
    operator, small_operator, renderers, separation = {}, {}, {}, {}
    for name, described in map(find_setup, presets or preset_names()):
        setup = described.rescaled(scale)
        options = VerifyOptions(samples_per_pixel=scaled(256, effort))
        [operator[name]] = verify(setup, options, settings, cache)
        say(f"{name}: photo {operator[name].checks['photo']}")
        if cycles:
            samples, small_operator[name], found = with_cycles(setup, effort, settings, cache)
            renderers[name] = samples, found
        if nayar:
            separation[name] = nayar_scores(setup, effort, settings, cache)

    print_operator(operator, "The operator against per-frame Mitsuba")
    if renderers:
        print_operator(small_operator, f"The operator against Cycles, {SHRUNKEN}")
        print_renderers(renderers)
    if separation:
        print_separation(separation)


def scaled(samples_per_pixel: int, effort: float) -> int:
    return max(1, round(samples_per_pixel * effort))


def with_cycles(
    setup: Setup, effort: float, settings: TraceSettings, cache: Path
) -> tuple[int, Comparison, Comparison]:
    # Media are slow, and never reach the floor with the first count.
    has_media = any(part.material.subsurface for part in build_scene(setup))
    for samples in (scaled(count, effort) for count in CYCLES_SAMPLES[has_media:]):
        options = VerifyOptions(
            ("mitsuba", "cycles"), samples_per_pixel=samples, cycles_width_px=CYCLES_WIDTH_PX
        )
        operator, found = verify_with_cycles(setup, options, settings, cache)
        if all(found.checks[frame].noise >= LEAST_FLOOR_DB for frame in ("photo", "checker")):
            break
    return samples, operator, found


class Thinned(Rig):
    """A rig that repeats every n-th pixel of a renderer over its block of the frame.

    Nayar's method treats each pixel alone, so this scores it on a sample of the pixels.
    """

    STRIDE = 15

    def __init__(self, rig: Rig, source: Renderer) -> None:
        super().__init__(rig.setup, rig.transport, rig.geometry)
        self.camera.exposure.copy_(rig.camera.exposure)
        self.camera.blur_sigma_px.zero_()
        self._per_frame = Repeated(source, self.STRIDE, self.camera.shape)


class Repeated:
    """A ``Renderer`` of whole frames, from the pixels ``[::stride, ::stride]`` of another."""

    def __init__(self, source: Renderer, stride: int, shape: tuple[int, int]) -> None:
        self.source, self.shape = source, shape
        self.blocks = [torch.arange(size) // stride for size in shape]
        self.stride = stride

    def radiance(self, emitted: Tensor) -> Tensor:
        return self._repeated(self.source.radiance(emitted))

    def layers(self, emitted: Tensor) -> Layers:
        return self.source.layers(emitted).map(self._repeated)

    def _repeated(self, images: Tensor) -> Tensor:
        if images.shape[-2:] == self.shape:
            images = images[..., :: self.stride, :: self.stride]
        rows, columns = self.blocks
        return images[..., rows[:, None], columns]


class CachedMitsuba:
    """Per-frame Mitsuba, started only if some frame is not in the cache."""

    def __init__(self, setup: Setup, samples_per_pixel: int, stride: int, cache: Path) -> None:
        self.setup, self.samples_per_pixel, self.stride = setup, samples_per_pixel, stride
        self.cache = RenderCache(cache, setup)

    @cached_property
    def renderer(self) -> MitsubaRenderer:
        samples = self.samples_per_pixel
        return MitsubaRenderer(
            self.setup, samples, stride=self.stride, ambient_samples_per_pixel=samples
        )

    def radiance(self, emitted: Tensor) -> Tensor:
        settings = ("radiance", self.samples_per_pixel, self.stride)
        return self.cache.fetch(lambda: self.renderer.radiance(emitted), emitted, *settings)

    def layers(self, emitted: Tensor) -> Layers:
        def render() -> Tensor:
            return torch.stack(list(vars(self.renderer.layers(emitted)).values()))

        settings = ("layers", self.samples_per_pixel, self.stride)
        return Layers(*self.cache.fetch(render, emitted, *settings))


def nayar_scores(
    setup: Setup, effort: float, settings: TraceSettings, cache: Path
) -> tuple[int, dict[str, tuple[float, float]]]:
    """Mitsuba's sample count, and PSNR by method and layer from the operator and from Mitsuba."""
    rig = Rig.trace(setup, settings=settings)

    def scores(source: Renderer) -> dict[str, float]:
        thinned = Thinned(rig, source)
        truth = true_layers(thinned)
        found = {
            method: score_layers(separate_through(thinned, find_method(method).build()), truth)
            for method in SEPARATORS
        }
        return {f"{m} {layer}": found[m][layer].psnr for m in SEPARATORS for layer in PROTOCOLS}

    ours = scores(rig.transport)
    fine = max(ours.values()) > NAYAR_FINE_DB
    samples = scaled(NAYAR_FINE_SAMPLES if fine else NAYAR_SAMPLES, effort)
    theirs = scores(CachedMitsuba(setup, samples, Thinned.STRIDE, cache))
    return samples, {name: (ours[name], theirs[name]) for name in ours}


def print_operator(results: dict[str, Comparison], heading: str) -> None:
    frames = ["photo", "checker"]
    means = [f"{layer} mean" for layer in (*LAYERS, "ambient")]
    patterns = [f"{layer} pattern" for layer in LAYERS]
    print_table(
        f"{heading}: whole frames",
        ["setup", *frames, "limits", "reference noise"],
        (
            [
                name,
                *(cell(found.checks[frame]) for frame in frames),
                " / ".join(f"{found.checks[frame].limit:.0f}" for frame in frames) + " dB",
                " / ".join(f"{found.checks[frame].noise:.1f}" for frame in frames) + " dB",
            ]
            for name, found in results.items()
        ),
    )
    for title, names in [("each layer's mean", means), ("each layer under odd checkers", patterns)]:
        print_table(
            f"{heading}: {title}",
            ["setup", *(name.split()[0] for name in names)],
            (
                [setup, *(cell(found.checks.get(name)) for name in names)]
                for setup, found in results.items()
            ),
        )


def print_renderers(results: dict[str, tuple[int, Comparison]]) -> None:
    means = ["direct mean", "global mean", "ambient mean"]
    rows = []
    for name, (samples, found) in results.items():
        frames = [found.checks[frame] for frame in ("photo", "checker")]
        rows.append(
            [
                name,
                f"2 × {samples}",
                *(cell(found.checks.get(mean)) for mean in means),
                *(
                    marked(
                        f"{check.measured:.1f} ({check.noise:.1f}) dB",
                        check.noise - check.measured <= 2 and check.noise >= LEAST_FLOOR_DB,
                    )
                    for check in frames
                ),
            ]
        )
    header = ["setup", "samples", *means, "photo (noise floor)", "checker (noise floor)"]
    print_table(f"Mitsuba against Cycles, {SHRUNKEN}", header, rows)


def print_separation(results: dict[str, tuple[int, dict[str, tuple[float, float]]]]) -> None:
    print_table(
        f"Nayar's PSNR in dB, operator / Mitsuba, on every {Thinned.STRIDE}th pixel, "
        "without camera blur",
        ["setup", "samples", *next(iter(results.values()))[1]],
        (
            [
                name,
                str(samples),
                *(
                    marked(f"{ours:.2f} / {theirs:.2f}", abs(ours - theirs) <= NAYAR_LIMIT_DB)
                    for ours, theirs in scores.values()
                ),
            ]
            for name, (samples, scores) in results.items()
        ),
    )


def cell(check: Check | None) -> str:
    return marked(str(check), check.verdict == "ok") if check else ""


def marked(text: str, within_limit: bool) -> str:
    return text if within_limit else f"**{text}** (beyond the limit)"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(text.replace("|", r"\|") for text in row) + " |")
    print()


if __name__ == "__main__":
    try:
        typer.run(main)
    except ProcamError as error:
        sys.exit(f"error: {error}")
