"""One import: a real rig's folders in, a dataset out.

`datasets.import_plan` names the files, this module holds and resumes the output folder, and
`writer` fills it.
"""

import math
import shutil
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from os import PathLike
from pathlib import Path

import torch

from procam.benchmark.suites.outline import Outline
from procam.datasets.import_plan import ImportOptions, SetupFiles, plan_import
from procam.datasets.manifest import (
    INPUTS,
    MANIFEST,
    SETUPS,
    SUITE,
    FileState,
    Manifest,
    WritingPace,
    setup_path,
)
from procam.datasets.reader import Dataset
from procam.datasets.real.decoding import input_shape
from procam.datasets.real.sizes import checked_shape
from procam.errors import ProcamError
from procam.files import (
    ANOTHER_FOLDER,
    require_empty_folder,
    sha256,
    sweep_partial,
    write_text,
)
from procam.files import PARTIAL as PARTIAL
from procam.files import replacing as replacing
from procam.jobs.importing.writer import SOURCE, InputSet, SetupImport, write_inputs
from procam.progress import Progress, silent
from procam.simulator import storage
from procam.workers import Failure, Workers, run_jobs
from procam.workspace import fingerprint
from procam.workspace.locks import locked

IMPORTED = ", imported"
DECODED_BYTES_PER_S = 50e6
WORKER_BYTES = 2**30


def import_compennet(
    root: str | PathLike[str],
    out: str | PathLike[str],
    options: ImportOptions | None = None,
    *,
    inputs: str | PathLike[str] | None = None,
    setups: Collection[str] = (),
    trust_names: bool = False,
    workers: int | None = None,
    progress: Progress = silent,
) -> Dataset:
    """Write a dataset that is marked real, or finish it, or add setups that share its inputs.

    Args:
        root: A folder with setups at or below it, in the CompenNet layout or as plain folders.
        inputs: Where the projected images are, if the layout does not tell.
        setups: The names or folders of those to import; by default all.
        trust_names: Do not compare each capture with the inputs around its own.
        workers: How many processes decode; by default one for each core.
    """
    folder, options, places = Path(out).absolute(), options or ImportOptions(), Workers(workers)
    planned = plan_import(Path(root), options, None if inputs is None else Path(inputs), setups)
    outline = _outline(Path(root), planned)
    sets, sources = _input_sets(planned, options, progress)
    jobs = {
        f.name: SetupImport(f, options, sets[sources[f.name]].size, trust_names) for f in planned
    }
    with _claimed(folder):
        manifest = _resumed(folder, options, jobs, sources, progress)
        waiting = [name for name in jobs if manifest.setups[name].state != "complete"]
        sizes = []
        for name in waiting:
            sizes.append(jobs[name].bytes)
            progress("checking captures", len(sizes), len(waiting))
        needs_inputs = manifest.inputs.state != "complete"
        _require_room(folder, sum(sizes) + needs_inputs * sum(map(_bytes, sets.values())))
        manifest.write(folder)
        if needs_inputs:
            written = write_inputs(folder, sets, progress)
            (manifest := manifest.model_copy(update={"inputs": written})).write(folder)
        if outline:
            write_text(folder / SUITE, outline.text())
        (folder / SETUPS).mkdir(exist_ok=True)
        groups = _input_groups(folder)
        results = run_jobs(
            _write,
            [(jobs[name], folder, groups[sources[name]]) for name in waiting],
            places,
            device="cpu",
            progress=progress,
            job_bytes=WORKER_BYTES,
            total_s=sum(sizes) / DECODED_BYTES_PER_S,
        )
        with closing(results):
            named = ((job.files.name, result) for (job, *_), result in results)
            manifest, failures = _entered(manifest, named, folder)
        for later in failures[1:]:
            warnings.warn(str(later), stacklevel=2)
        if failures:
            raise failures[0].error
    if any(files.note and files.note.origin == "synthetic" for files in planned):
        message = "is an export of simulated frames; tables will call them real, like any import"
        warnings.warn(f"{root}: {message}", stacklevel=2)
    return Dataset(folder, manifest)


def _write(job: tuple[SetupImport, Path, str], _: torch.device, progress: Progress) -> FileState:
    setup, folder, input_group = job
    return setup.write(folder, input_group, progress)


