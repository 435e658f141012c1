"""Every method on every setup of a dataset. A failure costs its own rows and no others."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from procam.baselines.entry import CompensationMethod
from procam.benchmark.compensation import stored_rig
from procam.benchmark.compensation_trial import CompensationTrial
from procam.benchmark.folder import RunFolder
from procam.benchmark.picture import pictured
from procam.benchmark.plan import Job, Plan
from procam.benchmark.results import Row
from procam.benchmark.rows import Outcome, cause, scored, unscored_rows
from procam.benchmark.separation_trial import SeparationTrial
from procam.benchmark.separators import Separators
from procam.datasets.reader import Dataset
from procam.progress import Progress, silent
from procam.seeds import derive_seed


def run(dataset: Dataset, plan: Plan, folder: RunFolder, progress: Progress = silent) -> None:
    """Add to ``folder`` the rows that it lacks, each as soon as it is known."""
    separators = Separators(dataset, plan, folder, progress)
    shown = pictured(plan.setups, plan.part.outline.group_of)
    for name in plan.setups:
        rig = cache(partial(stored_rig, dataset[name], plan.device))
        seed = derive_seed(plan.seed, "bench", name)
        picture = folder.picture if name in shown else None
        compensation = CompensationTrial(dataset[name], rig, plan, seed, picture)
        separation = SeparationTrial(name, rig, plan, seed, picture, separators)
        for index, job in enumerate(plan.jobs):
            owed = [row for row in unscored_rows(dataset, name, job, plan) if not folder.has(row)]
            report = partial(_report, progress, f"{name}: {job.method.name}")
            if not isinstance(job.method, CompensationMethod):
                _settle(owed, separation.outcomes(job, report), folder)
                continue
            checkpoints = folder.checkpoints(_model(job), name)
            _settle(owed, compensation.outcomes(job, checkpoints, report), folder)
            if _model(job) not in map(_model, plan.jobs[index + 1 :]):
                _discard_unless_failed(folder, plan, _model(job), name)
    for job in plan.jobs:
        _discard_unless_failed(folder, plan, job.method.name)


def _discard_unless_failed(
    folder: RunFolder, plan: Plan, model: str, setup: str | None = None
) -> None:
    """A row may fail for a passing cause, such as a full GPU, and its next run then resumes."""
    users = {job.method.name for job in plan.jobs if model in (job.method.name, _model(job))}
    its_rows = (row for row in folder.rows if row.method in users and setup in (None, row.setup))
    if all(row.status == "ok" for row in its_rows):
        folder.discard(folder.checkpoints(model, setup))


def _settle(owed: list[Row], outcomes: Iterator[Outcome], folder: RunFolder) -> None:
    """Save each owed row, with its outcome or with what went wrong. Nothing else is computed."""
    waiting = {(row.protocol, row.reference): row for row in owed}
    while waiting:
        try:
            outcome = next(outcomes)
        except Exception as error:
            folder.add(replace(row, error=cause(error)) for row in waiting.values())
            return
        if row := waiting.pop((outcome.protocol, outcome.reference), None):
            folder.add([scored(row, outcome)])


def _model(job: Job) -> str:
    return job.method.model or job.method.name


def _report(progress: Progress, prefix: str, label: str, done: int, total: int) -> None:
    progress(f"{prefix}: {label}", done, total)
