"""The folder of a benchmark's results, which later runs, workers and shards add to."""

import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from procam.benchmark.results import RESULTS, Row, read_results, write_results
from procam.benchmark.results.picture_files import PictureFiles
from procam.benchmark.running.picture import Picture
from procam.workspace import SCRATCH, fingerprint
from procam.workspace.locks import is_alone, turn

PICTURE = "examples.png"
DATASET = "dataset"
MODELS = "models"
PENDING = "pending"
SUPERSEDED = "superseded"
SMALL_RESULTS_BYTES = 2**15
REST_S_PER_MB = 5.0
"""A larger results.csv is rewritten only this long after the last time, which keeps the cost of a
row the same however many there are. Meanwhile each new row is a file in ``pending``."""
MAX_NAME_LENGTH = 100


@dataclass(frozen=True)
class RunFolder:
    """It holds no rows itself, so any process may have one."""

    path: Path
    later_seed: int | None = None
    """The seed of the models and checkpoints, unless that is the folder's first."""

    @property
    def picture(self) -> Picture | None:
        return Picture(self.path) if self.later_seed is None else None

    def add(self, rows: Iterable[Row]) -> None:
        """Save rows, each in the place of any earlier attempt."""
        with turn(self.path):
            (self.path / PENDING).mkdir(exist_ok=True)
            for row in rows:
                name = fingerprint(map(str, row.key))[:32]
                write_results([row], self.path / PENDING / f"{name}.csv")
            if self._is_due():
                self.gather()

    def gather(self, revise: Callable[[list[Row]], list[Row]] = list) -> list[Row]:
        """Bring results.csv up to date, and return its rows. The caller has the turn."""
        results, pending = self.path / RESULTS, sorted((self.path / PENDING).glob("*.csv"))
        stored = read_results(results) if results.exists() else []
        added = (row for path in pending for row in read_results(path))
        rows = revise([*{row.key: row for row in (*stored, *added)}.values()])
        if rows != stored:
            write_results(rows, results)
        for path in pending:
            path.unlink()
        return rows

    def finish(self, order: Callable[[Row], Any]) -> list[Row]:
        # Workers never draw, and start sooner without matplotlib.
        from procam.benchmark.results.examples import save_examples

        with turn(self.path):
            rows = self.gather(lambda rows: sorted(rows, key=order))
            save_examples(PictureFiles(self.path), rows, self.path / PICTURE)
            if is_alone(self.path):
                shutil.rmtree(self.path / PENDING, ignore_errors=True)
                # What is left in it belongs to a failed row, or to a fit that was not asked for.
                with suppress(OSError):
                    (self.path / SCRATCH).rmdir()
        return rows

    def supersede(self, method: str, old_hash: str) -> Path | None:
        """Set aside a changed method's rows and models. The caller has the turn.

        Returns where they went, if any row was ``ok``.
        """
        home = self.path / SUPERSEDED / f"{_file_name(method)}@{old_hash[:8]}"
        scored = [row for row in self.gather() if row.method == method and row.status == "ok"]
        if scored:
            home.mkdir(parents=True, exist_ok=True)
            write_results(scored, home / RESULTS)
        for row in scored:
            PictureFiles(self.path).remove(method, row.setup, row.protocol)
        for kind in MODELS, SCRATCH:
            for path in list((self.path / kind).glob("*")):
                if path.name.partition("@")[0] != _file_name(method):
                    continue
                if scored and kind == MODELS:
                    self.discard(home / path.name)
                    path.rename(home / path.name)
                self.discard(path)
        self.gather(lambda rows: [row for row in rows if row.method != method])
        return home if scored else None

    def model(self, method: str) -> Path:
        return self.path / MODELS / f"{_file_name(method)}{self._seed_suffix}"

    def checkpoints(self, model: str, setup: str | None = None) -> Path:
        """Where one fit keeps its state. A separator's belongs to no setup."""
        of_setup = f"@{_short(setup)}" if setup else ""
        return self.path / SCRATCH / f"{_file_name(model)}{of_setup}{self._seed_suffix}"

    def discard(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)

    @property
    def _seed_suffix(self) -> str:
        return "" if self.later_seed is None else f"@seed-{self.later_seed}"

    def _is_due(self) -> bool:
        if not (self.path / RESULTS).exists():
            return True
        file = (self.path / RESULTS).stat()
        rested_s = abs(time.time() - file.st_mtime)
        return file.st_size <= SMALL_RESULTS_BYTES or rested_s >= REST_S_PER_MB * file.st_size / 1e6


def _file_name(method: str) -> str:
    return _short(quote(method, safe="").replace(".", "%2E"))


def _short(name: str) -> str:
    if len(name.encode()) <= MAX_NAME_LENGTH:
        return name
    start = name.encode()[: MAX_NAME_LENGTH - 17].decode(errors="ignore")
    return f"{start}-{fingerprint([name])[:16]}"
