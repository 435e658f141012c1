"""Whole fits through `procam bench`: `twin` against `compenhr`."""

import math
import tempfile
from functools import partial
from pathlib import Path

from procam.benchmark.results import RESULTS, read_results
from speed import setups
from speed.measuring import Figures, procam
from speed.options import Options
from speed.section import Cases, Found, Section
from speed.tables import Row, duration, size, table, times

PEER = "compenhr"
STEPS = 600
"""As in the suite compensation-small."""


def cases(options: Options) -> Cases:
    def measure(method: str) -> Figures:
        steps = math.ceil(STEPS * options.effort)
        return bench(options, setups.common_dataset(options), method, steps)

    return {method: partial(measure, method) for method in (PEER, "twin")}


def bench(options: Options, dataset: Path, method: str, steps: int) -> Figures:
    """One method on the dataset's first setup."""
    with tempfile.TemporaryDirectory(dir=options.scratch) as out:
        flags = "--method", method, "--steps", steps, "--device", options.device
        setup = setups.first_recording(dataset).name
        finished = procam(options, "bench", dataset, "--setup", setup, *flags, "--out", out)
        rows = {row.protocol: row for row in read_results(Path(out, RESULTS))}
    return finished.cost | {
        "steps": steps,
        "fit_s": rows["surrogate"].fit_s,
        "frame_s": rows["surrogate"].frame_s,
        "psnr": {protocol: row.psnr for protocol, row in rows.items()},
    }


def row(method: str, figures: Figures) -> Row:
    return {
        "method": f"`{method}`",
        "steps": figures["steps"],
        "fit": duration(figures["fit_s"]),
        "a frame": duration(figures["frame_s"]),
        **{f"{protocol} PSNR": f"{psnr:.1f} dB" for protocol, psnr in figures["psnr"].items()},
        "the whole command": duration(figures["seconds"]),
        "peak memory": size(figures["peak_bytes"]),
    }


def report(options: Options, found: Found) -> str:
    lead = "`procam bench` on one setup, at a reduced budget; the paper's is 2000 steps."
    if {PEER, "twin"} <= set(found):
        fit, frame = (found["twin"][key] / found[PEER][key] for key in ("fit_s", "frame_s"))
        lead += f" `twin` takes {fit:.0%} of the time to fit, and {times(frame)} that for a frame."
    return f"{lead}\n\n" + table(row(*case) for case in found.items())


SECTION = Section("Fitting", cases, report)
