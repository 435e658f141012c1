"""One run's hold on a dataset's folder, which other runs and shards may be filling too.

The manifest, the inputs and `suite.json` change only under the folder's lock. A setup's file
changes only under its own (`making.py`).
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Self

from procam.datasets.generation import job
from procam.datasets.generation.making import sweep_drafts
from procam.datasets.locks import locked, take
from procam.datasets.manifest import (
    INPUTS,
    MANIFEST,
    RECEIPT,
    SETUPS,
    SUITE,
    FileState,
    Manifest,
    WritingPace,
    beside_setup,
    read_receipts,
)
from procam.files import PARTIAL, write_text

_LOCK = f".manifest.lock{PARTIAL}"
_RUNS = f".runs.lock{PARTIAL}"
"""Every run holds it shared, so one that can hold it alone is the only one."""


class Ledger:
    manifest: Manifest
    """As it was last written."""

    def __init__(self, folder: Path, runs: IO[bytes]) -> None:
        self._folder, self._runs = folder, runs
        self._failures: dict[str, FileState] = {}
        self._pace = WritingPace()
        self._withdrawing = False

    @classmethod
    @contextmanager
    def joining(
        cls,
        folder: Path,
        wanted: Manifest,
        write_inputs: Callable[[], None],
        suite_json: str | None,
    ) -> Iterator[Self]:
        """Begin the dataset, or take up the same one. Afterwards it is ready for its setups."""
        new_folders = [level for level in (folder, *folder.parents) if not level.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder / _LOCK):
            ledger = cls(folder, (folder / _RUNS).open("a+b"))
            try:
                ledger._begin(wanted)
                ledger._furnish(write_inputs, suite_json)
            except BaseException:
                ledger._leave()
                raise
        try:
            yield ledger
        finally:
            # Whatever stops this, the receipts still say what is done.
            with ledger._runs, suppress(OSError), locked(folder / _LOCK):
                try:
                    ledger._update()
                finally:
                    ledger._leave()
            for level in new_folders:
                with suppress(OSError):
                    level.rmdir()

    def note(self, name: str, error: str | None = None) -> None:
        """A setup is done, or has failed."""
        if error:
            failed = {"state": "failed", "error": error}
            self._failures[name] = self.manifest.setups[name].model_copy(update=failed)
        if self._pace.is_due:
            with locked(self._folder / _LOCK):
                self._update()

    def withdraw_if_empty(self) -> None:
        """On leaving, free the folder for a corrected command, if no run has made a setup in it."""
        self._withdrawing = True

    def _begin(self, wanted: Manifest) -> None:
        alone = self._is_alone()
        receipts = read_receipts(self._folder)
        if (self._folder / MANIFEST).exists():
            earlier = Manifest.read(self._folder, receipts)
            wanted = job.resume(wanted, earlier, self._folder, in_use=not alone)
        if alone:
            self._sweep()
        self._write(wanted, receipts)

    def _furnish(self, write_inputs: Callable[[], None], suite_json: str | None) -> None:
        if self.manifest.inputs.state != "complete":
            write_inputs()
            inputs = self.manifest.inputs.completed(self._folder / INPUTS)
            self._write(self.manifest.model_copy(update={"inputs": inputs}), {})
        if suite_json is not None:
            write_text(self._folder / SUITE, suite_json)
        (self._folder / SETUPS).mkdir(exist_ok=True)

    def _update(self) -> None:
        with self._pace.writing():
            receipts = read_receipts(self._folder)
            self._write(Manifest.read(self._folder, receipts).entering(self._failures), receipts)
        self._failures = {}

    def _write(self, manifest: Manifest, entered: dict[str, FileState]) -> None:
        self.manifest = manifest
        manifest.write(self._folder)
        for name in entered:
            beside_setup(self._folder, name, RECEIPT).unlink(missing_ok=True)

    def _is_alone(self) -> bool:
        alone = take(self._runs)
        take(self._runs, shared=True, wait=True)
        return alone

    def _leave(self) -> None:
        with self._runs:
            if not self._is_alone():
                return
            self._sweep()
            (self._folder / _RUNS).unlink(missing_ok=True)
        if self._withdrawing and not any((self._folder / SETUPS).iterdir()):
            (self._folder / SETUPS).rmdir()
            for name in (SUITE, INPUTS, MANIFEST):
                (self._folder / name).unlink(missing_ok=True)

    def _sweep(self) -> None:
        """Delete what killed runs have left."""
        for path in self._folder.glob(f".*{PARTIAL}"):
            if not path.stem.endswith(".lock"):
                path.unlink()
        sweep_drafts(self._folder)
