"""Timing a call in this process, and a call or a command in a process of its own."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, TypeVar

from procam import ProcamError
from speed.options import Options

Figures = dict[str, Any]
"""What a measurement finds, as JSON can hold it."""
T = TypeVar("T")

_HERE = Path(__file__).parent
_CALL = "from speed.measuring import answer; answer()"
_LINES_OF_A_FAILURE = 12


class Finished(NamedTuple):
    seconds: float
    peak_bytes: int
    """Of the command and its workers together."""
    output: str

    @property
    def cost(self) -> Figures:
        return {"seconds": self.seconds, "peak_bytes": self.peak_bytes}


def timed(options: Options, call: Callable[..., T], *arguments: Any) -> tuple[float, T]:
    started_s = options.now_s()
    result = call(*arguments)
    return options.now_s() - started_s, result


def median_s(options: Options, call: Callable[[], object], budget_s: float = 1.0) -> float:
    """Over the calls that fit the budget, and at least two. The caller makes one first."""
    times_s: list[float] = []
    while len(times_s) < 2 or sum(times_s) < budget_s * options.effort:
        times_s.append(timed(options, call)[0])
    return median(times_s)


def python(options: Options, *arguments: object, cwd: Path | None = None) -> Finished:
    """``python ARGUMENTS``, from its start to its end."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(_HERE.parent)])),
        # An installed copy has its bytecode; a checkout must be let to write it.
        "PYTHONDONTWRITEBYTECODE": "",
    }
    if options.device == "cpu":
        environment["CUDA_VISIBLE_DEVICES"] = ""  # Or Mitsuba would take a GPU.
    with tempfile.NamedTemporaryFile("r") as report:
        meter = [sys.executable, "-P", _HERE / "meter.py", report.name]
        child = subprocess.run(
            [*meter, sys.executable, "-P", *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=environment,
            cwd=cwd,
        )
        if child.returncode:
            last_words = child.stdout.splitlines()[-_LINES_OF_A_FAILURE:]
            raise ProcamError("\n".join([f"exit status {child.returncode}", *last_words]))
        cost = json.load(report)
    seconds = cost["cpu_s" if options.cpu_time else "wall_s"]
    return Finished(seconds, cost["peak_bytes"], child.stdout)


def procam(options: Options, *arguments: object) -> Finished:
    return python(options, "-m", "procam", *arguments)


def isolated(options: Options, measure: Callable[..., Figures], *arguments: Any) -> Figures:
    """``measure(options, *arguments)`` in a new process, and that process's ``peak_bytes``."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "call")
        path.write_bytes(pickle.dumps((measure, options, *arguments)))
        finished = python(options, "-c", _CALL, path)
        return json.loads(path.read_text()) | {"peak_bytes": finished.peak_bytes}


def answer() -> None:
    """The other end of ``isolated``."""
    path = Path(sys.argv[1])
    measure, *arguments = pickle.loads(path.read_bytes())
    path.write_text(json.dumps(measure(*arguments)))
