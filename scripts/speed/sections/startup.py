"""Start-up, from a new interpreter to its exit."""

import math
import re
from functools import partial
from statistics import median

from speed.measuring import Figures, python
from speed.options import Options
from speed.section import Cases, Found, Section
from speed.tables import duration, size, table

STARTS = {
    "python": ("Python alone", "-c", "pass"),
    "import": ("`import procam`", "-c", "import procam"),
    "help": ("`procam --help`", "-m", "procam", "--help"),
    "torch": ("`import torch` alone", "-c", "import torch"),
    "rig": ("`from procam import Rig`", "-c", "from procam import Rig"),
}
HEAVY = "torch", "mitsuba", "drjit", "bpy"
REPEATS = 3


def cases(options: Options) -> Cases:
    return {name: partial(measure, options, *STARTS[name][1:]) for name in STARTS}


def measure(options: Options, *arguments: str) -> Figures:
    listing = python(options, "-X", "importtime", *arguments).output
    imported = set(re.findall(r"(?m)^import time:.*\| +(\w+)", listing))
    runs = [python(options, *arguments) for _ in range(math.ceil(REPEATS * options.effort))]
    return {
        "seconds": median(run.seconds for run in runs),
        "peak_bytes": runs[0].peak_bytes,
        "imports": [name for name in HEAVY if name in imported],
    }


def report(options: Options, found: Found) -> str:
    return table(
        {
            "start": STARTS[name][0],
            "time": duration(figures["seconds"]),
            "peak memory": size(figures["peak_bytes"]),
            "imports torch or a renderer": ", ".join(figures["imports"]) or "no",
        }
        for name, figures in found.items()
    )


SECTION = Section("Start-up", cases, report)
