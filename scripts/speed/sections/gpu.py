"""The paper's size, for a GPU: one setup to disk, and CompenHR's whole training on it."""

import shutil
from pathlib import Path

from procam.baselines.compensation.network import SCHEDULE
from speed import setups
from speed.measuring import Figures, procam
from speed.options import Options, paper_camera_px
from speed.section import Cases, Found, Section
from speed.sections import fitting
from speed.tables import duration, size, table

SETUP = "fresh-diffuse-1"


def cases(options: Options) -> Cases:
    dataset = options.scratch / "full-size"

    def train() -> Figures:
        if not dataset.exists():
            _generate(options, dataset)
        steps = max(1, round(SCHEDULE.steps * options.effort))
        return fitting.bench(options, dataset, "compenhr", steps)

    return {"generate": lambda: _generate(options, dataset), "compenhr": train}


def _generate(options: Options, dataset: Path) -> Figures:
    shutil.rmtree(dataset, ignore_errors=True)
    setup = setups.sized(options, SETUP, options.large_px, paper_camera_px(options.large_px))
    described = setups.saved(setup, dataset.with_suffix(".toml"))
    flags = *setups.frame_counts(options.frames), "--device", options.device
    return procam(options, "generate", described, *flags, "--out", dataset).cost


def report(options: Options, found: Found) -> str:
    side_px, (width_px, height_px) = options.large_px, paper_camera_px(options.large_px)
    parts = [f"`{SETUP}` at {side_px}×{side_px}, with a {width_px}×{height_px} camera."]
    if cost := found.get("generate"):
        row = {"`procam generate`": f"{options.frames} frames", "time": duration(cost["seconds"])}
        parts.append(table([row | {"peak memory": size(cost["peak_bytes"])}]))
    if "compenhr" in found:
        parts.append(table([fitting.row("compenhr", found["compenhr"])]))
    return "\n\n".join(parts)


SECTION = Section("The paper's size", cases, report)
