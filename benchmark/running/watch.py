"""What a worker leaves behind, so that its death becomes the failed rows of the right method."""

import faulthandler
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from procam.benchmark.results import Row, read_results, write_results
from procam.errors import ProcamError


@dataclass(frozen=True)
class Watch:
    """Over one batch."""

    stem: Path
    timeout_s: float | None

    def stake(self, rows: Sequence[Row]) -> None:
        """Name the rows that fail if this process ends now."""
        self.stem.parent.mkdir(exist_ok=True)
        write_results(rows, self._stakes)

    def staked(self) -> list[Row]:
        return read_results(self._stakes) if self._stakes.exists() else []

    @contextmanager
    def timing(self) -> Iterator[None]:
        """End this process if the block outlasts the time-out."""
        if self.timeout_s is None:
            yield
            return
        # Its timer needs no interpreter lock, so it also ends code that hangs inside a library.
        with self._alarm.open("w") as file:
            faulthandler.dump_traceback_later(self.timeout_s, file=file, exit=True)
            try:
                yield
            finally:
                faulthandler.cancel_dump_traceback_later()

    def require_time(self) -> None:
        if self._alarm.exists() and self._alarm.stat().st_size:
            raise ProcamError(f"timed out after {self.timeout_s:g} s; raise --timeout")

    def clear(self) -> None:
        for path in self._stakes, self._alarm:
            path.unlink(missing_ok=True)

    @property
    def _stakes(self) -> Path:
        return self.stem.with_suffix(".running")

    @property
    def _alarm(self) -> Path:
        return self.stem.with_suffix(".timeout")
