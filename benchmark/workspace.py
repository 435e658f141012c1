"""An output folder that belongs to one job, which may be stopped and run again."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from procam.errors import ProcamError
from procam.files import PARTIAL, replacing, require_empty_folder
from procam.simulator.storage import FORMAT, FORMAT_VERSION, check_format

JOB = "job.json"
SCRATCH = "checkpoints"
MAX_JOB_BYTES = 2**20
_LOCK = f".lock{PARTIAL}"
_ANOTHER_FOLDER = "repeat the first command, or name a new folder for --out"


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @classmethod
    @contextmanager
    def claim(cls, folder: Path, command: str, settings: Mapping[str, Any]) -> Iterator[Self]:
        """Take a new or empty folder, or one that a job with these plain ``settings`` began."""
        job = {"command": command, **settings}
        _require_free(folder, job)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / _LOCK).acquire(blocking=False)
        except Timeout:
            raise ProcamError(f"{folder}: another run is using it; wait for that to end") from None
        with lock:
            if not _require_free(folder, job):
                fields = {"format": FORMAT, "format_version": FORMAT_VERSION, "job": job}
                with replacing(folder / JOB) as partial:
                    partial.write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")
            try:
                yield cls(folder)
            except ProcamError:
                # Nothing was made, so the corrected command may have the folder.
                if {path.name for path in folder.rglob("*") if path.is_file()} <= {JOB, _LOCK}:
                    cls(folder).finish()
                    (folder / JOB).unlink()
                raise

    @property
    def scratch(self) -> Path:
        """A folder for what only a resumed run needs."""
        (self.folder / SCRATCH).mkdir(exist_ok=True)
        return self.folder / SCRATCH

    def finish(self) -> None:
        shutil.rmtree(self.scratch)


def fingerprint(parts: Iterable[str]) -> str:
    """A setting that stands for something too long to store."""
    return hashlib.sha256(json.dumps(list(parts)).encode()).hexdigest()


def _require_free(folder: Path, job: Mapping[str, Any]) -> bool:
    """Refuse a folder that holds anything else. Returns whether it holds this job."""
    path = folder / JOB
    if not path.is_file():
        require_empty_folder(folder)
        return False
    try:
        fields = json.loads(path.read_bytes()) if path.stat().st_size <= MAX_JOB_BYTES else {}
        earlier = dict(fields["job"])
    except (ValueError, KeyError, TypeError):
        raise ProcamError(f"{path}: is damaged or not procam's; use another folder") from None
    check_format(fields, path)
    for key in (*job, *earlier):
        before, now = earlier.get(key), job.get(key)
        if before != now:
            is_short = max(len(str(before)), len(str(now))) < 40 and None not in (before, now)
            change = f"{key} = {before}, not {now}" if is_short else f"other {key}"
            raise ProcamError(f"{folder}: holds a job with {change}; {_ANOTHER_FOLDER}")
    return True
