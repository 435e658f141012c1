"""Every method on every setup of a dataset. A failure costs its own rows and no others."""

import hashlib
import math
import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any

import torch

from procam.baselines.compensation.oracle import Oracle
from procam.baselines.compensation.protocol import Compensator
from procam.baselines.entry import CompensationMethod, Method, SeparationMethod
from procam.baselines.separation.protocol import SeparationScenes, Separator
from procam.baselines.shared import Shared, Stage
from procam.baselines.training import Training
from procam.benchmark import compensation, separation
from procam.benchmark.budget import budget_label
from procam.benchmark.costs import Usage, count_flops, count_parameters
from procam.benchmark.memory import PeakMemory
from procam.benchmark.picture import Picture
from procam.benchmark.results import Row
from procam.colour import linear_to_srgb
from procam.datasets.reader import Dataset, Recording
from procam.errors import ProcamError
from procam.metrics import SSIM_WINDOW_PX, Convention, Scores
from procam.progress import Progress, silent
from procam.seeds import derive_seed
from procam.simulator.rig import Rig


@dataclass(frozen=True)
class Plan:
    """What to run."""

    steps: Mapping[Method, int | None]
    """The methods, each with its training steps."""
    device: torch.device
    convention: Convention = "standard"
    seed: int = 0
    suite: str = ""
    shared: Shared = field(default_factory=Shared)

    def training(self, method: Method, seed: int, progress: Progress = silent) -> Training:
        return Training(self.steps[method], seed, self.device, progress, self.shared)

    def stages(self, method: Method) -> tuple[Stage, ...]:
        return method.stages(self.steps[method], self.shared.weights)


def run(
    dataset: Dataset, plan: Plan, picture: Picture, progress: Progress = silent
) -> Iterator[Row]:
    """The rows of the results, each as soon as it is known. Examples go into ``picture``."""

    @cache
    def separator(method: SeparationMethod) -> Separator:
        # Every setup of a dataset is scored, so none is left to learn from.
        fitted = method.build()
        fitted.fit(SeparationScenes(training=plan.training(method, plan.seed)))
        return fitted

    for recording in dataset.values():
        trial = _Trial(recording, plan, separator, picture, progress)
        for method in plan.steps:
            waiting = _unscored_rows(dataset, recording, method, plan)
            try:
                for protocol, scores, costs in trial.outcomes(method):
                    yield _scored(replace(waiting.pop(protocol), **costs), scores)
            except Exception as error:
                yield from (replace(row, error=_cause(error)) for row in waiting.values())


_Outcome = tuple[str, Scores, dict[str, Any]]
"""A protocol, its scores, and the columns that say what they cost."""


