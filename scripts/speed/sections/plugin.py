"""Whole runs of pytest: what the plugin costs those who use it, and those who do not."""

import tempfile
from functools import partial
from pathlib import Path

from speed import setups
from speed.measuring import Figures, python
from speed.options import Options
from speed.section import Cases, Found, Section
from speed.tables import duration, size, table

UNRELATED = "def test_nothing(): pass"
CLOSED_LOOP = """
from procam.baselines.compensation.uncompensated import Uncompensated

def test_loop(procam_case, procam_check):
    model = Uncompensated()
    model.fit(procam_case.data())
    procam_check.stored(procam_case.closed_loop(model))
"""
RUNS = {
    "off": "an unrelated test, with the plugin off",
    "unused": "the same, with it on",
    "built-in": "a closed-loop check on each of the built-in rigs",
    "dataset": "the same on a dataset of one's own",
}


def cases(options: Options) -> Cases:
    return {run: partial(measure, options, run) for run in RUNS}


def measure(options: Options, run: str) -> Figures:
    is_used = run in ("built-in", "dataset")
    flags: list[object] = ["-p", "no:procam"] if run == "off" else []
    if is_used:
        flags += ["--procam-device", options.device]
    if run == "dataset":
        flags += [f"--procam-rig={setups.common_dataset(options)}"]
    # Outside the repository, whose configuration a user's project lacks.
    with tempfile.TemporaryDirectory() as project:
        Path(project, "test_model.py").write_text(CLOSED_LOOP if is_used else UNRELATED)
        pytest = partial(python, options, "-m", "pytest", *flags, cwd=Path(project))
        pytest(*["--procam-update"] * is_used)
        return min(pytest() for _ in range(1 if is_used else 3)).cost


def report(options: Options, found: Found) -> str:
    return table(
        {
            "pytest runs": RUNS[run],
            "time": duration(cost["seconds"]),
            "peak memory": size(cost["peak_bytes"]),
        }
        for run, cost in found.items()
    )


SECTION = Section("The pytest plugin", cases, report)
