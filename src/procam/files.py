"""Writing that never leaves half a file, and never lands on someone's data."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from procam.errors import ProcamError

PARTIAL = ".procam-partial"
ANOTHER_FOLDER = "repeat the first command, or name a new folder for --out"
_CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes ``path`` only if the block ends without an error."""
    if not path.parent.is_dir():
        raise ProcamError(f"{path.parent}: no such folder; create it first")
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno is None:
            raise
        # The error names no file, or the temporary one.
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """As UTF-8, whole or not at all."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def sweep_partial(folder: Path) -> None:
    """Delete what killed runs left of ``replacing``, in and below a folder that we hold."""
    for path in folder.rglob(f".{'?' * 32}{PARTIAL}"):
        path.unlink()


def cache_folder(name: str) -> Path:
    """One of procam's folders in the user's cache. It is not created."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "procam", name)


def require_empty_folder(folder: Path) -> None:
    """Refuse an output folder that holds anything. It need not exist, and is not created."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise ProcamError(f"{folder}: is a file; name a new or empty folder for --out")
    for entry in folder.iterdir():
        if entry.name not in _CLUTTER and entry.suffix != PARTIAL:
            raise ProcamError(
                f"{folder}: holds other data ({entry.name}); name a new or empty folder for --out"
            )


def flush(path: Path) -> None:
    """Wait until the file is on the disk, so that a power cut cannot empty it after a rename."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
