"""From the user's request to the work that it means, with every refusal before any of it."""

from collections.abc import Sequence
from pathlib import Path

from procam.baselines.entry import CompensationMethod, Method
from procam.baselines.registry import as_run, read_weights
from procam.baselines.shared import Shared, cache_folder
from procam.benchmark.planning.budget import default_steps, limit_of_own, steps_for
from procam.benchmark.planning.choosing import choose_methods, resolved
from procam.benchmark.planning.plan import Job, Plan
from procam.benchmark.planning.request import Request
from procam.benchmark.planning.sources import Part
from procam.benchmark.planning.twins import find_twins
from procam.benchmark.protocols.separation import REFERENCES, TRUTH
from procam.compute import torch_device
from procam.errors import ProcamError
from procam.text import choices


def make_plans(parts: Sequence[Part], request: Request) -> list[Plan]:
    """One for each part, whether or not the request leaves it any work, with the first seed."""
    # A cluster's GPUs are checked by its workers: the machine that asks need have none.
    on_cluster = bool(request.workers and request.workers.scheduler)
    has_far_gpus = on_cluster and str(request.device).startswith("cuda")
    device = torch_device("cpu" if has_far_gpus else request.device)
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
        limit = (
            None
            if part.outline.label or has_far_gpus
            else default_steps(part.input_shapes(), device)
        )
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
    scored = dict.fromkeys(n for part in parts for n in part.outline.splits.scored(part.names))
    for name in names:
        if name not in scored:
            is_known = any(name in part.names for part in parts)
            fault = "is for learning, and is never scored" if is_known else "no such setup"
            raise ProcamError(f"--setup {name}: {fault}; choose from {choices(scored, 30)}")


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
