"""The setups and the dataset that the sections measure on."""

import itertools
from pathlib import Path

from procam import Dataset, Setup
from procam.datasets.reader import Recording
from procam.simulator.presets import find_setup
from procam.simulator.sampler import Ranges, sample_setup
from procam.simulator.scene.build import build_scene
from speed.measuring import procam
from speed.options import Options, Size

FRESH = {"fresh-diffuse-1": (True, 0), "fresh-diffuse-2": (True, 1), "fresh-other": (False, 0)}
"""From the sampler's series for the run's seed: whether it is diffuse, and which of those."""


def sized(options: Options, name: str, side_px: int, camera_px: Size | None = None) -> Setup:
    """A fresh setup, a preset or a TOML file, with a square panel; by default the camera too."""
    sizes = {
        device: {"width_px": width, "height_px": height}
        for device, (width, height) in [
            ("projector", (side_px, side_px)),
            ("camera", camera_px or (side_px, side_px)),
        ]
    }
    if name not in FRESH:
        return _resized(find_setup(name)[1], sizes)
    ranges, (diffuse, which) = Ranges.model_validate(sizes), FRESH[name]
    series = (sample_setup(ranges, options.seed, index) for index in itertools.count())
    alike = (setup for setup in series if is_diffuse(setup) == diffuse)
    return next(itertools.islice(alike, which, None))


def is_diffuse(setup: Setup) -> bool:
    return all(part.material.diffuse_weight == 1 for part in build_scene(setup))


def saved(setup: Setup, path: Path) -> Path:
    path.write_text(setup.to_toml(), encoding="utf-8")
    return path


def frame_counts(frames: int) -> list[object]:
    """The options of `procam generate` that split so many frames as the paper splits 700."""
    test = frames * 2 // 7
    return ["--train", frames - test, "--validation", 0, "--test", test]


def common_dataset(options: Options) -> Path:
    """`corner`, with the preset's proportions. The first section that needs it generates it."""
    if options.dataset:
        return options.dataset
    side_px, folder = options.side_px, options.scratch / "common"
    setup = sized(options, "corner", side_px, (side_px * 5 // 4, side_px * 15 // 16))
    counts = "--train", options.frames * 5 // 7, "--validation", 8, "--test", 16
    described = saved(setup, options.scratch / "corner.toml")
    if not (done := folder.with_suffix(".done")).exists():
        procam(options, "generate", described, *counts, "--out", folder, "--device", options.device)
        done.touch()
    return folder


def first_recording(dataset: Path) -> Recording:
    return next(iter(Dataset.open(dataset).values()))


def _resized(setup: Setup, sizes: dict[str, dict[str, int]]) -> Setup:
    """The same horizontal fields of view, on other pixel grids."""
    tables = setup.model_dump()
    for device, size in sizes.items():
        scaled = getattr(setup.rescaled(size["width_px"] / tables[device]["width_px"]), device)
        tables[device] |= size | {"intrinsics": scaled.intrinsics}
    return Setup.model_validate(tables)
