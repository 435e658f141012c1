"""The folder of a benchmark's results, which a later run may add to."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from procam.benchmark.picture import Picture
from procam.benchmark.results import Row, read_results, write_results
from procam.benchmark.workspace import SCRATCH

RESULTS = "results.csv"
PICTURE = "examples.png"
DATASET = "dataset"
MODELS = "models"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.picture = Picture(path)
        earlier = read_results(path / RESULTS) if (path / RESULTS).exists() else []
        self._rows = {row.key: row for row in earlier}

    @property
    def rows(self) -> list[Row]:
        return [*self._rows.values()]

    def has(self, row: Row) -> bool:
        """Whether this row is finished, and did not fail."""
        return row.key in self._rows and self._rows[row.key].status == "ok"

    def add(self, rows: Iterable[Row]) -> None:
        """Save rows, each in the place of any earlier attempt."""
        self._rows |= {row.key: row for row in rows}
        write_results(self.rows, self.path / RESULTS)

    def model(self, method: str) -> Path:
        return self.path / MODELS / _file_name(method)

    def checkpoints(self, model: str, setup: str | None = None) -> Path:
        """Where one fit keeps its state. A separator's belongs to no setup."""
        return self.path / SCRATCH / f"{_file_name(model)}{f'@{setup}' if setup else ''}"

    def discard(self, checkpoints: Path) -> None:
        shutil.rmtree(checkpoints, ignore_errors=True)

    def finish(self) -> None:
        self.picture.save(self.rows, self.path / PICTURE)
        # What is left in it belongs to a failed row, or to a fit that this run was not asked for.
        if (scratch := self.path / SCRATCH).is_dir() and not any(scratch.iterdir()):
            scratch.rmdir()


def _file_name(method: str) -> str:
    return quote(method, safe="").replace(".", "%2E")
