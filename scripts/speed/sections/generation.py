"""A dataset, all in, against the faster of per-frame Mitsuba and Cycles at the same error."""

import tempfile
from functools import cache, partial
from pathlib import Path
from typing import Any

from procam import ProcamError, Rig, Setup
from procam.simulator.presets import preset_names
from procam.simulator.renderers import check_renderer
from speed import setups
from speed.measuring import Figures, isolated, procam, timed
from speed.options import Options, paper_camera_px
from speed.section import Cases, Section
from speed.sections.generation_tables import report

LARGE_SETUPS = "fresh-diffuse-1", "corner"
SHORT_S = 6.0
"""A shorter run is repeated, to show what compiling its kernels cost."""
FRAMES_PER_CALL = 16
CAPTURE_BUDGET_S = 1.0


def small_cases(options: Options) -> Cases:
    names = options.setups or (*setups.FRESH, *preset_names())
    return {Path(name).stem: partial(measure, options, name, (options.side_px,)) for name in names}


def large_cases(options: Options) -> Cases:
    names = options.setups or LARGE_SETUPS
    sizes = options.large_px, paper_camera_px(options.large_px)
    # A second trace of this size is too dear for more than one of them.
    return {Path(n).stem: partial(measure, options, n, sizes, n == names[0]) for n in names}


def measure(options: Options, name: str, sizes: tuple[Any, ...], python: bool = True) -> Figures:
    # Here, or `through_python` would find Mitsuba loaded.
    from speed.peers import cycles_frames, mitsuba_frames

    setup = setups.sized(options, name, *sizes)
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        described, dataset = setups.saved(setup, Path(scratch, "setup.toml")), Path(scratch, "data")
        flags = *setups.frame_counts(options.frames), "--seed", options.seed
        generate = partial(procam, options, "generate", described, "--device", options.device)
        commands = [generate(*flags, "--out", dataset)]
        if commands[0].seconds < SHORT_S:
            commands.append(generate(*flags, "--out", Path(scratch, "again")))
        mitsuba = isolated(options, mitsuba_frames.measure, dataset)
        return {
            "diffuse": setups.is_diffuse(setup),
            "commands": [command.cost for command in commands],
            "written_bytes": sum(path.stat().st_size for path in dataset.rglob("*.h5")),
            "python": python and isolated(options, through_python, setup, dataset),
            "mitsuba": mitsuba,
            "cycles": _has_cycles() and isolated(options, cycles_frames.measure, dataset, mitsuba),
        }


def through_python(options: Options, setup: Setup, dataset: Path) -> Figures:
    """``Rig.trace``, which loads Mitsuba too, and ``rig.capture`` of 8-bit arrays."""
    trace_s, rig = timed(options, Rig.trace, setup, options.seed, None, options.device)
    images = setups.first_recording(dataset).inputs("test").array(slice(FRAMES_PER_CALL))
    times_s: list[float] = []
    while sum(times_s) < CAPTURE_BUDGET_S * options.effort:
        times_s.append(timed(options, rig.capture, images)[0])
    return {"trace_s": trace_s, "frame_s": sum(times_s) / len(times_s) / len(images)}


@cache
def _has_cycles() -> bool:
    try:
        check_renderer("cycles")
    except ProcamError:
        return False  # The tables say so.
    return True


SMALL = Section("Generating a dataset", small_cases, partial(report, large=False))
LARGE = Section("Generating at the full size", large_cases, partial(report, large=True))
