"""`procam verify`: a dataset against its manifest, or the operator against per-frame renderers."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from procam.cli.terminal import progress_bars, say
from procam.cli.working import working_on
from procam.errors import ProcamError

LEGEND = """\
photo, checker  PSNR of the whole frame, sRGB-encoded, before the camera's blur and noise
LAYER mean      difference of the layer's mean; its noise is one standard error
LAYER pattern   RMS error of the layer alone, in the lit area, under shifted 5-pixel checkers
converged       measured error less the per-frame noise, which two seeds give: an estimate of
                the error against a converged image. < and > mark one that the noise hides
unsure          beyond the limit, but by less than two standard errors; raise --spp"""


class PerFrame(StrEnum):
    mitsuba = "mitsuba"
    cycles = "cycles"


def verify(
    setup: Annotated[str, typer.Argument(metavar="DATASET|PRESET|SETUP.toml", show_default=False)],
    renderer: Annotated[
        list[PerFrame] | None,
        typer.Option(help="Repeatable. By default Mitsuba, and Cycles if it is installed."),
    ] = None,
    spp: Annotated[
        int, typer.Option(min=1, max=2**20, help="Samples per pixel, for each of two seeds.")
    ] = 256,
    scale: Annotated[
        float, typer.Option(min=0.001, max=16, help="Multiply both devices' pixels per side.")
    ] = 1.0,
    stride: Annotated[
        int | None,
        typer.Option(min=1, help="Mitsuba renders every n-th pixel. By default, about 3,000."),
    ] = None,
    cycles_width: Annotated[
        int, typer.Option(min=8, help="Shrink the setup for Cycles to a camera this wide.")
    ] = 48,
    quality: Annotated[
        float, typer.Option(min=0.01, max=64, help="Multiply the trace's sample counts.")
    ] = 1.0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Find a dataset's missing, truncated and altered files.

    For a setup, compare its operator with per-frame Mitsuba and Cycles, layer by layer. The options
    are for that.
    """
    from procam.simulator.presets import preset_names

    if Path(setup).is_dir():
        if setup not in preset_names():
            return _verify_dataset(Path(setup))
        say(f"Verifying the preset {setup}. For the folder, write ./{setup}")
    from procam.simulator import verification
    from procam.simulator.presets import find_setup
    from procam.simulator.tracing.settings import TraceSettings

    _, described = find_setup(setup)
    renderers = _usable_renderers(renderer)
    options = verification.VerifyOptions(renderers, scale, stride, spp, cycles_width, seed)
    failures = []
    try:
        with working_on("cpu", traces=True) as progress:
            settings = TraceSettings(quality=quality)
            for found in verification.verify(described, options, settings, progress=progress):
                print(found, end="\n\n", flush=True)
                pair = f"{found.subject} against {found.reference}"
                failures += [f"{name} ({pair})" for name in found.failures]
    except ProcamError as error:
        raise ProcamError(f"{setup}: {error}") from None
    print(LEGEND, flush=True)
    if failures:
        raise ProcamError(f"{setup}: beyond tolerance: {', '.join(failures)}")


def _verify_dataset(folder: Path) -> None:
    from procam.benchmark.suites.outline import Outline
    from procam.datasets.integrity import check_files

    files = faults = 0
    with progress_bars() as progress:
        for part in ("", *Outline.of_dataset(folder).parts):
            for found in check_files(folder / part, progress):
                files += 1
                if found.fault:
                    faults += 1
                    print(f"{found.path}: {found.fault}", flush=True)
    if faults:
        raise ProcamError(
            f"{folder}: {faults} of {files} files are at fault; copy them again, or delete them "
            "and repeat the command that made the dataset"
        )
    print(f"{folder}: all {files} files are intact")


def _usable_renderers(asked: list[PerFrame] | None) -> tuple[str, ...]:
    """Find out about Blender first, so that no render is wasted."""
    from procam.simulator.renderers import check_renderer

    names = tuple(map(str, asked or PerFrame))
    if PerFrame.cycles in names:
        try:
            check_renderer(PerFrame.cycles)
        except ProcamError as error:
            if asked:
                raise
            say(f"Leaving out Cycles. {error}")
            return (PerFrame.mitsuba,)
    return names
