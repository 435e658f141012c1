"""The work of a run: methods with their budgets, on the setups of one dataset."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import torch

from procam.baselines.entry import CompensationMethod, Method, SeparationMethod
from procam.baselines.shared import Shared, Stage
from procam.baselines.training import Training
from procam.benchmark.planning.budget import budget_label
from procam.benchmark.planning.sources import Part
from procam.benchmark.planning.twins import Twin
from procam.benchmark.protocols.sealing import with_seals
from procam.benchmark.protocols.separation import TRUTH, Reference
from procam.metrics import Convention
from procam.progress import Progress


@dataclass(frozen=True)
class Job:
    """A method with its budget."""

    method: Method
    steps: int | None = None
    pairs: int | None = None
    stages: tuple[Stage, ...] = ()
    run_budget: str = ""
    """How the steps and pairs differ from the suite's, or else from the paper's."""

    @property
    def is_truth(self) -> bool:
        return self.method == TRUTH

    @property
    def is_fitted(self) -> bool:
        return not self.is_truth and self.method.predictions is None

    @property
    def model(self) -> str:
        """Compensators that have the same one share their checkpoints."""
        is_shared = isinstance(self.method, CompensationMethod) and self.method.model
        return self.method.model if is_shared else self.method.name

    @property
    def budget(self) -> str:
        return budget_label(self.method, self.steps, self.pairs, self.stages)

    @property
    def weights(self) -> str:
        return "; ".join(stage.source for stage in self.stages)

    @property
    def settings(self) -> str:
        """Those that are not the defaults."""
        if not isinstance(self.method, SeparationMethod) or self.method.settings is None:
            return self.method.options
        changed = self.method.settings.model_dump(mode="json", exclude_defaults=True)
        return ", ".join(f"{key} = {value}" for key, value in changed.items())


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What to run on one dataset, with one seed."""

    part: Part
    setups: Sequence[str]
    """Those to score."""
    jobs: Sequence[Job]
    left_out: Mapping[str, str]
    """The methods that were not named and that the data cannot serve, each with what it lacks."""
    device: torch.device
    convention: Convention
    seed: int
    references: tuple[Reference, ...]
    """Separators learn from the first."""
    shared: Shared
    twins: Mapping[str, Twin] = field(default_factory=dict)

    @property
    def has_rigs(self) -> bool:
        return bool(self.twins) or not self.part.is_real

    def with_seed(self, seed: int) -> Self:
        return replace(self, seed=seed, shared=replace(self.shared, seed=seed))

    def on_setup(self, job: Job, setup: str) -> Job:
        """Real setups may hold different numbers of pairs."""
        if job.pairs and setup in self.part.frames and not getattr(job.method, "pairs", None):
            return replace(job, pairs=min(job.pairs, self.part.frames[setup].pairs))
        return job

    def setups_used(self, cells: Iterable[tuple[str, Job]]) -> list[str]:
        """Those that these jobs are scored on, after any that they may learn from."""
        splits, cells = self.part.outline.splits, list(cells)
        learns = any(isinstance(job.method, SeparationMethod) for _, job in cells)
        scored = dict.fromkeys(setup for setup, _ in cells)
        return [*(splits.train + splits.validation) * learns, *scored]

    def training(self, job: Job, seed: int, progress: Progress, checkpoints: Path) -> Training:
        training = Training(job.steps, seed, self.device, progress, self.shared, checkpoints)
        return with_seals(training)