@dataclass
class _Trial:
    """One setup. What its methods share is loaded by the first that needs it."""

    recording: Recording
    plan: Plan
    separator: Callable[[SeparationMethod], Separator]
    picture: Picture
    progress: Progress

    def outcomes(self, method: Method) -> Iterator[_Outcome]:
        def report(label: str, done: int, total: int) -> None:
            self.progress(f"{self.recording.name}: {method.name}: {label}", done, total)

        if isinstance(method, CompensationMethod):
            return self._compensate(method, report)
        return self._separate(method, report)

    @cached_property
    def _rig(self) -> Rig:
        return compensation.stored_rig(self.recording, self.plan.device)

    @cached_property
    def _task(self) -> compensation.CompensationTask:
        return compensation.CompensationTask(self.recording, self.plan.device, lambda: self._rig)

    @property
    def _seed(self) -> int:
        return derive_seed(self.plan.seed, "bench", self.recording.name)

    def _compensate(self, method: CompensationMethod, progress: Progress) -> Iterator[_Outcome]:
        task, plan, name = self._task, self.plan, self.recording.name
        # Loaded now, the rig is charged to no method. If it cannot be, what needs it says why.
        with suppress(ProcamError):
            _ = self._rig
        # In the default content, the second test image is the first photo.
        example = torch.arange(task.test_count)[:2][-1:]
        desired = task.desired(example)
        with PeakMemory(plan.device) as memory:
            fitted, costs = self._fit(method, progress)
            inputs = task.compensate(fitted, desired.clone())
        costs.setdefault("peak_memory_mb", memory.rise_mb)
        costs["flops"] = count_flops(fitted.compensate, desired.clone())

        if "surrogate" in _protocols(method):
            usage = Usage()
            scores = task.surrogate(fitted, plan.convention, progress, usage)
            yield "surrogate", scores, costs | usage.per_frame()

        seen = task.show(inputs, self._rig, self._seed, int(example))
        self.picture.add(name, "compensation", "surface", task.surface)
        self.picture.add(name, "compensation", method.name, seen)
        self.picture.add(name, "compensation", "target", desired, last=True)
        usage = Usage()
        scores = task.closed_loop(fitted, self._rig, plan.convention, self._seed, progress, usage)
        yield "closed-loop", scores, costs | usage.per_frame()

    def _fit(
        self, method: CompensationMethod, progress: Progress
    ) -> tuple[Compensator, dict[str, Any]]:
        device, usage, fitted = self.plan.device, Usage(), method.build()
        data = self._task.data(self.plan.training(method, self._seed, progress), usage)
        with usage.timing(0, device):
            if isinstance(fitted, Oracle):
                self._task.reveal(fitted)
            fitted.fit(data)
        if isinstance(fitted, Oracle):
            return fitted, {}
        pairs = len(data.train) + len(data.validation) if method.paper_pairs else 0
        # A method that shares a model knows how long that took to train, in whichever row.
        fit_s = getattr(fitted, "fit_s", usage.elapsed_s)
        costs: dict[str, Any] = {
            "fit_s": round(fit_s, 3),
            "captures": self._task.mask_captures + usage.captures + pairs,
            "parameters": count_parameters(fitted),
        }
        if fit_s > usage.elapsed_s:
            costs["peak_memory_mb"] = None  # The peak was in that other row.
        return fitted, costs

    def _separate(self, method: SeparationMethod, progress: Progress) -> Iterator[_Outcome]:
        truth, fitted, usage = separation.true_layers(self._rig), self.separator(method), Usage()
        with PeakMemory(self.plan.device) as memory:
            light = separation.capture_patterns(self._rig, fitted, self._seed, progress)
            found = separation.separate(fitted, light, usage)
        costs = usage.per_frame() | {
            "captures": len(light),
            "parameters": count_parameters(fitted),
            "flops": count_flops(fitted.separate, light),
            "peak_memory_mb": memory.rise_mb,
        }
        name = self.recording.name
        for layer, estimate, true in zip(separation.PROTOCOLS, found, truth, strict=True):
            self.picture.add(name, layer, f"true {layer}", linear_to_srgb(true))
            self.picture.add(name, layer, method.name, linear_to_srgb(estimate))
        for layer, scores in separation.score_layers(found, truth, self.plan.convention).items():
            yield layer, scores, costs


def _protocols(method: Method) -> tuple[str, ...]:
    if isinstance(method, SeparationMethod):
        return separation.PROTOCOLS
    return ("closed-loop",) if method.build is Oracle else compensation.PROTOCOLS


def _unscored_rows(
    dataset: Dataset, recording: Recording, method: Method, plan: Plan
) -> dict[str, Row]:
    options, steps = dataset.manifest.options, plan.steps[method]
    both_files = f"{dataset.manifest.inputs.sha256}{recording.sha256}"
    return {
        protocol: Row(
            task=method.task,
            setup=recording.name,
            method=method.name,
            protocol=protocol,
            convention=plan.convention,
            budget=budget_label(method, steps, options["train"], plan.stages(method)),
            steps=steps,
            weights="; ".join(stage.source for stage in plan.stages(method)),
            sees_truth=method.build is Oracle,
            seed=plan.seed,
            suite=plan.suite,
            # Only the surrogate scores stored captures; the others project through the operator.
            renderer=options["renderer"] if protocol == "surrogate" else "transport",
            data_hash=hashlib.sha256(both_files.encode()).hexdigest(),
            versions=_versions(),
            device=device_label(plan.device),
        )
        for protocol in _protocols(method)
    }


def _scored(row: Row, scores: Scores) -> Row:
    if any(map(math.isnan, (scores.psnr, scores.rmse, scores.delta_e))):
        return replace(row, error="a score is NaN; look for NaN in the dataset")
    if math.isnan(scores.ssim):
        window = f"{SSIM_WINDOW_PX}×{SSIM_WINDOW_PX}"
        return replace(row, error=f"the scored area is under SSIM's {window}; use more pixels")
    return replace(row, status="ok", **asdict(scores))


def _cause(error: Exception) -> str:
    text = str(error) if isinstance(error, ProcamError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())


def _versions() -> str:
    packages = (f"{name} {version(name)}" for name in ("procam", "torch", "numpy"))
    return "; ".join([*packages, f"python {platform.python_version()}"])


def device_label(device: torch.device) -> str:
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    return f"cpu ({torch.get_num_threads()} threads)"
