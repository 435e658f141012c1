"""What ties a run folder to its data and methods, so that rows which do not compare never mix."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from procam.baselines.registry import METHODS
from procam.benchmark.planning.identity import data_hash, data_id
from procam.benchmark.planning.plan import Job, Plan
from procam.benchmark.results import Row
from procam.benchmark.results.about import About, add_about
from procam.benchmark.running.folder import RunFolder
from procam.datasets.reader import Dataset
from procam.workspace import Workspace, fingerprint


def check_choices(workspace: Workspace, plans: Sequence[Plan]) -> None:
    """Refuse what the folder's earlier runs rule out, and write nothing."""
    workspace.check(_choices(plans, but=_changed(workspace, plans)))


def bind(
    workspace: Workspace,
    plans: Sequence[Plan],
    datasets: Sequence[tuple[Dataset, list[str]]],
    announce: Callable[[str], None],
) -> tuple[int, list[Row]]:
    """Bind the folder to this run's data and methods. Returns its first seed and its rows."""
    folder = RunFolder(workspace.folder)
    data: dict[str, Any] = {}
    ids: dict[str, str] = {}
    for plan, (dataset, used) in zip(plans, datasets, strict=True):
        data |= _data(plan, dataset, used)
        identity = data_id(dataset.manifest, plan.part.outline.splits)
        ids |= {data_hash(dataset.manifest, name): identity for name in used}
    first_seed = workspace.check(data).get("seed", plans[0].seed)
    changed = _changed(workspace, plans)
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
