"""Whole pretraining sets. By default `set` needs 16 GB of disk, and `full-size` 7 GB."""

import math
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import psutil

from procam.datasets.generate import estimate, generate
from procam.datasets.manifest import INPUTS, SETUPS
from procam.datasets.pretraining import PAPER_SETUPS, Sampled
from procam.simulator.sampler import Ranges
from procam.simulator.tracing.settings import TraceSettings
from procam.workers import Workers
from speed import setups
from speed.measuring import Figures, isolated, procam
from speed.options import Options
from speed.section import Cases, Found, Section
from speed.tables import Row, duration, size, table

LONG_JOB_SETUPS = 200
BLOCKS = 5


def cases(options: Options) -> Cases:
    return {
        "set": partial(_whole_set, options),
        "full-size": partial(_full_size, options),
        "long-job": partial(isolated, options, _long_job),
    }


def _sampled(options: Options, side_px: int) -> Sampled:
    count = math.ceil(PAPER_SETUPS * options.effort)
    return Sampled(count, Ranges().sized(side_px), train=options.frames * 5 // 7)


def _generate(options: Options, *arguments: object) -> Figures:
    with tempfile.TemporaryDirectory(dir=options.scratch) as out:
        finished = procam(options, "generate", *arguments, "--device", options.device, "--out", out)
        return finished.cost | {
            "inputs_bytes": Path(out, INPUTS).stat().st_size,
            "setups_bytes": sum(path.stat().st_size for path in Path(out, SETUPS).iterdir()),
        }


def _whole_set(options: Options) -> Figures:
    sampled = _sampled(options, options.side_px)
    told = estimate(sampled.setups(options.seed), options.scratch / "none", sampled.options())
    flags = "--count", sampled.count, "--train", sampled.train, "--size", options.side_px
    done = _generate(options, "pretrain", *flags, "--seed", options.seed)
    costs = {
        "measured": (
            done["seconds"],
            done["inputs_bytes"] + done["setups_bytes"],
            done["peak_bytes"],
        ),
        "as `--dry-run` estimates it": (
            told.wall_s,
            told.disk_bytes,
            told.processes * told.worker_bytes,
        ),
    }
    rows = [
        {"": name, "time": f"{seconds / 60:.1f} min", "disk": size(disk), "peak memory": size(peak)}
        for name, (seconds, disk, peak) in costs.items()
    ]
    return {"lead": f"`procam generate pretrain {' '.join(map(str, flags))}`:", "rows": rows}


def _full_size(options: Options) -> Figures:
    """The set's first setup both ways, and from it a projection for the whole set."""
    sampled, rows = _sampled(options, options.large_px), []
    every = sampled.setups(options.seed)
    name, setup = next(iter(every.items()))
    described = setups.saved(setup, options.scratch / f"{name}.toml")
    for form, flags in {"frames": [], "operators": ["--operators-only"]}.items():
        counts = "--train", sampled.train, "--validation", 8, "--test", 1
        done = _generate(options, described, *counts, *flags)
        # The other setups differ from this one as the estimates for them do.
        stored = sampled.options().model_copy(update={"operators_only": bool(flags)})
        whole, one = (estimate(s, options.scratch / "none", stored) for s in (every, {name: setup}))
        inputs = done["inputs_bytes"]
        files = done["setups_bytes"] * (whole.disk_bytes - inputs) / (one.disk_bytes - inputs)
        hours = done["seconds"] * whole.core_s / one.core_s / 3600
        rows.append(
            {
                "stored as": form,
                "time": duration(done["seconds"]),
                "peak memory": size(done["peak_bytes"]),
                "its file": size(done["setups_bytes"]),
                f"{len(every)} setups: **a projection**": f"{hours:.1f} h, {size(inputs + files)}",
            }
        )
    lead = f"The first setup at {options.large_px}×{options.large_px}."
    return {"lead": f"{lead} The inputs, which all share, take {size(inputs)} more.", "rows": rows}


def _long_job(options: Options) -> Figures:
    """Small setups in one process, so that whatever each leaves behind adds up."""
    per_block = math.ceil(LONG_JOB_SETUPS * options.effort / BLOCKS)
    sampled, marks = Sampled(per_block * BLOCKS, Ranges().sized(32), train=16), []
    stored = sampled.options().model_copy(update={"trace": TraceSettings(quality=0.25)})

    def mark(label: str, done: int = 0, total: int = 0) -> None:
        if label == "setups":
            process = psutil.Process()
            marks.append((time.process_time(), process.memory_info().rss, process.num_fds()))

    def block(first: int) -> Row:
        span = range(first, first + per_block)
        return {
            "setups": f"{span[0]} to {span[-1]}",
            "CPU time per setup": duration(median(marks[n][0] - marks[n - 1][0] for n in span)),
            "memory": size(median(marks[n][1] for n in span)),
            "open files": marks[span[-1]][2],
        }

    with tempfile.TemporaryDirectory(dir=options.scratch) as out:
        mark("setups")
        generate(sampled.setups(options.seed), out, stored, mark, workers=Workers(1))
    lead = f"Medians over {sampled.count} setups at 32×32, with 16 images and quality 0.25:"
    return {"lead": lead, "rows": [*map(block, range(1, sampled.count + 1, per_block))]}


def report(options: Options, found: Found) -> str:
    return "\n\n".join(f"{each['lead']}\n\n{table(each['rows'])}" for each in found.values())


SECTION = Section("Pretraining sets", cases, report)
