"""Which runs may use one output folder at once, and how they take turns in it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from procam.datasets import locks
from procam.errors import ProcamError
from procam.files import PARTIAL
from procam.workers import Shard

WHOLE = Shard()
_STEM = ".lock"
_TURN = f"{_STEM}-turn{PARTIAL}"


def is_lock(name: str) -> bool:
    return name.startswith(_STEM) and name.endswith(PARTIAL)


def turn(folder: Path) -> AbstractContextManager[bool]:
    """A short time in which no other process of the folder's runs has one. They do not nest."""
    return locks.locked(folder / _TURN)


@contextmanager
def locked(folder: Path, shard: Shard = WHOLE) -> Iterator[None]:
    """Hold the folder against all runs but the other shards of one job array."""
    array = f"-of-{shard.count}{PARTIAL}"
    share = f"-{shard.number or shard.count}{array}" if shard.count > 1 else PARTIAL
    own = folder / f"{_STEM}{share}"
    with ExitStack() as held:
        with turn(folder):
            if any(other == own or not other.name.endswith(array) for other in _running(folder)):
                raise ProcamError(f"{folder}: another run is using it; wait for that to end")
            held.enter_context(locks.locked(own))
        yield


def is_alone(folder: Path) -> bool:
    """Whether the caller, which has the turn, is the folder's only run."""
    return len(_running(folder)) <= 1


def _running(folder: Path) -> list[Path]:
    return [p for p in folder.glob(f"{_STEM}*{PARTIAL}") if p.name != _TURN and _is_held(p)]


def _is_held(path: Path) -> bool:
    with locks.locked(path, wait=False) as was_free:
        return not was_free
