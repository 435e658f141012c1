"""One export: a dataset in, the folders that the CompenNet family's code reads out.

This module decides the folders, and `frames` fills them.
"""

import shutil
from collections.abc import Collection, Iterator
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from procam.baselines.compensation.field_of_view import outline_patterns as outline_patterns
from procam.benchmark.protocols.compensation import CompensationTask as CompensationTask
from procam.benchmark.protocols.compensation import stored_rig as stored_rig
from procam.benchmark.protocols.compensation import to_codes as to_codes
from procam.colour import linear_to_srgb as linear_to_srgb
from procam.compute import torch_device
from procam.datasets.manifest import SUITE
from procam.datasets.options import SPLITS as SPLITS
from procam.datasets.reader import GRAY as GRAY
from procam.datasets.reader import Dataset, Recording
from procam.datasets.reader import Frames as Frames
from procam.datasets.real import compennet
from procam.datasets.real.captures import LEVELS as LEVELS
from procam.datasets.real.captures import OUTLINES as OUTLINES
from procam.datasets.real.captures import has_meaning
from procam.datasets.real.compennet import ExportNote
from procam.datasets.real.compennet import frame_name as frame_name
from procam.datasets.registration import locate as locate
from procam.datasets.registration import sampling_grid as sampling_grid
from procam.datasets.registration import warp as warp
from procam.errors import ProcamError
from procam.files import PARTIAL as PARTIAL
from procam.files import replacing, sweep_partial
from procam.jobs.exporting.frames import InputsExport, SetupExport, colour_codes
from procam.progress import Progress, silent
from procam.seeds import derive_seed as derive_seed
from procam.simulator import storage
from procam.simulator.frames import to_array as to_array
from procam.simulator.frames import to_tensor as to_tensor
from procam.simulator.rig import Rig as Rig
from procam.text import numbered
from procam.workers import Failure, Workers, run_jobs
from procam.workspace import JOB, SCRATCH, Workspace, fingerprint

ENCODED_BYTES_PER_S = 30e6
WORKER_BYTES = 2**31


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
        jobs: list[InputsExport | SetupExport] = [
            InputsExport(work, root, of[0]) for root, of in roots.items()
        ]
        jobs += [SetupExport(work, homes[r.name], r, warped and r.has_truth) for r in recordings]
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
        sweep_partial(folder)
    return {recording.name: folder / homes[recording.name] for recording in recordings}


def _roots(recordings: list[Recording]) -> dict[Path, list[Recording]]:
    """A root has one set of inputs, so several sets get a folder each."""
    groups: dict[tuple[Any, ...], list[Recording]] = {}
    for recording in recordings:
        with storage.reading(recording.path) as file:
            inputs = Path(file["train/input"].file.filename).name, file["train/input"].name
        key = inputs, recording.gray_code, colour_codes(recording).tobytes()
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
    name = next(n for n in numbered(name) if n.casefold() not in taken and not has_meaning(n))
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


def _write(job: InputsExport | SetupExport, device: torch.device, progress: Progress) -> None:
    job.write(device, progress)