def _entered(
    manifest: Manifest, results: Iterable[tuple[str, FileState | Failure]], folder: Path
) -> tuple[Manifest, list[Failure]]:
    """The manifest with the setups that were made, which is written now and then, and last."""
    states, failures, pace = dict(manifest.setups), [], WritingPace()

    def write() -> Manifest:
        with pace.writing():
            (now := manifest.model_copy(update={"setups": states})).write(folder)
        return now

    try:
        for name, result in results:
            if isinstance(result, Failure):
                failures.append(result)
            else:
                states[name] = result
            if pace.is_due:
                write()
    finally:
        manifest = write()
    return manifest, failures


def _outline(root: Path, planned: list[SetupFiles]) -> Outline | None:
    """An exported suite's methods and settings, under a label that is not the suite's."""
    if not all(files.note for files in planned) or not (root / SUITE).is_file():
        return None
    outline = Outline.of_dataset(root)
    label = outline.label.removesuffix(IMPORTED) + IMPORTED
    return outline.model_copy(update={"label": label, "parts": ()})


def _input_sets(
    planned: list[SetupFiles], options: ImportOptions, progress: Progress
) -> tuple[dict[str, InputSet], dict[str, str]]:
    """The distinct sets of inputs by the hash of their files, and each setup's hash."""
    stretch_to = checked_shape(*options.size_px[::-1], "--size") if options.size_px else None
    sets, sources, hashed = dict[str, InputSet](), {}, cache(sha256)
    for done, files in enumerate(planned, start=1):
        paths = files.inputs()
        source = sources[files.name] = fingerprint(
            f"{split} {hashed(path)}" for split in paths for path in paths[split]
        )
        if source not in sets:
            size = stretch_to or input_shape(files.pairs()[0][0])
            sets[source] = InputSet(paths, size, bool(stretch_to))
        progress("checking inputs", done, len(planned))
    return sets, sources


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    """Hold a free folder, or an import's. A refusal before any setup is done leaves it free."""
    is_new = not folder.exists()
    if not (folder / MANIFEST).exists():
        require_empty_folder(folder)
    elif Dataset(folder, Manifest.read(folder)).origin != "real":
        raise ProcamError(f"{folder}: holds a generated dataset; name a new folder for --out")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with locked(folder):
            sweep_partial(folder)
            try:
                yield
            except ProcamError:
                if not any((folder / SETUPS).glob("*")):
                    with suppress(FileNotFoundError):
                        (folder / SETUPS).rmdir()
                    for name in SUITE, INPUTS, MANIFEST:
                        (folder / name).unlink(missing_ok=True)
                raise
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def _resumed(
    folder: Path,
    options: ImportOptions,
    jobs: Mapping[str, SetupImport],
    sources: Mapping[str, str],
    progress: Progress,
) -> Manifest:
    """The job's manifest, with the setups that are done, whether or not it names them."""
    states = dict.fromkeys(jobs, FileState())
    wanted = Manifest(seed=0, options=options.recorded(), inputs=FileState(), setups=states)
    earlier = Manifest.read(folder) if (folder / MANIFEST).exists() else wanted
    done = {
        name: state
        for name, state in earlier.setups.items()
        if state.state == "complete" and setup_path(folder, name).exists()
    }
    if not done:
        return wanted
    for key in sorted(wanted.options | earlier.options):
        if (before := earlier.options.get(key)) != (now := wanted.options.get(key)):
            change = f"{key} = {before}, not {now}"
            raise ProcamError(f"{folder}: holds an import with {change}; {ANOTHER_FOLDER}")
    if not (folder / INPUTS).exists() or not _input_groups(folder).keys() >= {*sources.values()}:
        raise ProcamError(f"{folder}: holds other inputs, or has lost them; name a new --out")
    again = [name for name in done if name in jobs]
    for number, name in enumerate(again, start=1):
        with storage.reading(path := setup_path(folder, name)) as file:
            if file.attrs[SOURCE] != jobs[name].source(sources[name]):
                raise ProcamError(f"{path}: was made from other files; delete it to make it again")
        progress("comparing with the earlier run", number, len(again))
    states = {name: done[name] for name in done if name not in jobs} | states | done
    return wanted.model_copy(update={"inputs": earlier.inputs, "setups": states})


def _input_groups(folder: Path) -> dict[str, str]:
    """The groups of ``inputs.h5``, by the hash of their files."""
    with storage.reading(folder / INPUTS) as file:
        return {group.attrs[SOURCE]: group.name for group in file.values()}


def _bytes(inputs: InputSet) -> int:
    return sum(map(len, inputs.paths.values())) * math.prod(inputs.size) * 3


def _require_room(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise ProcamError(
            f"{folder}: the frames need {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free; "
            "make room, or give --setup or --shrink"
        )
