"""One benchmark, from the name of a suite or dataset to a folder of results."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from procam.benchmark.planning.describing import describe
from procam.benchmark.planning.plan import Plan
from procam.benchmark.planning.planner import make_plans
from procam.benchmark.planning.request import Request
from procam.benchmark.planning.sources import open_source
from procam.benchmark.protocols.separation import REFERENCES
from procam.benchmark.results import Row
from procam.benchmark.results.about import read_about
from procam.benchmark.results.row import PROTOCOLS
from procam.benchmark.running.batches import Batch, Piece, make_batches, share_of
from procam.benchmark.running.binding import bind, check_choices
from procam.benchmark.running.folder import DATASET, RunFolder
from procam.benchmark.running.runner import run
from procam.progress import Progress, silent
from procam.workspace import Workspace
from procam.workspace.locks import WHOLE, turn

__all__ = ["Finished", "Request", "run_benchmark", "run_session"]

Announce = Callable[[str], None]


class Finished(NamedTuple):
    rows: list[Row]
    """All the folder's."""
    asked: list[Row]
    """Those of the request's methods, setups, seeds and shard, whichever run made them."""


def run_benchmark(
    source: str | PathLike[str],
    out: str | PathLike[str],
    request: Request | None = None,
    progress: Progress = silent,
    announce: Announce = lambda line: None,
) -> list[Row]:
    """Score methods into ``out``: a new or empty folder, or that of a run to go on with.

    A suite is first generated into ``out/dataset``. Each row is saved as soon as it is known.
    ``announce`` is told, before the work starts, what it will be. Returns all the folder's rows.
    """
    return run_session(source, Path(out), request or Request(), progress, announce).rows


def run_session(
    source: str | PathLike[str], out: Path, request: Request, progress: Progress, announce: Announce
) -> Finished:
    parts = open_source(source)
    plans = make_plans(parts, request)
    shard = request.workers.shard if request.workers else WHOLE
    seeded = [plan.with_seed(seed) for seed in request.all_seeds for plan in plans]
    shares = share_of(seeded, shard)
    may_hold = None if parts[0].stored else DATASET
    with Workspace.claim(out, "bench", {}, may_hold, shard=shard) as workspace:
        # They bind only once the data is there: a suite that fails to generate may be corrected.
        check_choices(workspace, plans)
        for line in (line for plan in plans if plan.jobs for line in describe(plan, request)):
            announce(line)
        datasets = []
        for index, plan in enumerate(plans):
            pieces = (piece for share in shares[index :: len(plans)] for piece in share)
            used = plan.setups_used(cell for piece in pieces for cell in piece)
            # The first part's folder holds the others', so it is begun even if it has no work.
            dataset = plan.part.stored or plan.part.generate(
                out / DATASET, request.device, progress, used, request.generation_workers
            )
            datasets.append((dataset, used))
        with turn(out):
            first_seed, rows = bind(workspace, plans, datasets, announce)
        if done := {row.key for row in rows if row.status == "ok"}:
            announce(f"keeping {len(done)} finished rows of {out}")
        batches: list[Batch] = []
        for index, (plan, share) in enumerate(zip(seeded, shares, strict=True)):
            folder = RunFolder(out.absolute(), None if plan.seed == first_seed else plan.seed)
            batches += make_batches(plan, datasets[index % len(plans)][0], folder, share, done)
        try:
            run(batches, request, progress)
        except KeyboardInterrupt:
            with turn(out):
                RunFolder(out).gather()
            raise
        setups = (name for plan in plans for name in plan.part.names)
        rows = RunFolder(out).finish(_order(setups, read_about(out)))
        return Finished(rows, _asked(rows, seeded, shares))


def _order(setups: Iterable[str], methods: Iterable[str]) -> Callable[[Row], tuple[int, ...]]:
    """One that does not depend on which worker or shard was first."""
    names = setups, methods, REFERENCES, chain(*PROTOCOLS.values())
    ranks = [{name: rank for rank, name in enumerate(of_column)} for of_column in names]

    def order(row: Row) -> tuple[int, ...]:
        cells = row.setup, row.method, row.reference, row.protocol
        return row.seed, *(rank.get(cell, -1) for rank, cell in zip(ranks, cells, strict=True))

    return order


def _asked(rows: list[Row], plans: Sequence[Plan], shares: Sequence[list[Piece]]) -> list[Row]:
    cells = {
        (plan.seed, setup, job.method.name)
        for plan, share in zip(plans, shares, strict=True)
        for piece in share
        for setup, job in piece
    }
    return [row for row in rows if (row.seed, row.setup, row.method) in cells]
