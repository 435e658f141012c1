"""Which runs may use one output folder at once, and how they take turns in it.

The system drops the lock of a process that is killed, so none is ever stale.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from procam.errors import ProcamError
from procam.files import PARTIAL
from procam.workers import Shard

WHOLE = Shard()
_STEM = ".lock"
_TURN = f"{_STEM}-turn{PARTIAL}"
_POLL_S = 0.01


def is_lock(name: str) -> bool:
    return name.startswith(_STEM) and name.endswith(PARTIAL)


@contextmanager
def turn(folder: Path) -> Iterator[None]:
    """A short time in which no other process of the folder's runs has one. They do not nest."""
    with FileLock(folder / _TURN).acquire(poll_interval=_POLL_S):
        yield


@contextmanager
def locked(folder: Path, shard: Shard = WHOLE) -> Iterator[None]:
    """Hold the folder against all runs but the other shards of one job array."""
    own = folder / _name(shard)
    with turn(folder):
        for other in _running(folder):
            if other == own or not other.name.endswith(f"-of-{shard.count}{PARTIAL}"):
                raise ProcamError(f"{folder}: another run is using it; wait for that to end")
        lock = FileLock(own)
        lock.acquire()
    try:
        yield
    finally:
        with turn(folder):
            lock.release()
            if not _running(folder):
                for path in folder.glob(f"{_STEM}*{PARTIAL}"):
                    with suppress(OSError):
                        path.unlink()


def is_alone(folder: Path) -> bool:
    """Whether the caller, which has the turn, is the folder's only run."""
    return len(_running(folder)) == 1


def _name(shard: Shard) -> str:
    share = f"-{shard.number or shard.count}-of-{shard.count}" * (shard.count > 1)
    return f"{_STEM}{share}{PARTIAL}"


def _running(folder: Path) -> list[Path]:
    locks = (path for path in folder.glob(f"{_STEM}*{PARTIAL}") if path.name != _TURN)
    return [*filter(_is_held, locks)]


def _is_held(path: Path) -> bool:
    try:
        with FileLock(path).acquire(blocking=False):
            return False
    except Timeout:
        return True
