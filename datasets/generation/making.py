"""What a worker does for one setup: trace it, capture it, and commit its file."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from procam.datasets.locks import locked
from procam.datasets.manifest import (
    MANIFEST,
    RECEIPT,
    SETUPS,
    FileState,
    Manifest,
    beside_setup,
    setup_path,
)
from procam.datasets.options import GenerateOptions
from procam.datasets.patterns import Patterns
from procam.datasets.writer import write_recording
from procam.errors import ProcamError
from procam.files import PARTIAL
from procam.progress import Progress
from procam.seeds import derive_seed
from procam.simulator.hdf5 import compress
from procam.simulator.rig import Rig
from procam.simulator.setup import Setup

_DRAFTS, _LOCK = f".drafts{PARTIAL}", f".lock{PARTIAL}"


@dataclass(frozen=True)
class Order:
    folder: Path
    name: str
    setup: Setup
    pending: FileState
    options: GenerateOptions
    patterns: Patterns | None
    wait: bool = False
    """Whether to wait for another run that is making the same setup."""


def make(order: Order, device: torch.device, progress: Progress) -> bool:
    """Whether the setup is now committed; if not, another run is at it. It is safe to repeat."""
    folder, name = order.folder, order.name
    if not (folder / MANIFEST).exists():
        raise ProcamError(f"{folder}: the worker cannot see it; give --out a shared folder")
    path = setup_path(folder, name)
    with _drafting(folder, name, order.wait) as drafts:
        if drafts is None:
            return False
        if path.exists() and Manifest.read(folder).setups[name].state == "complete":
            return True
        path.unlink(missing_ok=True)  # Killed before its receipt, and now in the way on the disk.
        draft, receipt = drafts / "recording", drafts / "receipt"
        try:
            _record(order, draft, device, progress)
            if order.options.operators_only:
                compress(draft.replace(drafts / "plain"), draft)
            receipt.write_text(order.pending.completed(draft).model_dump_json(), encoding="utf-8")
        except OSError as error:
            if not error.errno or not Path(error.filename or draft).is_relative_to(drafts):
                raise
            raise OSError(error.errno, error.strerror, str(path)) from error
        draft.replace(path)
        receipt.replace(beside_setup(folder, name, RECEIPT))
    return True


def sweep_drafts(folder: Path) -> None:
    """Delete those of killed workers. A Dask worker may outlive its run, and keeps its own."""
    for path in [*(folder / SETUPS).glob(f".*{PARTIAL}")]:
        if path.name.endswith((_DRAFTS, _LOCK)):
            with _drafting(folder, Path(path.stem).stem[1:], wait=False):
                pass
        else:
            path.unlink()


@contextmanager
def _drafting(folder: Path, name: str, wait: bool) -> Iterator[Path | None]:
    """An empty folder for the setup's unfinished files, or None if another process has it."""
    drafts = beside_setup(folder, name, _DRAFTS)
    with locked(beside_setup(folder, name, _LOCK), wait) as held:
        if not held:
            yield None
            return
        shutil.rmtree(drafts, ignore_errors=True)
        drafts.mkdir(exist_ok=True)
        try:
            yield drafts
        finally:
            shutil.rmtree(drafts, ignore_errors=True)


def _record(order: Order, path: Path, device: torch.device, progress: Progress) -> None:
    options = order.options

    def report(label: str, done: int, total: int) -> None:
        progress(f"{order.name}: {label}", done, total)

    with _torch_on_one_thread() as threads:
        seed = derive_seed(options.seed, order.name, "trace")
        rig = Rig.trace(order.setup, seed, options.trace, device, report)
        if options.renderer != "transport":
            seed = derive_seed(options.seed, order.name, "render")
            rig = rig.with_renderer(options.renderer, options.samples_per_pixel, seed)
        with closing(rig):
            seed = derive_seed(options.seed, order.name)
            write_recording(path, order.folder, rig, options, order.patterns, seed, threads, report)


@contextmanager
def _torch_on_one_thread() -> Iterator[int]:
    """Yields the threads that it had, which are better spent on a batch each.

    torch rounds the end of each thread's share of an image otherwise than the rest, so with
    several the data would depend on their number.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield threads
    finally:
        torch.set_num_threads(threads)
