"""Where a user wants the jobs to run, and which share of them."""

import math
import multiprocessing
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Self, TypeVar

from procam.errors import ProcamError
from procam.workers.machine import free_memory_bytes, usable_cores

MAX_WORKERS = 1024
LEAST_SHARED_S = 20.0
"""Less work than this is done sooner here than in processes, which must each import torch."""

T = TypeVar("T")


@dataclass(frozen=True)
class Shard:
    """Share ``number`` of ``count``. 0 is the same as ``count``, so arrays may start at 0 or 1."""

    number: int = 1
    count: int = 1

    def __post_init__(self) -> None:
        if self.count < 1 or not 0 <= self.number <= self.count:
            raise ProcamError(f"--shard: there is no shard {self}; give I/N with I from 1 to N")

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)):
            raise ProcamError(f"--shard: {text!r} is not I/N; write it like 2/8")
        return cls(int(found[1]), int(found[2]))

    def of(self, items: Iterable[T]) -> list[T]:
        """Its share of the whole job's items, which must include those that are done."""
        return list(islice(items, (self.number - 1) % self.count, None, self.count))

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"


@dataclass(frozen=True)
class Workers:
    """Where jobs run. ``Workers(1)`` is this process."""

    count: int | None = None
    """Local processes. By default one for each core, or each GPU, as far as the memory goes."""
    shard: Shard = Shard()
    scheduler: str | None = None
    """The address or scheduler file of a running Dask cluster."""

    def __post_init__(self) -> None:
        if self.count is not None and not 1 <= self.count <= MAX_WORKERS:
            raise ProcamError(f"--workers: {self.count} is not from 1 to {MAX_WORKERS}")
        if self.scheduler is not None and not self.scheduler.strip():
            raise ProcamError("--scheduler: is empty; give an address such as tcp://node1:8786")
        if self.count and self.scheduler:
            raise ProcamError("--workers is for local processes; leave it out with --scheduler")

    def processes(
        self, jobs: int, job_bytes: float = 0, total_s: float = math.inf, gpus: int = 0
    ) -> int:
        """How many local processes to start. With 0, the jobs run in this one."""
        if jobs <= 1 or self.count == 1 or (not self.count and total_s < LEAST_SHARED_S):
            return 0
        if multiprocessing.current_process().daemon:  # A pool's worker may have no children.
            return 0
        fitting = int(free_memory_bytes() // job_bytes) if job_bytes else jobs
        return min(jobs, self.count or max(1, min(gpus or jobs, usable_cores(), fitting)))
