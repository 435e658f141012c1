"""One benchmark, from the name of a suite or dataset to a folder of results."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from procam.benchmark.about import About, add_about
from procam.benchmark.folder import DATASET, RunFolder
from procam.benchmark.identity import data_hash
from procam.benchmark.plan import Plan, Request, describe, make_plans
from procam.benchmark.results import Row
from procam.benchmark.runner import run
from procam.benchmark.sources import open_source
from procam.benchmark.workspace import Workspace, fingerprint
from procam.datasets.reader import Dataset
from procam.progress import Progress, silent

__all__ = ["Request", "run_benchmark"]


def run_benchmark(
    source: str | PathLike[str],
    out: str | PathLike[str],
    request: Request | None = None,
    progress: Progress = silent,
    announce: Callable[[str], None] = lambda line: None,
) -> list[Row]:
    """Score methods into ``out``: a new or empty folder, or that of a run to go on with.

    A suite is first generated into ``out/dataset``. Each row is saved as soon as it is known.
    ``announce`` is told, before the work starts, what it will be. Returns all the folder's rows.
    """
    path, parts = Path(out), open_source(source)
    plans = make_plans(parts, request or Request())
    may_hold = None if parts[0].stored else DATASET
    with Workspace.claim(path, "bench", {}, may_hold) as workspace:
        # They bind only once the data is there: a suite that fails to generate may be corrected.
        workspace.check(_choices(plans))
        folder, busy = RunFolder(path), [plan for plan in plans if plan.jobs]
        for line in (line for plan in busy for line in describe(plan)):
            announce(line)
        if kept := sum(map(folder.has, folder.rows)):
            announce(f"keeping {kept} finished rows of {path}")
        # The first part's folder holds the others', so it is begun even if it has no work.
        datasets = [
            plan.part.stored
            or plan.part.generate(path / DATASET, plan.device, progress, plan.setups_used)
            for plan in plans
        ]
        for plan, dataset in zip(plans, datasets, strict=True):
            workspace.require(_data(plan, dataset))
        workspace.require(_choices(plans))
        methods = (job.method for plan in plans for job in plan.jobs)
        add_about(
            path, {m.name: About(citation=m.citation, departures=m.departures) for m in methods}
        )
        for plan, dataset in zip(plans, datasets, strict=True):
            run(dataset, plan, folder, progress)
        folder.finish()
        return folder.rows


def _choices(plans: Sequence[Plan]) -> dict[str, Any]:
    """What decides a score, besides the data. Rows that differ in any of it must not mix."""
    choices = {
        "suite": plans[0].part.outline.label or "none",
        "seed": plans[0].seed,
        "convention": plans[0].convention,
    }
    for plan in plans:
        for job in plan.jobs:
            name = job.method.name
            choices |= {
                f"{name} steps": job.steps,
                f"{name} pairs": job.pairs,
                f"{name} weights": job.weights,
                f"{name} settings": job.settings,
            }
            if job.method.task == "separation" and plan.part.outline.splits.train and job.steps:
                choices[f"{name} targets"] = plan.references[0]
    return choices


def _data(plan: Plan, dataset: Dataset) -> dict[str, Any]:
    task, outline = plan.part.options.task, plan.part.outline
    lists = outline.model_dump_json(include={"groups", "splits"})
    return {
        f"{task} setups, groups or splits": fingerprint([*sorted(dataset), lists]),
        **{
            f"{task} data for {name}": data_hash(dataset.manifest, name)
            for name in plan.setups_used
        },
    }
