"""Fitting each separator once, for all test scenes and all runs on one folder."""

from dataclasses import dataclass
from pathlib import Path

from procam.baselines.entry import SeparationMethod
from procam.baselines.separation.protocol import SeparationScenes, Separator, Storable
from procam.benchmark.planning.plan import Job, Plan
from procam.benchmark.protocols.costs import Usage
from procam.benchmark.protocols.scenes import SceneLibrary
from procam.benchmark.records import Record
from procam.benchmark.running.folder import RunFolder
from procam.benchmark.running.rows import cause
from procam.datasets.reader import Dataset
from procam.errors import ProcamError
from procam.progress import Progress

FIT = "fit.json"


class Fit(Record):
    """The columns that describe a fit. Written last, it also says that the model is whole."""

    fit_s: float | None = None
    trained_on: str = ""
    notes: str = ""


@dataclass
class Separators:
    dataset: Dataset
    plan: Plan
    folder: RunFolder
    progress: Progress

    def __post_init__(self) -> None:
        self._known: dict[str, tuple[Separator, Fit] | str] = {}

    def fitted(self, job: Job) -> tuple[Separator, Fit]:
        """A fit that failed fails again at once, with the same cause."""
        if job.method.name not in self._known:
            try:
                self._known[job.method.name] = self._load_or_fit(job)
            except (Exception, SystemExit) as error:
                self._known[job.method.name] = cause(error)
        if isinstance(known := self._known[job.method.name], str):
            raise ProcamError(known)
        return known

    def _load_or_fit(self, job: Job) -> tuple[Separator, Fit]:
        assert isinstance(job.method, SeparationMethod)
        if job.method.needs_scenes and not self.plan.part.outline.splits.train:
            raise ProcamError(
                "this method learns from other scenes, and there are none; "
                "use a suite with [splits], such as separation-small"
            )
        separator, home = job.method.separator(), self.folder.model(job.method.name)
        checkpoints = self.folder.checkpoints(job.method.name)
        if not isinstance(separator, Storable):
            return separator, self._fit(separator, job, checkpoints)
        if (home / FIT).exists():
            separator.load(home)
            return separator, Fit.read(home / FIT)
        fit = self._fit(separator, job, checkpoints)
        home.mkdir(parents=True, exist_ok=True)
        separator.save(home)
        fit.write(home / FIT)
        return separator, fit

    def _fit(self, separator: Separator, job: Job, checkpoints: Path) -> Fit:
        progress = self.progress  # Not self, which leads back to the seal and would never be freed.

        def report(label: str, done: int, total: int) -> None:
            progress(f"{job.method.name}: {label}", done, total)

        plan, usage, splits = self.plan, Usage(), self.plan.part.outline.splits
        library = SceneLibrary(self.dataset, plan.references[0], plan.device)
        training = plan.training(job, plan.seed, report, checkpoints)
        train, validation = library.scenes(splits.train), library.scenes(splits.validation)
        with usage.timing(0, plan.device):
            separator.fit(SeparationScenes(train, validation, training))
        library.close()
        learned = job.steps is not None or library.used
        return Fit(
            fit_s=round(getattr(separator, "fit_s", usage.elapsed_s), 3) if learned else None,
            trained_on="; ".join(sorted(library.used)),
            notes=getattr(separator, "notes", ""),
        )
