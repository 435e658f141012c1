"""From the user's request to the work that it means, with every refusal before any of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from procam.baselines.entry import CompensationMethod, Method, SeparationMethod
from procam.baselines.registry import METHODS, as_run, find_method, read_weights
from procam.baselines.shared import Shared, Stage, cache_folder
from procam.baselines.training import Training
from procam.benchmark.budget import budget_label, default_steps, steps_for
from procam.benchmark.calibration import is_coaxial
from procam.benchmark.outline import Outline
from procam.benchmark.separation import REFERENCES, TRUTH, Reference
from procam.benchmark.sources import Part
from procam.compute import has_bfloat16, torch_device
from procam.datasets.job import input_shapes
from procam.descriptions import validate
from procam.errors import ProcamError
from procam.metrics import Convention
from procam.progress import Progress

ALL = "all"


@dataclass(frozen=True)
class Request:
    """The user's choices. What is left out comes from the suite, or else has a default."""

    methods: Sequence[str | Method] = ()
    steps: int | None = None
    convention: Convention = "standard"
    seed: int = 0
    device: str | None = None
    weights: Mapping[str, Path] = field(default_factory=dict)
    """Checkpoints, by network: ``panet``, ``rlfn`` or ``compennest``."""
    setups: Sequence[str] = ()
    """The ones to score; by default all."""
    pairs: int | None = None
    """How many of the stored pairs to train on; by default all."""
    references: Sequence[Reference] = ()
    """What separators are scored against; by default the truth."""


