"""An output folder that belongs to one job, which may be stopped and run again."""

import hashlib
import json
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from procam.datasets.stacks import write_frame
from procam.errors import ProcamError
from procam.files import ANOTHER_FOLDER, require_empty_folder, write_text
from procam.simulator.storage import FORMAT, FORMAT_VERSION, check_format
from procam.workers import Shard
from procam.workspace.locks import WHOLE, is_alone, is_lock, locked, turn

JOB = "job.json"
SCRATCH = "checkpoints"
MAX_JOB_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @classmethod
    @contextmanager
    def claim(
        cls,
        folder: Path,
        command: str,
        settings: Mapping[str, Any],
        may_hold: str | None = None,
        provisional: Collection[str] = (),
        shard: Shard = WHOLE,
    ) -> Iterator[Self]:
        """Take a new or empty folder, or one that a job with these plain ``settings`` began.

        A folder with nothing but the entry ``may_hold`` is taken too; the caller guards that.
        ``provisional`` are files that cost little. A job that got no further is started anew.
        The shards of one job array may hold the folder together, and then write it in turns.
        """
        workspace, is_new = cls(folder), not folder.exists()
        names = (path.name for path in folder.iterdir()) if folder.is_dir() else ()
        held = {name for name in names if not is_lock(name)}
        try:
            if JOB not in held and held != {may_hold}:
                require_empty_folder(folder)
        except ProcamError:
            if not (folder / JOB).exists():  # Or another shard has just begun.
                raise
        workspace.check({"command": command})
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with locked(folder, shard):
                with turn(folder):
                    if provisional and workspace._files() <= {JOB, *provisional}:
                        workspace._withdraw(set(), provisional)
                        held.discard(JOB)
                    workspace.require({"command": command, **settings})
                try:
                    yield workspace
                except ProcamError:
                    with turn(folder):
                        if JOB not in held and is_alone(folder):
                            workspace._withdraw(held, provisional)
                    raise
        finally:
            if is_new:
                with suppress(OSError):
                    folder.rmdir()

    def check(self, settings: Mapping[str, Any], dropping: Collection[str] = ()) -> dict[str, Any]:
        """Refuse settings that contradict the job's. Returns the job's, without ``dropping``."""
        job = {key: it for key, it in _read_job(self.folder / JOB).items() if key not in dropping}
        for key, now in settings.items():
            if (before := job.get(key, now)) != now:
                is_short = all(str(value) and len(str(value)) < 40 for value in (before, now))
                is_plain = is_short and None not in (before, now)
                change = f"{key} = {before}, not {now}" if is_plain else f"other {key}"
                raise ProcamError(f"{self.folder}: holds a job with {change}; {ANOTHER_FOLDER}")
        return job

    def require(self, settings: Mapping[str, Any], dropping: Collection[str] = ()) -> None:
        """``check``, and hold later runs to these settings too."""
        job = self.check(settings, dropping) | dict(settings)
        fields = {"format": FORMAT, "format_version": FORMAT_VERSION, "job": job}
        write_text(self.folder / JOB, json.dumps(fields, indent=2) + "\n")

    @property
    def scratch(self) -> Path:
        """A folder for what only a resumed run needs."""
        (self.folder / SCRATCH).mkdir(exist_ok=True)
        return self.folder / SCRATCH

    def add_png(self, name: str | Path, frame: NDArray[np.uint8]) -> None:
        """A file that is already there, from an earlier run of the job, stays as it is."""
        if not (path := self.folder / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_frame(path, frame)

    def finish(self) -> None:
        shutil.rmtree(self.scratch)

    def _files(self) -> set[str]:
        files = (
            path for path in self.folder.rglob("*") if path.is_file() and not is_lock(path.name)
        )
        return {path.relative_to(self.folder).as_posix() for path in files}

    def _withdraw(self, held: set[str], provisional: Collection[str]) -> None:
        """If nothing was made, leave the folder as it was, so the corrected command may have it."""
        spare = {name.partition("/")[0] for name in provisional}
        if {name.partition("/")[0] for name in self._files()} <= {JOB, *held, *spare}:
            self.finish()
            for name in JOB, *provisional:
                (self.folder / name).unlink(missing_ok=True)


def fingerprint(parts: Iterable[str]) -> str:
    """A setting that stands for something too long to store."""
    return hashlib.sha256(json.dumps(list(parts)).encode()).hexdigest()


def _read_job(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        fields = json.loads(path.read_bytes()) if path.stat().st_size <= MAX_JOB_BYTES else {}
        job = dict(fields["job"])
    except (ValueError, KeyError, TypeError):
        raise ProcamError(f"{path}: is damaged or not procam's; use another folder") from None
    check_format(fields, path)
    return job
