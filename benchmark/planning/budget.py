"""How long methods train, and how that compares with their papers."""

from collections.abc import Iterable, Sequence

import torch

from procam.baselines.compensation import network
from procam.baselines.entry import CompensationMethod, Method, SeparationMethod
from procam.baselines.shared import Stage

CPU_PIXEL_STEPS = 1000 * 256**2
"""The default work of one training run on a CPU: minutes, not hours."""
MIN_CPU_STEPS = 200


def default_steps(input_shapes: Iterable[tuple[int, int]], device: torch.device) -> int | None:
    """A limit on steps, for a dataset that comes without a suite. On CUDA there is none."""
    if device.type != "cpu":
        return None
    pixels = max(height * width for height, width in input_shapes)
    return max(MIN_CPU_STEPS, round(CPU_PIXEL_STEPS // pixels, -2))


def limit_of_own(method: Method, limit: int | None) -> int | None:
    """Where ``limit`` cuts the built-in networks, it holds for a user's compensator too."""
    is_unbounded = method.is_own and method.task == "compensation" and method.paper_steps is None
    return limit if is_unbounded and limit and limit < network.SCHEDULE.steps else None


def steps_for(method: Method, asked: int | None, limit: int | None) -> int | None:
    """The steps that were asked for, or else the paper's up to ``limit``. None if it takes none."""
    if method.paper_steps is None:
        return asked if method.is_own and not method.predictions else None
    return asked or min(method.paper_steps, limit or method.paper_steps)


def budget_label(
    method: Method, steps: int | None, pairs: int | None, stages: Sequence[Stage] = ()
) -> str:
    """``none``, ``paper``, or for example ``reduced: 500 steps (paper 2000)``."""
    if method.predictions:
        return "unknown"
    paper_pairs = method.paper_pairs if isinstance(method, CompensationMethod) else None
    amounts = [
        (used, paper, unit)
        for used, paper, unit in (
            (steps, method.paper_steps, "steps"),
            (pairs, paper_pairs, "pairs"),
        )
        if used is not None and paper is not None
    ]
    changes = [f"{used} {unit} (paper {paper})" for used, paper, unit in amounts if used != paper]
    shortfalls = [stage.shortfall for stage in stages if stage.shortfall]
    if isinstance(method, SeparationMethod) and method.settings:
        shortfalls += method.settings.shortfalls()
    if method.is_own and not amounts and (steps or pairs):
        given = (f"{used} {unit}" for used, unit in ((steps, "steps"), (pairs, "pairs")) if used)
        return f"given: {', '.join(given)}"
    if not changes and not shortfalls:
        return "paper" if amounts else "none"
    kind = (
        "reduced" if shortfalls or any(used < paper for used, paper, _ in amounts) else "extended"
    )
    return f"{kind}: {', '.join(changes + shortfalls)}"
