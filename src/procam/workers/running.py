"""The one loop that feeds jobs to workers."""

import math
import re
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from typing import TYPE_CHECKING, Any, TypeVar

from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.workers.choice import Workers
from procam.workers.cluster import Cluster
from procam.workers.machine import visible_gpus
from procam.workers.pools import LocalProcesses, Pool, ThisProcess
from procam.workers.task import Failure, Outcome

if TYPE_CHECKING:
    import torch

RELAY_EVERY_S = 0.1

J = TypeVar("J")
R = TypeVar("R")


def run_jobs(
    work: Callable[[J, "torch.device", Progress], R],
    jobs: Sequence[J],
    workers: Workers | None = None,
    *,
    device: "str | torch.device | None" = None,
    progress: Progress = silent,
    job_bytes: float = 0,
    total_s: float = math.inf,
    isolated: bool = False,
) -> Generator[tuple[J, R | Failure], None, None]:
    """Call ``work(job, device, progress)`` for each job, and yield the results as they come.

    An error or a crash is that job's ``Failure``. Closing the iterator ends the local workers.
    Dask runs a job again if its worker dies, so a job must be safe to repeat.

    Args:
        jobs: They, ``work`` and the results must be picklable, with absolute paths. The caller
            applies ``workers.shard``, since only it knows the jobs that are already done.
        device: By default CUDA where a worker has it. Local workers share out the GPUs.
        job_bytes: The most memory that a worker needs, which limits their default number.
        total_s: About how long the jobs take on one core. By default, short work stays here.
        isolated: Whether to start one process where the jobs would stay here, to survive a crash.
    """
    if not jobs:
        return
    waiting = deque(jobs)
    running: dict[Future[Outcome], tuple[J, Any]] = {}
    named = None if device is None else str(device)
    workers = workers or Workers()
    pool: Pool
    if workers.scheduler:
        pool = Cluster(workers.scheduler, named, progress)
    else:
        gpus = visible_gpus(named)
        count = workers.processes(len(jobs), job_bytes, total_s, len(gpus))
        count = max(count, int(isolated))
        pool = LocalProcesses(count, gpus, progress) if count else ThisProcess(named, progress)
    with closing(pool):
        while waiting or running:
            busy = {place for _, place in running.values()}
            places: Iterable[Any] = pool.places()
            for place in places:
                if waiting and place not in busy:
                    job = waiting.popleft()
                    running[pool.submit(place, work, job)] = job, place
            finished = wait(running, RELAY_EVERY_S, FIRST_COMPLETED).done
            pool.relay()
            for future in finished:
                job, place = running.pop(future)
                try:
                    outcome = future.result()
                except Exception as error:
                    pool.lose(place)
                    outcome = Outcome(_lost(error))
                for message in outcome.warned:
                    warnings.warn(message, stacklevel=2)
                yield job, outcome.result


def _lost(error: Exception) -> Failure:
    # By name: loky's and Dask's, neither of which need have been imported.
    if type(error).__name__ not in ("TerminatedWorkerError", "KilledWorker"):
        return Failure.of(error)
    ending = re.search(r"exit codes of the workers are \{(.+?)\}", str(error))
    how = f" with {ending[1]}" if ending else ""
    return Failure(ProcamError(f"its worker died{how}; if memory ran out, use fewer --workers"))
