"""Compensators on one setup: fitted, measured, scored and pictured."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from procam.baselines.compensation.oracle import Oracle
from procam.baselines.compensation.protocol import Compensator
from procam.baselines.entry import CompensationMethod
from procam.baselines.own.predictions import Predictions
from procam.benchmark.planning.plan import Job, Plan
from procam.benchmark.protocols.compensation import CompensationTask
from procam.benchmark.protocols.costs import Usage, count_flops, count_parameters
from procam.benchmark.protocols.sealing import revoke
from procam.benchmark.running.memory import PeakMemory
from procam.benchmark.running.picture import Picture
from procam.benchmark.running.rows import Outcome, cause
from procam.datasets.reader import Recording
from procam.errors import ProcamError
from procam.metrics import Scores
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

    def outcomes(
        self, job: Job, protocols: Collection[str], checkpoints: Path, progress: Progress
    ) -> Iterator[Outcome]:
        """The surrogate comes first, because the closed loop shows the method its answers."""
        self._task.require_test_frames()
        if job.method.predictions:
            yield from self._replayed(job, job.method.predictions, protocols, progress)
            return
        fitted, costs = self._measured(job, checkpoints, progress)
        for protocol in protocols:
            usage = Usage()
            scores = self._score(fitted, protocol, progress, usage)
            self._show(fitted, job, protocol)
            yield Outcome(protocol, scores, costs | usage.per_frame())

    @cached_property
    def _task(self) -> CompensationTask:
        return CompensationTask(self.recording, self.plan.device, self.rig)

    @property
    def _example(self) -> torch.Tensor:
        # In the default content, the second test image is the first photo.
        return torch.arange(self._task.test_count)[:2][-1:]

    def _replayed(
        self, job: Job, predictions: Predictions, protocols: Collection[str], progress: Progress
    ) -> Iterator[Outcome]:
        task = self._task
        for protocol in protocols:
            stored = self.recording.name, protocol, task.test_count, task.input_size
            usage = Usage()
            try:
                scores = self._score(predictions.compensator(*stored), protocol, progress, usage)
            except ProcamError as error:
                # The other protocol's files may be whole.
                yield Outcome(protocol, None, {"error": cause(error)})
                continue
            self._show(predictions.compensator(*stored, int(self._example)), job, protocol)
            yield Outcome(protocol, scores, usage.per_frame() | {"frame_s": None})

    def _score(
        self, method: Compensator, protocol: str, progress: Progress, usage: Usage
    ) -> Scores:
        task, convention = self._task, self.plan.convention
        if protocol == "surrogate":
            return task.surrogate(method, convention, progress, usage)
        return task.closed_loop(method, self.rig(), convention, self.seed, progress, usage)

    def _show(self, method: Compensator, job: Job, protocol: str) -> None:
        task, example, names = self._task, self._example, (self.recording.name, job.method.name)
        if self.picture and protocol == "closed-loop":
            desired = task.desired(example)
            inputs = task.compensate(method, desired.clone())
            seen = task.show(inputs, self.rig(), self.seed, int(example))
            self.picture.add_compensation(
                *names, seen, task.surface, desired, inputs, task.rectangle
            )
        elif self.picture and not self.plan.has_rigs:
            found = task.compensate(method, task.test_captures(example))
            true_input = self.recording.inputs("test")[example]
            self.picture.add_surrogate(*names, found, task.surface, true_input)

    def _measured(
        self, job: Job, checkpoints: Path, progress: Progress
    ) -> tuple[Compensator, dict[str, Any]]:
        task = self._task
        # Loaded now, the rig is charged to no method. If it cannot be, what needs it says why.
        with suppress(ProcamError):
            self.rig()
        # Not a test image, which is the answer to its own capture.
        probe = task.surface * task.mask
        with PeakMemory(self.plan.device) as memory:
            fitted, costs = self._fit(job, checkpoints, progress)
            task.compensate(fitted, probe.clone())
        costs.setdefault("peak_memory_mb", memory.rise_mb)
        costs["flops"] = count_flops(fitted.compensate, probe)
        return fitted, costs

    def _fit(
        self, job: Job, checkpoints: Path, progress: Progress
    ) -> tuple[Compensator, dict[str, Any]]:
        assert isinstance(job.method, CompensationMethod)
        usage, fitted = Usage(), job.method.build()
        training = self.plan.training(job, self.seed, progress, checkpoints)
        data = self._task.data(training, usage, job.pairs)
        try:
            with usage.timing(0, self.plan.device):
                if job.method.build is Oracle:
                    assert isinstance(fitted, Oracle)
                    self._task.reveal(fitted)
                fitted.fit(data)
        finally:
            # Or a method could correct each test image by uncounted feedback.
            revoke(data.capture)
        if job.method.build is Oracle:
            return fitted, {}
        learns_from_pairs = job.method.paper_pairs or usage.has_read_pairs
        pairs = len(data.train) + len(data.validation) if learns_from_pairs else 0
        # A method knows how long its model took to train, in whichever row or earlier run.
        fit_s = getattr(fitted, "fit_s", usage.elapsed_s)
        costs: dict[str, Any] = {
            "fit_s": round(fit_s, 3),
            "captures": self._task.mask_captures + usage.captures + pairs,
            "parameters": count_parameters(fitted),
        }
        if fit_s > usage.elapsed_s:
            costs["peak_memory_mb"] = None  # The peak may have been there.
        if usage.captures and (twin := self.plan.twins.get(self.recording.name)):
            costs |= twin.columns
        return fitted, costs
