"""The PNGs of an export: a root's inputs, and each setup's captures."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from procam.baselines.compensation.field_of_view import outline_patterns
from procam.benchmark.protocols.compensation import CompensationTask, stored_rig, to_codes
from procam.colour import linear_to_srgb
from procam.datasets.options import SPLITS
from procam.datasets.reader import GRAY, Frames, Recording
from procam.datasets.real import compennet
from procam.datasets.real.captures import LEVELS, OUTLINES
from procam.datasets.real.compennet import frame_name
from procam.datasets.registration import locate, sampling_grid, warp
from procam.errors import ProcamError
from procam.files import replacing
from procam.progress import Progress
from procam.seeds import derive_seed
from procam.simulator import storage
from procam.simulator.frames import to_array, to_tensor
from procam.simulator.rig import Rig
from procam.workspace import Workspace

Named = Iterator[tuple[Path, NDArray[Any]]]
"""Frames, each with its path less the suffix."""


@dataclass(frozen=True)
class InputsExport:
    """What a root's setups share."""

    work: Workspace
    root: Path
    recording: Recording

    def write(self, _: torch.device, progress: Progress) -> None:
        recording = self.recording
        references = Path(compennet.REFERENCES)
        names = (references / name for name in compennet.COLOUR_NAMES)
        flat: dict[Path, Any] = dict(zip(names, colour_codes(recording), strict=True))
        flat[Path(compennet.INITIAL, frame_name(0))] = GRAY
        if recording.gray_code is not None:
            flat[references / compennet.GRAY_INPUT] = recording.gray_code
        frames = chain(
            *(_numbered(Path(split), recording.inputs(split)) for split in SPLITS),
            ((name, _flat(recording, codes)) for name, codes in flat.items()),
        )
        (self.work.folder / self.root / "train").mkdir(parents=True, exist_ok=True)
        total = len(flat) + sum(len(recording.inputs(split)) for split in SPLITS)
        for done, (name, frame) in enumerate(frames, start=1):
            self.work.add_png(self.root / f"{name}.png", frame)
            progress("writing inputs", done, total)


@dataclass(frozen=True)
class SetupExport:
    """One setup's folder."""

    work: Workspace
    home: Path
    recording: Recording
    warped: bool

    def write(self, device: torch.device, progress: Progress) -> None:
        recording, grid = self.recording, self._grid()
        rig = cache(partial(stored_rig, recording, device))
        task = CompensationTask(recording, device, rig)
        for name, frame in chain(self._outlines(task, rig), self._references(rig)):
            self._add_capture(name, frame, grid)
        tests, done = range(task.test_count), count(1)
        total = sum(len(recording.captures(split)) for split in SPLITS) + len(tests)
        for index in tests:
            desired = to_array(task.desired(torch.tensor([index]))[0], np.uint8)
            name = compennet.DESIRED / frame_name(index, len(tests))
            self._add_picture(Path(compennet.CAMERA), name, desired, grid)
            progress(f"{recording.name}: writing", next(done), total)
        for split in SPLITS:
            for name, frame in _numbered(Path(split), recording.captures(split)):
                self._add_capture(name, frame, grid)
                progress(f"{recording.name}: writing", next(done), total)

    def _grid(self) -> Tensor | None:
        if not self.warped:
            return None
        try:
            positions, _ = locate(self.recording)
        except ProcamError as error:
            warnings.warn(f"{error}, so it gets no {compennet.WARPED}", stacklevel=2)
            return None
        rows, columns = (slice(0, side) for side in self.recording.camera_size)
        return torch.from_numpy(sampling_grid(positions, (rows, columns)))[None]

    def _outlines(self, task: CompensationTask, rig: Callable[[], Rig]) -> Named:
        """Those that the benchmark's mask comes from, so that an import finds the same mask."""
        recording = self.recording
        if (captures := recording.outlines()) is None and task.mask_captures:
            patterns = to_codes(outline_patterns(recording.input_size))
            captures = rig().capture(patterns, derive_seed(0, "mask", recording.name))
        if captures is not None:
            frames = to_array(captures, recording.captures("train").array(slice(0)).dtype)
            names = (Path(compennet.OUTLINE_FOLDER, name) for name in OUTLINES)
            yield from zip(names, frames, strict=True)

    def _references(self, rig: Callable[[], Rig]) -> Named:
        recording, folder = self.recording, Path(compennet.REFERENCES)
        with storage.reading(recording.path) as file:
            levels = {
                compennet.LEVEL_NAMES[level]: storage.read_array(file[f"reference/{level}"])
                for level in LEVELS
            }
        yield from ((folder / name, frame) for name, frame in levels.items())
        colours = recording.flat_colours()
        if not colours and not recording.has_rig:
            warnings.warn(
                f"{recording.name}: has no captures of the flat colours, so its `ref` holds 3 "
                "files of 126; code that takes them by their place must take them by name",
                stacklevel=2,
            )
            return
        seed = derive_seed(0, "flat colours", recording.name)
        for index, name in enumerate(compennet.COLOUR_NAMES):
            if name in levels:
                continue
            if colours:
                yield folder / name, colours[1].array(index)
            else:
                flat = _flat(recording, compennet.FLAT_COLOURS[index])
                yield folder / name, rig().capture(flat, seed, first_frame=index)

    def _add_capture(self, name: Path, frame: NDArray[Any], grid: Tensor | None) -> None:
        if self.recording.is_linear:
            path = compennet.linear_path(self.work.folder / self.home / compennet.RAW / name)
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as unfinished, unfinished.open("wb") as file:
                    np.save(file, frame, allow_pickle=False)
            frame = to_array(linear_to_srgb(to_tensor(frame)), np.uint8)
        self._add_picture(compennet.RAW, name, frame, grid)

    def _add_picture(
        self, folder: Path, name: Path, frame: NDArray[Any], grid: Tensor | None
    ) -> None:
        self.work.add_png(self.home / folder / f"{name}.png", frame)
        if grid is not None:
            warped = to_array(warp(to_tensor(frame[None]), grid)[0], frame.dtype)
            self.work.add_png(self.home / compennet.WARPED / f"{name}.png", warped)


def colour_codes(recording: Recording) -> NDArray[np.uint8]:
    colours = recording.flat_colours()
    return colours[0] if colours else compennet.FLAT_COLOURS


def _numbered(folder: Path, frames: Frames) -> Named:
    return ((folder / frame_name(i, len(frames)), frames.array(i)) for i in range(len(frames)))


def _flat(recording: Recording, codes: Any) -> NDArray[np.uint8]:
    return np.full((*recording.input_size, 3), codes, np.uint8)