@dataclass(frozen=True)
class Job:
    """A method with its budget."""

    method: Method
    steps: int | None = None
    pairs: int | None = None
    stages: tuple[Stage, ...] = ()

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
            return ""
        changed = self.method.settings.model_dump(mode="json", exclude_defaults=True)
        return ", ".join(f"{key} = {value}" for key, value in changed.items())


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What to run on one dataset."""

    part: Part
    setups: Sequence[str]
    """Those to score."""
    jobs: Sequence[Job]
    left_out: Mapping[str, str]
    """The methods that ``all`` does not cover here, each with what it lacks."""
    device: torch.device
    convention: Convention
    seed: int
    references: tuple[Reference, ...]
    """Separators learn from the first."""
    shared: Shared

    @property
    def separates(self) -> bool:
        return any(isinstance(job.method, SeparationMethod) for job in self.jobs)

    @property
    def setups_used(self) -> list[str]:
        splits = self.part.outline.splits
        return [*(splits.train + splits.validation if self.separates else ()), *self.setups]

    def training(self, job: Job, seed: int, progress: Progress, checkpoints: Path) -> Training:
        return Training(job.steps, seed, self.device, progress, self.shared, checkpoints)


def make_plans(parts: Sequence[Part], request: Request) -> list[Plan]:
    """One for each part, whether or not the request leaves it any work."""
    device = torch_device(request.device)
    _check_numbers(request)
    _check_setups(parts, request.setups)
    chosen = [_choose_methods(part, parts, request.methods) for part in parts]
    weights = read_weights(request.weights, (one for methods, _ in chosen for one in methods))
    shared = Shared(request.seed, weights, cache_folder())
    references = tuple(name for name in REFERENCES if name in (request.references or ["truth"]))
    plans = []
    for part, (methods, left_out) in zip(parts, chosen, strict=True):
        scored = part.outline.splits.scored(part.setups)
        setups = [name for name in scored if name in (request.setups or scored)]
        shapes = input_shapes(part.setups, part.options)
        limit = None if part.outline.label else default_steps(shapes, device)
        jobs = []
        for method in (as_run(method, weights) for method in methods if setups):
            steps = steps_for(method, request.steps or part.outline.steps_of(method.name), limit)
            pairs = _pairs(method, request.pairs, part.options.counts["train"])
            jobs.append(Job(method, steps, pairs, method.stages(steps, weights)))
        if "nayar" in references and any(job.method.task == "separation" for job in jobs):
            jobs.append(Job(TRUTH))
        plans.append(
            Plan(
                part=part,
                setups=setups if jobs else (),
                jobs=jobs,
                left_out=left_out,
                device=device,
                convention=request.convention,
                seed=request.seed,
                references=references,
                shared=shared,
            )
        )
    if not any(plan.jobs for plan in plans):
        raise ProcamError("none of these methods is for these setups; change --method or --setup")
    return plans


def _check_numbers(request: Request) -> None:
    for name, number in ("steps", request.steps), ("pairs", request.pairs):
        if number is not None and number < 1:
            raise ProcamError(f"{name}: is {number}; give at least 1")
    if unknown := set(request.references) - set(REFERENCES):
        raise ProcamError(f"no reference named {min(unknown)!r}; use {' or '.join(REFERENCES)}")


def _check_setups(parts: Sequence[Part], names: Sequence[str]) -> None:
    scored = [name for part in parts for name in part.outline.splits.scored(part.setups)]
    for name in names:
        if name not in scored:
            is_known = any(name in part.setups for part in parts)
            fault = "is for learning, and is never scored" if is_known else "no such setup"
            some = ", ".join(scored[:30]) + ", …" * (len(scored) > 30)
            raise ProcamError(f"--setup {name}: {fault}; choose from {some}")


def _choose_methods(
    part: Part, parts: Sequence[Part], asked: Sequence[str | Method]
) -> tuple[list[Method], dict[str, str]]:
    for name in part.outline.methods_named():
        try:
            find_method(name.partition("/")[0])
        except ProcamError as error:
            raise ProcamError(f"suite {part.outline.label}: steps or settings: {error}") from None
    elsewhere = {other.options.task for other in parts if other is not part}
    chosen: dict[str, Method] = {}
    left_out = {}
    for one in asked or part.outline.methods:
        if isinstance(one, str):
            found = METHODS.values() if one == ALL else [find_method(one)]
            methods = [_configured(method, part.outline) for method in found]
        else:
            methods = [one]
        for method in (method for method in methods if method.task not in elsewhere):
            if one == ALL and (lack := _lack(method, part)):
                left_out[method.name] = lack
            elif chosen.setdefault(method.name, method) != method:
                raise ProcamError(f"two methods are named {method.name}; rename one")
    return [*chosen.values()], {name: lack for name, lack in left_out.items() if name not in chosen}


def _lack(method: Method, part: Part) -> str | None:
    if isinstance(method, CompensationMethod):
        return "compensation frames" if part.options.task == "separation" else None
    if method.needs_scenes and not part.outline.splits.train:
        return "training scenes"
    if method.needs_coaxial_rig and not all(map(is_coaxial, part.setups.values())):
        return "coaxial rigs"
    return None


def _configured(method: Method, outline: Outline) -> Method:
    if not (changes := outline.settings_of(method.name)):
        return method
    source = f"suite {outline.label}: settings of {method.name}"
    if not isinstance(method, SeparationMethod) or method.settings is None:
        raise ProcamError(f"{source}: it takes none; remove it from [[settings]]")
    settings = validate(type(method.settings), dict(method.settings) | changes, Path(source))
    return replace(method, settings=settings)


def _pairs(method: Method, asked: int | None, stored: int) -> int | None:
    if not isinstance(method, CompensationMethod) or method.paper_pairs is None:
        return None
    if asked is not None and asked > stored:
        raise ProcamError(f"--pairs {asked}: there are only {stored} training pairs; ask for fewer")
    return method.pairs or asked or stored


def describe(plan: Plan) -> Iterator[str]:
    """What the work will be, in lines for the user."""
    outline, count = plan.part.outline, len(plan.setups)
    work = "scoring" if plan.part.stored else f"simulating suite {outline.label}, then scoring"
    names = ", ".join(job.method.name for job in plan.jobs)
    yield f"{work} {names} on {count} setup{'s' * (count != 1)}, using {device_label(plan.device)}"
    for lack in dict.fromkeys(plan.left_out.values()):
        names = ", ".join(name for name, its in plan.left_out.items() if its == lack)
        yield f"left out for want of {lack}: {names}"
    for job in (job for job in plan.jobs if job.steps is not None):
        each = " per setup" * isinstance(job.method, CompensationMethod)
        yield (
            f"{job.method.name} trains for {job.steps} steps{each}; "
            f"its paper trains for {job.method.paper_steps}"
        )
    yield from dict.fromkeys(stage.source for job in plan.jobs for stage in job.stages)


def device_label(device: torch.device) -> str:
    threads = torch.get_num_threads()
    hardware = f"{threads} thread{'s' * (threads != 1)}"
    if device.type == "cuda":
        hardware = torch.cuda.get_device_name(device)
    return f"{device.type} ({hardware}{', bfloat16' * has_bfloat16(device)})"
