"""What a plan will do and where, in lines for the user."""

from collections.abc import Iterator

from procam.baselines.entry import CompensationMethod
from procam.benchmark.planning.choosing import A_RIG
from procam.benchmark.planning.plan import Plan
from procam.benchmark.planning.request import Request
from procam.hardware import device_label
from procam.text import counted


def describe(plan: Plan, request: Request) -> Iterator[str]:
    outline, count, seeds = plan.part.outline, len(plan.setups), len(request.all_seeds)
    work = "scoring" if plan.part.stored else f"simulating suite {outline.label}, then scoring"
    names = ", ".join(job.method.name for job in plan.jobs)
    setups = counted(count, "real setup" if plan.part.is_real else "setup")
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
        device = request.device or "cuda where a worker has it, else cpu"
        return f"the cluster at {workers.scheduler} ({device}){share}"
    if workers.count and workers.count > 1:
        return f"{workers.count} workers on {plan.device.type}{share}"
    return device_label(plan.device) + share
