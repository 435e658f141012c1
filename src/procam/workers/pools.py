"""Places that run one job at a time each: this process, or local ones."""

import os
import signal
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Executor, Future
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, Protocol

from procam.progress import Progress
from procam.workers.machine import limit_threads, thread_shares, usable_cores
from procam.workers.task import Outcome, Work, attempt, attempt_remotely

PARENT_CHECK_S = 0.1
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Pool(Protocol):
    def places(self) -> Iterable[Any]:
        """Those that there are now."""

    def submit(self, place: Any, work: Work, job: Any) -> Future[Outcome]: ...

    def relay(self) -> None:
        """Pass on the progress that has come in."""

    def lose(self, place: Any) -> None:
        """Called when a job has taken its place down with it."""

    def close(self) -> None:
        """End the jobs that still run."""


class ThisProcess:
    def __init__(self, device: str | None, progress: Progress) -> None:
        import torch

        self._device, self._progress = device, progress
        if torch.get_num_threads() > usable_cores():  # torch does not know of quotas.
            limit_threads(usable_cores())

    def places(self) -> Iterable[int]:
        return (0,)

    def submit(self, place: int, work: Work, job: Any) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(attempt(work, job, self._device, self._progress))
        return future

    def relay(self) -> None:
        pass

    def lose(self, place: int) -> None:
        pass

    def close(self) -> None:
        pass


class LocalProcesses:
    """An executor for each process, so that a crash costs that process's job alone.

    They are loky's: the standard library's would run the caller's script again, or fork a process
    whose threads hold locks.
    """

    def __init__(self, count: int, gpus: list[str], progress: Progress) -> None:
        self._threads, self._gpus = thread_shares(count), gpus
        self._device, self._progress = "cuda" if gpus else "cpu", progress
        self._started: dict[int, tuple[Any, Connection, Connection]] = {}

    def places(self) -> Iterable[int]:
        return range(len(self._threads))

    def submit(self, place: int, work: Work, job: Any) -> Future[Outcome]:
        from loky import BrokenProcessPool

        if place in self._started:
            with suppress(BrokenProcessPool):  # It was killed between two jobs.
                return self._started[place][0].submit(_run, work, job, self._device)
            self.lose(place)
        return self._start(place).submit(_run, work, job, self._device)

    def relay(self) -> None:
        for _, receiving, _ in self._started.values():
            while receiving.poll():
                self._progress(*receiving.recv())

    def lose(self, place: int) -> None:
        executor, receiving, sending = self._started.pop(place)
        executor.shutdown(kill_workers=True)
        receiving.close()
        sending.close()

    def close(self) -> None:
        for place in list(self._started):
            self.lose(place)

    def _start(self, place: int) -> Executor:
        from loky import ProcessPoolExecutor

        threads = self._threads[place]
        # Jobs differ in size, which loky would take for a leak.
        variables = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
        variables |= dict.fromkeys(_THREAD_VARIABLES, str(threads))
        if self._gpus:  # Mitsuba and Blender read it too.
            variables["CUDA_VISIBLE_DEVICES"] = self._gpus[place % len(self._gpus)]
        receiving, sending = Pipe(duplex=False)
        executor = ProcessPoolExecutor(
            1, initializer=_begin, initargs=(os.getpid(), threads, sending), env=variables
        )
        self._started[place] = executor, receiving, sending
        return executor


_home: Connection
"""In a worker: where its progress goes."""


def _begin(parent: int, threads: int, home: Connection) -> None:
    global _home
    _home = home
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C for all.
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    limit_threads(threads)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(PARENT_CHECK_S)
    os._exit(1)


def _run(work: Work, job: Any, device: str) -> Outcome:
    return attempt_remotely(work, job, device, _home.send)
