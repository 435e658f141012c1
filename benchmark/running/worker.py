"""One batch, in whichever process has it. A failure costs its own rows and no others."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial

import torch

from procam.baselines.shared import Shared
from procam.benchmark.protocols.compensation import stored_rig
from procam.benchmark.protocols.costs import count_flops
from procam.benchmark.results import Row
from procam.benchmark.running.batches import Batch, Cell
from procam.benchmark.running.compensation_trial import CompensationTrial
from procam.benchmark.running.rows import Outcome, cause, environment, scored
from procam.benchmark.running.separation_trial import SeparationTrial
from procam.benchmark.running.separators import Separators
from procam.benchmark.running.watch import Watch
from procam.errors import ProcamError
from procam.progress import Progress
from procam.seeds import derive_seed
from procam.simulator.rig import Rig


@dataclass(frozen=True)
class Order:
    run: str
    """Tells this run from others that a lasting worker has served."""
    batch: Batch
    watch: Watch


@dataclass
class _Kept:
    """What a process keeps from one batch of a run to the next."""

    shared: dict[int, Shared] = field(default_factory=dict)
    setup: object = None
    rig: Callable[[], Rig] | None = None
    trial: CompensationTrial | None = None


@lru_cache(maxsize=1)
def _kept(run: str) -> _Kept:
    # Each measurement of memory begins with a collection. Frozen, the libraries' objects and the
    # run's own add nothing to that. Counting loads most of torch's.
    count_flops(torch.neg, torch.zeros(1))
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    return _Kept()


def forget() -> None:
    """End a run that may have used this process."""
    if _kept.cache_info().currsize:
        _kept.cache_clear()
        gc.unfreeze()


def work(order: Order, device: torch.device, progress: Progress) -> bool:
    """Save each row that the batch owes. Returns whether all are ok."""
    batch, watch, kept = order.batch, order.watch, _kept(order.run)
    watch.require_time()  # Dask gives the job of a worker that ended to another.
    shared = kept.shared.setdefault(batch.plan.seed, batch.plan.shared)
    batch = replace(batch, plan=replace(batch.plan, device=device, shared=shared))
    here = environment(device)
    cells = [replace(c, owed=[replace(row, **here) for row in c.owed]) for c in batch.cells]
    separators = Separators(batch.dataset, batch.plan, batch.folder, progress)
    if (job := cells[0].job).method.task == "separation" and job.is_fitted:
        watch.stake([row for cell in cells for row in cell.owed])
        # A failure is remembered, and is then that of each scene.
        with watch.timing(), suppress(ProcamError):
            separators.fitted(job)
    all_ok = True
    for cell in cells:
        watch.stake(cell.owed)
        waiting = list(cell.owed)
        with watch.timing():
            for rows in _settled(waiting, _outcomes(batch, cell, kept, separators, progress)):
                batch.folder.add(rows)
                all_ok &= all(row.status == "ok" for row in rows)
                if waiting:
                    watch.stake(waiting)
    return all_ok


def _settled(waiting: list[Row], outcomes: Iterator[Outcome]) -> Iterator[Sequence[Row]]:
    """Take each row out, with its outcome or with what went wrong. Nothing else is computed."""
    while waiting:
        try:
            outcome = next(outcomes)
        except (Exception, SystemExit) as error:
            failed, waiting[:] = [replace(row, error=cause(error)) for row in waiting], []
            yield failed
            return
        for row in list(waiting):
            if (row.protocol, row.reference) == (outcome.protocol, outcome.reference):
                waiting.remove(row)
                yield [scored(row, outcome)]


def _outcomes(
    batch: Batch, cell: Cell, kept: _Kept, separators: Separators, progress: Progress
) -> Iterator[Outcome]:
    plan, name, job = batch.plan, cell.setup, cell.job
    recording, seed = batch.dataset[name], derive_seed(plan.seed, "bench", name)
    if kept.rig is None or kept.setup != (recording.path, seed):
        kept.setup, kept.trial = (recording.path, seed), None
        if twin := plan.twins.get(name):
            kept.rig = cache(partial(Rig.load, twin.path, plan.device))
        else:
            kept.rig = cache(partial(stored_rig, recording, plan.device))
    report = partial(_report, progress, f"{name}: {job.method.name}")
    if job.method.task == "separation":
        rig = kept.rig if recording.has_rig else partial(stored_rig, recording, plan.device)
        trial = SeparationTrial(name, rig, plan, seed, batch.folder.picture, separators)
        yield from trial.outcomes(job, report)
        return
    if kept.trial is None:
        kept.trial = CompensationTrial(recording, kept.rig, plan, seed, batch.folder.picture)
    protocols = [row.protocol for row in cell.owed]
    yield from kept.trial.outcomes(job, protocols, batch.checkpoints, report)


def _report(progress: Progress, prefix: str, label: str, done: int, total: int) -> None:
    progress(f"{prefix}: {label}", done, total)
