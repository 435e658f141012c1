"""Ten times the frames, the setups and the result rows, through the commands."""

import itertools
import math
import random
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from procam.benchmark.report.sources import open_sources
from procam.benchmark.results import RESULTS, write_results
from speed import setups
from speed.measuring import Figures, procam
from speed.options import Options
from speed.section import Cases, Found, Section
from speed.tables import Row, duration, size, table, times

FACTOR = 10
SETUPS = 2
RESULTS_SHAPE = {"setups": 30, "methods": 10, "seeds": 1}
PROTOCOLS = "surrogate", "closed-loop"


def cases(options: Options) -> Cases:
    def tenfold(job: partial[Figures], count: int) -> Figures:
        return {"once": job(count), "tenfold": job(FACTOR * count)}

    jobs = {"frames": (partial(_frames, options), options.frames)}
    jobs["setups"] = partial(_setups, options), SETUPS
    for axis, count in _results_shape(options).items():
        jobs[f"rows-by-{axis}"] = partial(_report, options, axis), count
    return {name: partial(tenfold, *job) for name, job in jobs.items()}


def _frames(options: Options, count: int) -> Figures:
    side_px = options.side_px // 2
    job = f"`generate`: {count} frames at {side_px}×{side_px}"
    return {"job": job} | _generate(options, side_px, 1, count)


def _setups(options: Options, count: int) -> Figures:
    side_px, frames = options.side_px // 4, options.frames // 7
    job = f"`generate --workers 1`: {count} setups, {frames} frames at {side_px}×{side_px}"
    # In one process, so that whatever a setup leaves behind adds up.
    return {"job": job} | _generate(options, side_px, count, frames, "--workers", 1)


def _generate(options: Options, side_px: int, copies: int, frames: int, *flags: object) -> Figures:
    """Copies of one setup, since different ones differ in cost."""
    setup = setups.sized(options, "flat", side_px)
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        files = [setups.saved(setup, Path(scratch, f"copy-{n}.toml")) for n in range(copies)]
        flags += (*setups.frame_counts(frames), "--device", options.device)
        return procam(options, "generate", *files, *flags, "--out", Path(scratch, "data")).cost


def _results_shape(options: Options) -> dict[str, int]:
    return {axis: math.ceil(n * min(1, options.effort)) for axis, n in RESULTS_SHAPE.items()}


def _report(options: Options, axis: str, count: int) -> Figures:
    model, noise = open_sources(["compensation-small"])[0].rows[0], random.Random(options.seed)
    shape = _results_shape(options) | {axis: count}
    rows = [
        replace(
            model,
            setup=f"setup-{setup}",
            group=f"kind-{setup % 3}",
            method=f"method-{method}",
            seed=seed,
            protocol=protocol,
            psnr=noise.gauss(20, 2),
        )
        for setup, method, seed in itertools.product(*map(range, shape.values()))
        for protocol in PROTOCOLS
    ]
    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        write_results(rows, Path(scratch, RESULTS))
        finished = procam(options, "report", scratch, "--out", Path(scratch, "site"))
    return {"job": f"`report`: {len(rows)} made-up rows"} | finished.cost


def report(options: Options, found: Found) -> str:
    return table(_row(name, **figures) for name, figures in found.items())


def _row(name: str, once: Figures, tenfold: Figures) -> Row:
    return {
        "job": once["job"],
        "ten times the": name.removeprefix("rows-by-"),
        "time": f"{duration(once['seconds'])} to {duration(tenfold['seconds'])}",
        "ratio": f"**{times(tenfold['seconds'] / once['seconds'])}**",
        "peak memory": f"{size(once['peak_bytes'])} to {size(tenfold['peak_bytes'])}",
    }


SECTION = Section("Ten times the job", cases, report)
