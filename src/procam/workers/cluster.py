"""The workers of a running Dask cluster, as places for jobs."""

import json
import threading
import time
import uuid
from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial
from importlib.metadata import version
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from procam.errors import ProcamError
from procam.progress import Progress
from procam.workers.machine import limit_threads, usable_cores
from procam.workers.task import Failure, Outcome, Work, attempt_remotely

CONNECT_TIMEOUT_S = 10
RECOUNT_EVERY_S = 1.0
BUSY_WAIT_S = 0.1

_one_job = threading.Lock()
"""Dask would run several in a worker's threads, and Mitsuba's state belongs to the process."""


class Cluster:
    """When a worker dies, Dask itself runs its job on another."""

    def __init__(self, scheduler: str, device: str | None, progress: Progress) -> None:
        self._client = _connect(scheduler)
        self._scheduler, self._device, self._progress = scheduler, device, progress
        self._topic = f"procam-{uuid.uuid4().hex}"
        self._reports: SimpleQueue[tuple[float, tuple[str, int, int]]] = SimpleQueue()
        self._client.subscribe_topic(self._topic, self._reports.put)
        self._addresses: list[str | None] = []
        self._counted_s = -RECOUNT_EVERY_S

    def places(self) -> Iterable[str | None]:
        if time.monotonic() - self._counted_s >= RECOUNT_EVERY_S:
            if self._client.status != "running":
                raise ProcamError(f"{self._scheduler}: lost the scheduler; run this command again")
            # Without workers one job waits for the first, which makes an adaptive cluster grow.
            self._addresses = [*self._client.nthreads()] or [None]
            self._counted_s = time.monotonic()
        if self._addresses == [None]:
            self._progress("waiting for a Dask worker", 0, 1)
        return self._addresses

    def submit(self, place: str | None, work: Work, job: Any) -> Future[Outcome]:
        # Places only count the jobs in flight. A job that preferred a worker which then died
        # would never be given to one that joins later.
        executor = self._client.get_executor(pure=False)
        # In a partial, since Dask takes apart the dataclasses and mappings among its arguments.
        run = partial(_run, work, job, self._device, self._topic, version("procam"))
        return executor.submit(run)

    def relay(self) -> None:
        while not self._reports.empty():
            self._progress(*self._reports.get()[1])

    def lose(self, place: str | None) -> None:
        self._counted_s = -RECOUNT_EVERY_S
        self.places()

    def close(self) -> None:
        self._client.close()


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ProcamError('--scheduler needs Dask; run: pip install "procam[dask]"') from None
    try:
        file = Path(scheduler)
        address = str(json.loads(file.read_bytes())["address"]) if file.is_file() else scheduler
        return Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError, KeyError, TypeError):
        raise ProcamError(
            f"--scheduler: no Dask scheduler answers at {scheduler}; "
            "give its address, such as tcp://node1:8786, or its scheduler file"
        ) from None


def _run(work: Work, job: Any, device: str | None, topic: str, wanted: str) -> Outcome:
    from distributed import Reschedule, get_worker

    worker = get_worker()
    if (found := version("procam")) != wanted:
        message = f"{worker.address}: has procam {found}; install {wanted} there too"
        return Outcome(Failure(ProcamError(message)))
    # From 20 workers on, Dask deals jobs out in turn, to busy workers as well as to idle ones.
    if not _one_job.acquire(timeout=BUSY_WAIT_S):
        raise Reschedule
    try:
        limit_threads(min(worker.state.nthreads, usable_cores()))
        return attempt_remotely(work, job, device, partial(worker.log_event, topic))
    finally:
        _one_job.release()
