"""Every method on every setup of a dataset. A failure costs its own rows and no others."""

import hashlib
import math
import platform
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from importlib.metadata import version

import torch

from procam.baselines.registry import CompensationMethod, Method, SeparationMethod
from procam.baselines.separation.protocol import SeparationScenes, Separator
from procam.baselines.training import Training
from procam.benchmark import compensation, separation
from procam.benchmark.budget import budget_label
from procam.benchmark.picture import Picture
from procam.benchmark.results import Row
from procam.colour import linear_to_srgb
from procam.datasets.reader import Dataset, Recording
from procam.errors import ProcamError
from procam.metrics import SSIM_WINDOW_PX, Convention, Scores
from procam.progress import Progress, silent
from procam.seeds import derive_seed
from procam.simulator.rig import Rig

_PROTOCOLS = {"compensation": compensation.PROTOCOLS, "separation": separation.PROTOCOLS}


@dataclass(frozen=True)
class Plan:
    """What to run."""

    steps: Mapping[Method, int | None]
    """The methods, each with its training steps."""
    device: torch.device
    convention: Convention = "standard"
    seed: int = 0
    suite: str = ""


def run(
    dataset: Dataset, plan: Plan, picture: Picture, progress: Progress = silent
) -> Iterator[Row]:
    """The rows of the results, each as soon as it is known. Examples go into ``picture``."""

    @cache
    def separator(method: SeparationMethod) -> Separator:
        # Every setup of a dataset is scored, so none is left to learn from.
        fitted = method.build()
        fitted.fit(SeparationScenes(training=Training(plan.steps[method], plan.seed, plan.device)))
        return fitted

    for recording in dataset.values():
        trial = _Trial(recording, plan, separator, picture, progress)
        for method in plan.steps:
            waiting = _unscored_rows(dataset, recording, method, plan)
            try:
                for protocol, scores, fit_s in trial.outcomes(method):
                    yield _scored(replace(waiting.pop(protocol), fit_s=fit_s), scores)
            except Exception as error:
                yield from (replace(row, error=_cause(error)) for row in waiting.values())


_Outcome = tuple[str, Scores, float | None]
"""A protocol, its scores, and the seconds that fitting to this setup took."""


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
        return self.recording.rig(self.plan.device)

    @cached_property
    def _task(self) -> compensation.CompensationTask:
        return compensation.CompensationTask(self.recording, self.plan.device)

    @property
    def _seed(self) -> int:
        return derive_seed(self.plan.seed, "bench", self.recording.name)

    def _compensate(self, method: CompensationMethod, progress: Progress) -> Iterator[_Outcome]:
        task, plan = self._task, self.plan
        fitted, started_s = method.build(), time.perf_counter()
        fitted.fit(task.data(Training(plan.steps[method], self._seed, plan.device, progress)))
        fit_s = round(time.perf_counter() - started_s, 3)
        yield "surrogate", task.surrogate(fitted, plan.convention, progress), fit_s

        # In the default content, the second test image is the first photo.
        example = torch.arange(task.test_count)[:2][-1:]
        seen, desired = task.show(fitted, self._rig, example, self._seed)
        name = self.recording.name
        self.picture.add(name, "compensation", "surface", task.surface)
        self.picture.add(name, "compensation", method.name, seen)
        self.picture.add(name, "compensation", "target", desired, last=True)
        scores = task.closed_loop(fitted, self._rig, plan.convention, self._seed, progress)
        yield "closed-loop", scores, fit_s

    def _separate(self, method: SeparationMethod, progress: Progress) -> Iterator[_Outcome]:
        truth = separation.true_layers(self._rig)
        found = separation.separate_through(self._rig, self.separator(method), self._seed, progress)
        name = self.recording.name
        for layer, estimate, true in zip(separation.PROTOCOLS, found, truth, strict=True):
            self.picture.add(name, layer, f"true {layer}", linear_to_srgb(true))
            self.picture.add(name, layer, method.name, linear_to_srgb(estimate))
        for layer, scores in separation.score_layers(found, truth, self.plan.convention).items():
            yield layer, scores, None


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
            budget=budget_label(method, steps, options["train"]),
            steps=steps,
            seed=plan.seed,
            suite=plan.suite,
            # Only the surrogate scores stored captures; the others project through the operator.
            renderer=options["renderer"] if protocol == "surrogate" else "transport",
            data_hash=hashlib.sha256(both_files.encode()).hexdigest(),
            versions=_versions(),
            device=device_label(plan.device),
        )
        for protocol in _PROTOCOLS[method.task]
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
