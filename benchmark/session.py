"""One benchmark, from the name of a suite or dataset to a folder of results."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from procam.baselines.registry import METHODS
from procam.benchmark.planning.identity import data_hash, data_id
from procam.benchmark.planning.plan import Job, Plan, Request, describe, make_plans
from procam.benchmark.planning.sources import open_source
from procam.benchmark.results import Row
from procam.benchmark.results.about import About, add_about, read_about
from procam.benchmark.running.batches import Batch, Piece, make_batches, share_of
from procam.benchmark.running.folder import DATASET, RunFolder
from procam.benchmark.running.runner import run
from procam.datasets.reader import Dataset
from procam.progress import Progress, silent
from procam.workspace import Workspace, fingerprint
from procam.workspace.locks import WHOLE, turn

__all__ = ["Finished", "Request", "run_benchmark", "run_session"]

Announce = Callable[[str], None]
_PROTOCOLS = ("surrogate", "closed-loop", "direct", "global")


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
        changed = _changed(workspace, plans)
        workspace.check(_choices(plans, but=changed))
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
            first_seed, rows = _begin(workspace, plans, datasets, announce)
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


def _begin(
    workspace: Workspace,
    plans: Sequence[Plan],
    datasets: Sequence[tuple[Dataset, list[str]]],
    announce: Announce,
) -> tuple[int, list[Row]]:
    """Bind the folder to this run's data and methods. Returns its first seed and its rows."""
    folder = RunFolder(workspace.folder)
    data: dict[str, Any] = {}
    ids: dict[str, str] = {}
    for plan, (dataset, used) in zip(plans, datasets, strict=True):
        data |= _data(plan, dataset, used)
        identity = data_id(dataset.manifest, plan.part.outline.splits)
        ids |= {data_hash(dataset.manifest, name): identity for name in used}
    first_seed, changed = (
        workspace.check(data).get("seed", plans[0].seed),
        _changed(workspace, plans),
    )
    for name, old_hash in changed.items():
        home = folder.supersede(name, old_hash)
        announce(
            f"{name} has changed, and runs again" + f"; its earlier rows are in {home}" * bool(home)
        )
    outdated = [key for name in changed for key in _keys_of(name)]
    workspace.require(data | _choices(plans) | {"seed": first_seed}, dropping=outdated)

    methods = {job.method.name: job.method for plan in plans for job in plan.jobs}

    def completed(row: Row) -> Row:
        """With what rows did not record before format 3."""
        if row.data_id or row.data_hash not in ids:
            return row
        code = methods[row.method].fingerprint if row.method in methods else ""
        return replace(row, data_id=ids[row.data_hash], method_hash=code)

    rows = folder.gather(lambda rows: [*map(completed, rows)])
    known = {row.method: METHODS[row.method] for row in rows if row.method in METHODS} | methods
    add_about(
        folder.path,
        {name: About(citation=m.citation, departures=m.departures) for name, m in known.items()},
    )
    return first_seed, rows


def _changed(workspace: Workspace, plans: Sequence[Plan]) -> dict[str, str]:
    """The user's methods that are not what they were, each with its hash of then."""
    stored, changed = workspace.check({}), {}
    for method in (job.method for plan in plans for job in plan.jobs):
        # Folders from before the hash knew a method that was built in Python by its name alone.
        is_another = method.is_own and f"{method.name} steps" in stored
        before = stored.get(f"{method.name} code", "" if is_another else method.fingerprint)
        if before != method.fingerprint:
            changed[method.name] = before
    return changed


def _choices(plans: Sequence[Plan], but: Iterable[str] = ()) -> dict[str, Any]:
    """What decides a score, besides the data and the seed. Rows that differ in it must not mix."""
    label = plans[0].part.outline.label
    choices: dict[str, Any] = {"suite": label or "none", "convention": plans[0].convention}
    for plan in plans:
        for job in (job for job in plan.jobs if job.method.name not in but):
            values = job.steps, job.pairs, job.weights, job.settings, job.method.fingerprint
            *keys, targets = _keys_of(job.method.name)
            choices |= zip(keys, values, strict=True)
            if plan.part.outline.splits.train and _may_learn_layers(job):
                choices[targets] = plan.references[0]
    return choices


def _keys_of(method: str) -> list[str]:
    return [
        f"{method} {key}" for key in ("steps", "pairs", "weights", "settings", "code", "targets")
    ]


def _may_learn_layers(job: Job) -> bool:
    is_learner = job.steps or job.method.fingerprint
    return bool(job.method.task == "separation" and job.is_fitted and is_learner)


def _data(plan: Plan, dataset: Dataset, used: Sequence[str]) -> dict[str, Any]:
    task, outline = plan.part.options.task, plan.part.outline
    lists = outline.model_dump_json(include={"groups", "splits"})
    return {
        f"{task} setups, groups or splits": fingerprint([*sorted(dataset), lists]),
        **{f"{task} data for {name}": data_hash(dataset.manifest, name) for name in used},
        **{f"twin of {name}": twin.sha256 for name, twin in plan.twins.items()},
    }


def _order(setups: Iterable[str], methods: Iterable[str]) -> Callable[[Row], tuple[int, ...]]:
    """One that does not depend on which worker or shard was first."""
    names = setups, methods, ("truth", "nayar"), _PROTOCOLS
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
