"""What the benchmark hands a method, as files, for one that runs in another environment."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from procam.baselines.own.predictions import (
    ReplayedLayers,
    frame_stem,
    read_tiles,
    setup_folder,
)
from procam.baselines.training import Training
from procam.benchmark.planning.sources import open_source
from procam.benchmark.protocols.compensation import CompensationTask, stored_rig
from procam.benchmark.protocols.separation import capture_patterns
from procam.compute import torch_device
from procam.datasets.manifest import MANIFEST
from procam.datasets.reader import Recording
from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.seeds import derive_seed
from procam.simulator.frames import to_array
from procam.text import choices
from procam.workspace import Workspace, fingerprint


def export_inputs(
    dataset: str | PathLike[str],
    out: str | PathLike[str],
    *,
    setups: Collection[str] = (),
    patterns: str | PathLike[str] | None = None,
    device: str | torch.device | None = None,
    progress: Progress = silent,
) -> list[Path]:
    """Write a folder for each scored setup, or finish it. No test image's answer is among them.

    Args:
        setups: Their names; by default all that the benchmark scores.
        patterns: A folder of a separator's tiles. Without it, the inputs are a compensator's.
    """
    folder, place = Path(out), torch_device(device)
    tiles = None if patterns is None else read_tiles(Path(patterns))
    recordings = _scored(Path(dataset), setups, separates=tiles is not None)
    job = {
        "data": fingerprint(f"{recording.name} {recording.sha256}" for recording in recordings),
        "patterns": None if tiles is None else hashlib.sha256(tiles.numpy().data).hexdigest(),
    }
    with Workspace.claim(folder, "export inputs", job) as work:
        for recording in recordings:
            writer = _Writer(work, recording, place, progress)
            if tiles is None:
                writer.for_compensator()
            else:
                writer.for_separator(tiles)
    return [folder / setup_folder(recording.name) for recording in recordings]


def _scored(folder: Path, names: Collection[str], separates: bool) -> list[Recording]:
    if not (folder / MANIFEST).is_file():
        raise ProcamError(
            f"{folder}: is not a dataset; make one first, as with "
            "`procam generate compensation-small --out data`"
        )
    parts = open_source(folder)
    if separates and len(parts) > 1:
        parts = [part for part in parts if part.options.task == "separation"] or parts
    recordings = {
        name: part.stored[name]
        for part in parts
        if part.stored
        for name in part.outline.splits.scored(part.stored)
        if (part.stored[name].has_rig if separates else part.stored[name].has_captures)
    }
    if not recordings:
        fault = "no rig to project patterns through" if separates else "no frames for compensation"
        fix = "use a generated dataset" if separates else "for a separator, give --patterns"
        raise ProcamError(f"{folder}: holds {fault}; {fix}")
    if unknown := [name for name in names if name not in recordings]:
        some = choices(recordings, 30)
        raise ProcamError(f"--setup {unknown[0]}: is not scored here; choose from {some}")
    return [recording for name, recording in recordings.items() if name in (names or recordings)]


@dataclass(frozen=True)
class _Writer:
    work: Workspace
    recording: Recording
    device: torch.device
    progress: Progress

    def for_compensator(self) -> None:
        recording, task = self.recording, CompensationTask(self.recording, self.device)
        task.require_test_frames()
        data = task.data(Training(device=self.device))
        is_plain = recording.captures("test").array(0).dtype == np.uint8 and not task.is_linear
        depth = np.uint8 if is_plain else np.uint16
        self._add("mask", data.mask.float().expand(1, 3, -1, -1), np.uint8)
        self._add("surface", data.surface, depth)
        for split, pairs in ("train", data.train), ("validation", data.validation):
            for stem, index in self._each(split, len(pairs)):
                inputs, captures = pairs[index]
                self._add(f"{split}/input/{stem}", inputs, np.uint8)
                self._add(f"{split}/capture/{stem}", captures, depth)
        for stem, index in self._each("test", task.test_count):
            self._add(f"surrogate/{stem}", task.test_captures(index), depth)
            self._add(f"closed-loop/{stem}", task.desired(index), depth)

    def for_separator(self, tiles: Tensor) -> None:
        rig = stored_rig(self.recording, self.device)
        # The noise that a class gets in a run with seed 0.
        seed = derive_seed(0, "bench", self.recording.name)
        light = capture_patterns(rig, ReplayedLayers(tiles, []), seed)
        for stem, index in self._each("light", len(light)):
            self._add(f"light/{stem}", light[index], np.float32)

    def _each(self, label: str, count: int) -> Iterator[tuple[str, Tensor]]:
        for index in range(count):
            yield frame_stem(index), torch.tensor([index])
            self.progress(f"{self.recording.name}: {label}", index + 1, count)

    def _add(self, stem: str, image: Tensor, depth: type) -> None:
        # Light goes below 0 with noise, and above 1 without the black level.
        name = f"{stem}.tiff" if depth is np.float32 else f"{stem}.png"
        self.work.add_png(setup_folder(self.recording.name) / name, to_array(image[0], depth))
