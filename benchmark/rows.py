"""The rows that a job owes, labelled before it runs, and how they are filled in."""

import math
import platform
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any

from procam.baselines.compensation.oracle import Oracle
from procam.baselines.entry import SeparationMethod
from procam.benchmark import compensation, separation
from procam.benchmark.identity import data_hash, data_id
from procam.benchmark.plan import Job, Plan, device_label
from procam.benchmark.results import ReferenceCell, Row
from procam.datasets.reader import Dataset
from procam.errors import ProcamError
from procam.metrics import SSIM_WINDOW_PX, Scores

SEEN_BEFORE = "was pre-trained on a scored setup, with its true geometry and all its pairs"


@dataclass(frozen=True)
class Outcome:
    protocol: str
    scores: Scores
    columns: dict[str, Any]
    """Those that say what the scores cost."""
    reference: ReferenceCell = ""


def unscored_rows(dataset: Dataset, setup: str, job: Job, plan: Plan) -> list[Row]:
    method = job.method
    cases: list[tuple[str, ReferenceCell]]
    if method is separation.TRUTH:
        cases = [(layer, "nayar") for layer in separation.PROTOCOLS]
    elif isinstance(method, SeparationMethod):
        cases = [(layer, name) for name in plan.references for layer in separation.PROTOCOLS]
    elif method.build is Oracle:
        cases = [("closed-loop", "")]
    else:
        cases = [(protocol, "") for protocol in compensation.PROTOCOLS]
    return [
        Row(
            task=method.task,
            setup=setup,
            method=method.name,
            protocol=protocol,
            convention=plan.convention,
            budget=job.budget,
            steps=job.steps,
            weights=job.weights,
            sees_truth=method.build is Oracle or method is separation.TRUTH,
            seed=plan.seed,
            suite=plan.part.outline.label,
            # Only the surrogate scores stored captures; the others project through the operator.
            renderer=plan.part.options.renderer if protocol == "surrogate" else "transport",
            data_hash=data_hash(dataset.manifest, setup),
            versions=_versions(),
            device=device_label(plan.device),
            group=plan.part.outline.group_of(setup),
            reference=reference,
            pairs=job.pairs,
            settings=job.settings,
            notes=SEEN_BEFORE * _is_pretrained_on(dataset, setup, job, plan),
            label=method.label,
            data_id=data_id(dataset.manifest, plan.part.outline.splits),
        )
        for protocol, reference in cases
    ]


def _is_pretrained_on(dataset: Dataset, setup: str, job: Job, plan: Plan) -> bool:
    """A recipe stands for the setup and its assets, whatever its name and frames."""
    files = (file for name, file in plan.shared.weights.items() if name in job.method.pretrained)
    recipe = dataset.manifest.setups[setup].recipe
    return bool(recipe) and any(recipe in file.about.get("setup_recipes", ()) for file in files)


def scored(row: Row, outcome: Outcome) -> Row:
    row, scores = replace(row, **outcome.columns), outcome.scores
    if any(map(math.isnan, (scores.psnr, scores.rmse, scores.delta_e))):
        return replace(row, error="a score is NaN; look for NaN in the dataset")
    if math.isnan(scores.ssim):
        window = f"{SSIM_WINDOW_PX}×{SSIM_WINDOW_PX}"
        return replace(row, error=f"the scored area is under SSIM's {window}; use more pixels")
    return replace(row, status="ok", **asdict(scores))


def cause(error: Exception) -> str:
    text = str(error) if isinstance(error, ProcamError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())


def _versions() -> str:
    packages = (f"{name} {version(name)}" for name in ("procam", "torch", "numpy"))
    return "; ".join([*packages, f"python {platform.python_version()}"])
