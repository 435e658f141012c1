"""From the user's request to the work that it means, with every refusal before any of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import torch

from procam.baselines.entry import CompensationMethod, Method, SeparationMethod
from procam.baselines.registry import as_run, read_weights
from procam.baselines.shared import Shared, Stage, cache_folder
from procam.baselines.training import Training
from procam.benchmark.planning.budget import budget_label, default_steps, limit_of_own, steps_for
from procam.benchmark.planning.choosing import A_RIG, choose_methods, resolved
from procam.benchmark.planning.request import Request
from procam.benchmark.planning.sources import Part
from procam.benchmark.planning.twins import Twin, find_twins
from procam.benchmark.protocols.sealing import with_seals
from procam.benchmark.protocols.separation import REFERENCES, TRUTH, Reference
from procam.compute import has_bfloat16, torch_device
from procam.errors import ProcamError
from procam.metrics import Convention
from procam.progress import Progress

__all__ = ["Job", "Plan", "Request", "describe", "device_label", "make_plans"]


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


def make_plans(parts: Sequence[Part], request: Request) -> list[Plan]:
    """One for each part, whether or not the request leaves it any work, with the first seed."""
    device = torch_device(request.device)
    request.check()
    _check_setups(parts, request.setups)
    if request.twins is not None and not parts[0].is_real:
        raise ProcamError("--twins: is for imported data; simulated setups have their own rigs")
    asked, has_twins = resolved(request.methods), request.twins is not None
    chosen = [choose_methods(part, parts, asked, has_twins or not part.is_real) for part in parts]
    weights = read_weights(request.weights, (one for methods, _ in chosen for one in methods))
    shared = Shared(request.all_seeds[0], weights, cache_folder())
    references = tuple(name for name in REFERENCES if name in (request.references or ["truth"]))
    plans, wanted = [], set(request.setups)
    for part, (methods, left_out) in zip(parts, chosen, strict=True):
        scored = part.outline.splits.scored(part.names)
        setups = [name for name in scored if name in wanted or not wanted]
        limit = None if part.outline.label else default_steps(part.input_shapes(), device)
        jobs = [
            _job(as_run(method, weights), part, setups, request, limit, shared)
            for method in methods
            if setups
        ]
        if part.options.operators_only and any(job.method.task == "compensation" for job in jobs):
            raise ProcamError(
                f"{part.stored.folder if part.stored else part.outline.label}: has only operators, "
                "and compensators are scored on stored captures; "
                "generate it without --operators-only, or name a separator with --method"
            )
        if "nayar" in references and any(job.method.task == "separation" for job in jobs):
            jobs.append(Job(TRUTH))
        twins = {}
        if request.twins is not None and part.stored:
            twins = find_twins(Path(request.twins), [part.stored[name] for name in setups])
        plans.append(
            Plan(
                part=part,
                setups=setups if jobs else (),
                jobs=jobs,
                left_out=left_out,
                device=device,
                convention=request.convention,
                seed=shared.seed,
                references=references,
                shared=shared,
                twins=twins,
            )
        )
    if not any(plan.jobs for plan in plans):
        raise ProcamError("none of these methods is for these setups; change --method or --setup")
    return plans


def _check_setups(parts: Sequence[Part], names: Sequence[str]) -> None:
    scored = [name for part in parts for name in part.outline.splits.scored(part.names)]
    for name in names:
        if name not in scored:
            is_known = any(name in part.names for part in parts)
            fault = "is for learning, and is never scored" if is_known else "no such setup"
            some = ", ".join(scored[:30]) + ", …" * (len(scored) > 30)
            raise ProcamError(f"--setup {name}: {fault}; choose from {some}")


def _job(
    method: Method,
    part: Part,
    setups: Sequence[str],
    request: Request,
    limit: int | None,
    shared: Shared,
) -> Job:
    suites = part.outline.steps_of(method.name)
    steps = steps_for(method, request.steps or suites or limit_of_own(method, limit), limit)
    pairs = _pairs(method, request.pairs, part, setups)
    amounts = (
        (steps, steps_for(method, suites, None), "steps"),
        (pairs, _pairs(method, None, part, setups), "pairs"),
    )
    changes = ", ".join(f"{used} {unit}" for used, usual, unit in amounts if used != usual)
    return Job(method, steps, pairs, method.stages(steps, shared.weights), changes)


def _pairs(method: Method, asked: int | None, part: Part, setups: Sequence[str]) -> int | None:
    if not isinstance(method, CompensationMethod) or method.predictions:
        return None
    if method.paper_pairs is None and not method.is_own:
        return None
    if asked is not None and asked > (fewest := min(map(part.stored_pairs, setups))):
        raise ProcamError(f"--pairs {asked}: there are only {fewest} training pairs; ask for fewer")
    return method.pairs or asked or max(map(part.stored_pairs, part.names))


def describe(plan: Plan, request: Request) -> Iterator[str]:
    """What the work will be, in lines for the user."""
    outline, count, seeds = plan.part.outline, len(plan.setups), len(request.all_seeds)
    work = "scoring" if plan.part.stored else f"simulating suite {outline.label}, then scoring"
    names = ", ".join(job.method.name for job in plan.jobs)
    setups = f"{count} {'real ' * plan.part.is_real}setup{'s' * (count != 1)}"
    times = f" with {seeds} seeds" * (seeds > 1)
    yield f"{work} {names} on {setups}{times}, using {_place(plan, request)}"
    lacks = dict.fromkeys([A_RIG] * (not plan.has_rigs) + [*plan.left_out.values()])
    for lack in lacks:
        left_out = [name for name, its in plan.left_out.items() if its == lack]
        if lack == A_RIG:
            left_out.append("the closed loop; `procam fit` makes twins for --twins")
        yield f"left out for want of {lack}: {', '.join(left_out)}"
    if plan.twins:
        yield "new images are projected through fitted twins, and their rows say so"
    for job in (job for job in plan.jobs if job.steps is not None):
        each = " per setup" * isinstance(job.method, CompensationMethod)
        steps, paper = f"{job.steps} steps{each}", job.method.paper_steps
        if paper:
            yield f"{job.method.name} trains for {steps}; its paper trains for {paper}"
        else:
            yield f"{job.method.name} is given {steps}"
    yield from dict.fromkeys(stage.source for job in plan.jobs for stage in job.stages)


def _place(plan: Plan, request: Request) -> str:
    if (workers := request.workers) is None:
        return device_label(plan.device)
    share = f", as shard {workers.shard}" * (workers.shard.count > 1)
    if workers.scheduler:
        return f"the cluster at {workers.scheduler}{share}"
    if workers.count and workers.count > 1:
        return f"{workers.count} workers on {plan.device.type}{share}"
    return device_label(plan.device) + share


def device_label(device: torch.device) -> str:
    threads = torch.get_num_threads()
    hardware = f"{threads} thread{'s' * (threads != 1)}"
    if device.type == "cuda":
        hardware = torch.cuda.get_device_name(device)
    return f"{device.type} ({hardware}{', bfloat16' * has_bfloat16(device)})"
