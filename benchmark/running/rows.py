"""The rows that a job owes, labelled before it runs, and how they are filled in."""

import math
import platform
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any

import torch

from procam.baselines.compensation.oracle import Oracle
from procam.benchmark.planning.identity import data_hash
from procam.benchmark.planning.plan import Job, Plan
from procam.benchmark.results.row import PROTOCOLS, SEEN_BEFORE, ReferenceCell, Row
from procam.datasets.reader import Dataset
from procam.errors import ProcamError
from procam.hardware import device_label
from procam.metrics import Scores
from procam.metrics.similarity import WINDOW_PX
from procam.workers.task import is_out_of_memory

MAX_CAUSE_LENGTH = 2000


@dataclass(frozen=True)
class Outcome:
    protocol: str
    scores: Scores | None
    """None if this protocol alone failed, and ``columns`` has the error."""
    columns: dict[str, Any]
    """Those that say what the scores cost."""
    reference: ReferenceCell = ""


def unscored_rows(
    dataset: Dataset, data_id: str, setup: str, group: str, job: Job, plan: Plan
) -> list[Row]:
    method = job.method
    common = Row(
        task=method.task,
        setup=setup,
        method=method.name,
        protocol="",
        convention=plan.convention,
        budget=job.budget,
        steps=job.steps,
        weights=job.weights,
        sees_truth=method.build is Oracle or job.is_truth,
        seed=plan.seed,
        suite=plan.part.outline.label,
        renderer="" if plan.part.is_real else plan.part.options.renderer,
        data_hash=data_hash(dataset.manifest, setup),
        **environment(plan.device),
        group=group,
        pairs=job.pairs,
        settings=job.settings,
        notes=SEEN_BEFORE * _is_pretrained_on(dataset, setup, job, plan),
        label=method.label,
        origin=dataset.origin,
        data_id=data_id,
        run_budget=job.run_budget,
        method_hash=method.fingerprint,
    )
    return [_of_case(common, *case, job, plan) for case in _cases(job, plan)]


def _cases(job: Job, plan: Plan) -> list[tuple[str, ReferenceCell]]:
    names = PROTOCOLS[job.method.task]
    if job.is_truth:
        return [(layer, "nayar") for layer in names]
    if job.method.task == "separation":
        return [(layer, name) for name in plan.references for layer in names]
    if job.method.build is Oracle:
        return [("closed-loop", "")]
    return [(name, "") for name in names if plan.has_rigs or name == "surrogate"]


def _of_case(row: Row, protocol: str, reference: ReferenceCell, job: Job, plan: Plan) -> Row:
    # Only the surrogate scores stored captures; the others project through the operator.
    if protocol != "surrogate" and plan.has_rigs:
        row = replace(row, renderer="transport")
    method, twin = job.method, plan.twins.get(row.setup)
    needs_rig = protocol == "closed-loop" or getattr(method, "needs_rig", False)
    if twin and needs_rig:
        row = replace(row, **twin.columns)
    # The dataset holds the answers to all but the closed loop.
    verified = method.predictions is None or protocol == "closed-loop"
    return replace(row, protocol=protocol, reference=reference, verified=verified)


def _is_pretrained_on(dataset: Dataset, setup: str, job: Job, plan: Plan) -> bool:
    """A recipe stands for the setup and its assets, whatever its name and frames."""
    files = (file for name, file in plan.shared.weights.items() if name in job.method.pretrained)
    recipe = dataset.manifest.setups[setup].recipe
    return bool(recipe) and any(recipe in file.about.get("setup_recipes", ()) for file in files)


def scored(row: Row, outcome: Outcome) -> Row:
    row, scores = replace(row, **outcome.columns), outcome.scores
    if scores is None:
        return row
    if any(map(math.isnan, (scores.psnr, scores.rmse, scores.delta_e))):
        return replace(row, error="a score is NaN; look for NaN in the dataset")
    if math.isnan(scores.ssim):
        window = f"{WINDOW_PX}×{WINDOW_PX}"
        return replace(row, error=f"the scored area is under SSIM's {window}; use more pixels")
    return replace(row, status="ok", **asdict(scores))


def cause(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"the method called sys.exit({'' if error.code is None else repr(error.code)})"
    text = str(error) if isinstance(error, ProcamError) else f"{type(error).__name__}: {error}"
    if isinstance(error, Exception) and is_out_of_memory(error):
        text = f"out of memory ({text.removesuffix(': ')})"
    # A file's name may hold bytes that are no text, and results.csv could then not be written.
    return " ".join(text.split())[:MAX_CAUSE_LENGTH].encode(errors="replace").decode()


def environment(device: torch.device) -> dict[str, Any]:
    """The columns that say where this process computes."""
    return {"versions": _versions(), "device": device_label(device)}


@cache
def _versions() -> str:
    packages = (f"{name} {version(name)}" for name in ("procam", "torch", "numpy"))
    return "; ".join([*packages, f"python {platform.python_version()}"])
