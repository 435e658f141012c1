"""One job as a worker runs it, and what comes back."""

import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from procam.errors import ProcamError
from procam.progress import Progress

if TYPE_CHECKING:
    import torch

REPORT_EVERY_S = 0.25

Work = Callable[[Any, "torch.device", Progress], Any]


@dataclass(frozen=True)
class Failure:
    """Why a job has no result."""

    error: Exception
    """A ``ProcamError``, ``OSError`` or ``MemoryError``, whatever the job raised."""
    trace: str = ""
    """The traceback, if the error was not one that a user can fix."""

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        # A new exception, since not every one can be pickled, and the old holds the job's memory.
        if isinstance(error, ProcamError):
            return cls(ProcamError(str(error)))
        if isinstance(error, OSError) and error.errno:
            return cls(OSError(error.errno, error.strerror, error.filename))
        if is_out_of_memory(error):
            return cls(MemoryError("out of memory; use fewer --workers or smaller devices"))
        summary = " ".join(f"{type(error).__name__}: {error}".splitlines()[:1])
        return cls(ProcamError(summary), "".join(traceback.format_exception(error)))

    def __str__(self) -> str:
        return describe(self.error)


def is_out_of_memory(error: Exception) -> bool:
    # By name, since torch is not imported here. On a CPU it raises a plain RuntimeError.
    is_named = type(error).__name__ == "OutOfMemoryError"
    return isinstance(error, MemoryError) or is_named or "DefaultCPUAllocator" in str(error)


def describe(error: Exception) -> str:
    """An error as a user should read it."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


@dataclass(frozen=True)
class Outcome:
    result: Any
    warned: list[str] = field(default_factory=list)


def attempt(work: Work, job: Any, device: str | None, progress: Progress) -> Outcome:
    from procam.compute import torch_device

    try:
        return Outcome(work(job, torch_device(device), progress))
    except Exception as error:
        return Outcome(Failure.of(error))


def attempt_remotely(
    work: Work, job: Any, device: str | None, send: Callable[[tuple[str, int, int]], None]
) -> Outcome:
    """The same in another process, whose progress and warnings must be sent home."""
    sent_s = 0.0

    def progress(label: str, done: int, total: int) -> None:
        nonlocal sent_s
        if done >= total or time.monotonic() - sent_s >= REPORT_EVERY_S:
            send((label, done, total))
            sent_s = time.monotonic()

    with warnings.catch_warnings(record=True) as caught:
        result = attempt(work, job, device, progress).result
    return Outcome(result, [str(warning.message) for warning in caught])
