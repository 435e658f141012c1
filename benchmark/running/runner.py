"""Handing batches to workers, and going on after one has died."""

import uuid
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace

from procam.benchmark.planning.request import Request
from procam.benchmark.running.batches import Batch
from procam.benchmark.running.folder import PENDING
from procam.benchmark.running.rows import cause
from procam.benchmark.running.watch import Watch
from procam.benchmark.running.worker import Order, forget, work
from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.workers import Failure, Workers, run_jobs


def run(batches: Iterable[Batch], request: Request, progress: Progress = silent) -> None:
    """Every row that the batches owe is saved, as ok or as failed."""
    name, orders = uuid.uuid4().hex, []
    for batch in batches:
        watch = Watch(batch.folder.path / PENDING / uuid.uuid4().hex, request.timeout_s)
        if batch.cells:
            orders.append(Order(name, batch, watch))
        else:
            batch.folder.discard(batch.checkpoints)
    # A row may fail for a passing cause, such as a full GPU, and its next run then resumes.
    resumable = set()
    try:
        while orders:
            with closing(_results(orders, request, progress)) as results:
                orders = []
                for order, result in results:
                    if isinstance(result, Failure):
                        orders += _after_failure(order, result)
                    if result is not True:
                        resumable.add(order.batch.checkpoints)
                    if order.batch.checkpoints not in resumable:
                        order.batch.folder.discard(order.batch.checkpoints)
                    order.watch.clear()
    finally:
        forget()


def _results(
    orders: list[Order], request: Request, progress: Progress
) -> Generator[tuple[Order, bool | Failure], None, None]:
    workers = request.workers or Workers()
    # One by default: each fit then has all the cores, and its times compare with others'.
    if not workers.scheduler:
        workers = replace(workers, count=workers.count or 1)
    isolated = request.workers is not None or request.timeout_s is not None
    yield from run_jobs(
        work, orders, workers, device=request.device, progress=progress, isolated=isolated
    )


def _after_failure(order: Order, failure: Failure) -> list[Order]:
    """Fail the rows that were at stake. Returns an order for those that were never begun."""
    cells, error = order.batch.cells, failure.error
    try:
        order.watch.require_time()
    except ProcamError as late:
        error = late
    lost = order.watch.staked() or [row for cell in cells for row in cell.owed]
    order.batch.folder.add(replace(row, error=cause(error)) for row in lost)
    names = [(cell.setup, cell.job.method.name) for cell in cells]
    rest = cells[names.index((lost[-1].setup, lost[-1].method)) + 1 :]
    return [replace(order, batch=replace(order.batch, cells=rest))] if rest else []
