"""Compensators on one setup: fitted, measured, scored and pictured."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from procam.baselines.compensation.oracle import Oracle
from procam.baselines.compensation.protocol import Compensator
from procam.baselines.entry import CompensationMethod
from procam.benchmark.compensation import CompensationTask
from procam.benchmark.costs import Usage, count_flops, count_parameters
from procam.benchmark.memory import PeakMemory
from procam.benchmark.picture import Picture
from procam.benchmark.plan import Job, Plan
from procam.benchmark.rows import Outcome
from procam.datasets.reader import Recording
from procam.errors import ProcamError
from procam.progress import Progress
from procam.simulator.rig import Rig


@dataclass
class CompensationTrial:
    """What the methods share is loaded by the first that needs it."""

    recording: Recording
    rig: Callable[[], Rig]
    plan: Plan
    seed: int
    picture: Picture | None

    def outcomes(self, job: Job, checkpoints: Path, progress: Progress) -> Iterator[Outcome]:
        task, plan = self._task, self.plan
        task.require_test_frames()
        # Loaded now, the rig is charged to no method. If it cannot be, what needs it says why.
        with suppress(ProcamError):
            self.rig()
        # In the default content, the second test image is the first photo.
        example = torch.arange(task.test_count)[:2][-1:]
        desired = task.desired(example)
        with PeakMemory(plan.device) as memory:
            fitted, costs = self._fit(job, checkpoints, progress)
            inputs = task.compensate(fitted, desired.clone())
        costs.setdefault("peak_memory_mb", memory.rise_mb)
        costs["flops"] = count_flops(fitted.compensate, desired.clone())

        if not isinstance(fitted, Oracle):
            usage = Usage()
            scores = task.surrogate(fitted, plan.convention, progress, usage)
            yield Outcome("surrogate", scores, costs | usage.per_frame())

        if self.picture:
            seen = task.show(inputs, self.rig(), self.seed, int(example))
            self.picture.add_compensation(
                self.recording.name, job.method.name, seen, task.surface, desired
            )
        usage = Usage()
        scores = task.closed_loop(fitted, self.rig(), plan.convention, self.seed, progress, usage)
        yield Outcome("closed-loop", scores, costs | usage.per_frame())

    @cached_property
    def _task(self) -> CompensationTask:
        return CompensationTask(self.recording, self.plan.device, self.rig)

    def _fit(
        self, job: Job, checkpoints: Path, progress: Progress
    ) -> tuple[Compensator, dict[str, Any]]:
        assert isinstance(job.method, CompensationMethod)
        usage, fitted = Usage(), job.method.build()
        training = self.plan.training(job, self.seed, progress, checkpoints)
        data = self._task.data(training, usage, job.pairs)
        with usage.timing(0, self.plan.device):
            if isinstance(fitted, Oracle):
                self._task.reveal(fitted)
            fitted.fit(data)
        if isinstance(fitted, Oracle):
            return fitted, {}
        pairs = len(data.train) + len(data.validation) if job.method.paper_pairs else 0
        # A method knows how long its model took to train, in whichever row or earlier run.
        fit_s = getattr(fitted, "fit_s", usage.elapsed_s)
        costs: dict[str, Any] = {
            "fit_s": round(fit_s, 3),
            "captures": self._task.mask_captures + usage.captures + pairs,
            "parameters": count_parameters(fitted),
        }
        if fit_s > usage.elapsed_s:
            costs["peak_memory_mb"] = None  # The peak may have been there.
        return fitted, costs
