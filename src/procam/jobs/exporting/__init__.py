"""One export, from a dataset to the folders that the CompenNet family's code reads."""

import shutil
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from procam.baselines.compensation.field_of_view import outline_patterns
from procam.benchmark.protocols.compensation import CompensationTask, stored_rig, to_codes
from procam.colour import linear_to_srgb
from procam.compute import torch_device
from procam.datasets.manifest import SUITE
from procam.datasets.options import SPLITS
from procam.datasets.reader import GRAY, Dataset, Frames, Recording
from procam.datasets.real import compennet
from procam.datasets.real.captures import LEVELS, OUTLINES, has_meaning
from procam.datasets.real.compennet import ExportNote, frame_name
from procam.datasets.registration import locate, sampling_grid, warp
from procam.errors import ProcamError
from procam.files import PARTIAL, replacing
from procam.progress import Progress, silent
from procam.seeds import derive_seed
from procam.simulator import storage
from procam.simulator.frames import to_array, to_tensor
from procam.simulator.rig import Rig
from procam.workers import Failure, Workers, run_jobs
from procam.workspace import JOB, SCRATCH, Workspace, fingerprint

ENCODED_BYTES_PER_S = 30e6
WORKER_BYTES = 2**31

Named = Iterator[tuple[Path, NDArray[Any]]]
"""Frames, each with its path less the suffix."""


def export_compennet(
    source: str | PathLike[str],
    out: str | PathLike[str],
    *,
    setups: Collection[str] = (),
    warped: bool = True,
    device: str | torch.device | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> dict[str, Path]:
    """Write the layout, or finish it. Returns each setup's folder.

    Args:
        setups: Their names; by default all.
        warped: Add `cam/warpSL`, where there is true geometry to warp by.
        device: Where the flat colours are captured.
        workers: How many processes encode; by default one for each core.
    """
    dataset, folder = Dataset.open(Path(source).absolute()), Path(out).absolute()
    place, places = torch_device(device), Workers(workers)
    chosen = {dataset.choose(name).name for name in setups} or dataset.keys()
    recordings = [dataset[name] for name in dataset if name in chosen]
    for recording in recordings:
        if not recording.has_captures:
            raise ProcamError(
                f"{recording.path}: holds no pairs of inputs and captures; "
                "export a dataset that was generated with frames for compensation"
            )
    roots = _roots(recordings)
    homes = {name: home for root, some in roots.items() for name, home in _homes(root, some)}
    files = [str(dataset.manifest.inputs.sha256), *(f"{r.name} {r.sha256}" for r in recordings)]
    with Workspace.claim(folder, "export compennet", {"data": fingerprint(files)}) as work:
        # First, so that an import can tell that a stopped export lacks these setups.
        for number, recording in enumerate(recordings):
            _note(recording, number).write(folder / homes[recording.name])
        if (dataset.folder / SUITE).exists():
            with replacing(folder / SUITE) as copy:
                shutil.copyfile(dataset.folder / SUITE, copy)
        jobs: list[_Inputs | _Captures] = [_Inputs(work, root, of[0]) for root, of in roots.items()]
        jobs += [_Captures(work, homes[r.name], r, warped and r.has_truth) for r in recordings]
        results = run_jobs(
            _write,
            jobs,
            places,
            device=place,
            progress=progress,
            job_bytes=WORKER_BYTES,
            total_s=sum(r.path.stat().st_size for r in recordings) / ENCODED_BYTES_PER_S,
        )
        with closing(results):
            for _, result in results:
                if isinstance(result, Failure):
                    raise result.error
        # The research code takes every file in a folder for a frame.
        for left_by_a_killed_run in folder.glob(f"**/.{'?' * 32}{PARTIAL}"):
            left_by_a_killed_run.unlink()
    return {recording.name: folder / homes[recording.name] for recording in recordings}


def _roots(recordings: list[Recording]) -> dict[Path, list[Recording]]:
    """A root has one set of inputs, so several sets get a folder each."""
    groups: dict[tuple[Any, ...], list[Recording]] = {}
    for recording in recordings:
        with storage.reading(recording.path) as file:
            inputs = Path(file["train/input"].file.filename).name, file["train/input"].name
        key = inputs, recording.gray_code, _colour_codes(recording).tobytes()
        groups.setdefault(key, []).append(recording)
    if len(groups) == 1:
        return {Path(): recordings}
    taken: set[str] = set()
    sizes = ("{1}x{0}".format(*some[0].input_size) for some in groups.values())
    return dict(zip((Path(_free(size, taken)) for size in sizes), groups.values(), strict=True))


def _homes(root: Path, recordings: list[Recording]) -> Iterator[tuple[str, Path]]:
    taken = {JOB, SUITE, SCRATCH, compennet.NOTE}
    for recording in recordings:
        # A leading dot would hide the folder, or leave the root.
        yield recording.name, root / _free(recording.name.strip(". ") or "setup", taken)


def _free(name: str, taken: set[str]) -> str:
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    name = next(name for name in names if name.casefold() not in taken and not has_meaning(name))
    taken.add(name.casefold())
    return name


def _note(recording: Recording, number: int) -> ExportNote:
    with storage.reading(recording.path) as file:
        origin = file.attrs.get("exported_from", recording.origin)
    return ExportNote(
        name=recording.name,
        number=number,
        origin=origin,
        is_linear=recording.is_linear,
        estimated_references=tuple(recording.estimated_references),
    )


def _colour_codes(recording: Recording) -> NDArray[np.uint8]:
    colours = recording.flat_colours()
    return colours[0] if colours else compennet.FLAT_COLOURS


def _numbered(folder: Path, frames: Frames) -> Named:
    return ((folder / frame_name(i, len(frames)), frames.array(i)) for i in range(len(frames)))


def _flat(recording: Recording, codes: Any) -> NDArray[np.uint8]:
    return np.full((*recording.input_size, 3), codes, np.uint8)


def _write(job: "_Inputs | _Captures", device: torch.device, progress: Progress) -> None:
    job.write(device, progress)


@dataclass(frozen=True)
class _Inputs:
    """What a root's setups share."""

    work: Workspace
    root: Path
    recording: Recording

    def write(self, _: torch.device, progress: Progress) -> None:
        recording = self.recording
        references = Path(compennet.REFERENCES)
        names = (references / name for name in compennet.COLOUR_NAMES)
        flat: dict[Path, Any] = dict(zip(names, _colour_codes(recording), strict=True))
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
class _Captures:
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
