"""One benchmark, from the name of a suite or dataset to a folder of results."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from procam.baselines.entry import Method
from procam.baselines.registry import METHODS, find_method, read_weights
from procam.baselines.shared import Shared, cache_folder
from procam.benchmark.budget import default_steps, steps_for
from procam.benchmark.picture import Picture
from procam.benchmark.results import Row, write_results
from procam.benchmark.runner import Plan, device_label, run
from procam.benchmark.suites import find_suite, suite_names
from procam.compute import torch_device
from procam.datasets.generate import generate
from procam.datasets.reader import Dataset
from procam.files import require_empty_folder
from procam.metrics import Convention
from procam.progress import Progress, silent

RESULTS = "results.csv"
PICTURE = "examples.png"
DATASET = "dataset"
ALL = "all"
DEFAULT_METHODS = ("uncompensated", "colour-matrix", "compenhr", "nayar-25", "nayar-2")
"""Together they take minutes per setup on a CPU."""


@dataclass(frozen=True)
class Request:
    """The user's choices. What is left out comes from the suite, or else has a default."""

    methods: Sequence[str] = ()
    steps: int | None = None
    convention: Convention = "standard"
    seed: int = 0
    device: str | None = None
    weights: Mapping[str, Path] = field(default_factory=dict)
    """Official checkpoints, by network: ``rlfn`` or ``compennest``."""


def run_benchmark(
    source: str | PathLike[str],
    out: str | PathLike[str],
    request: Request | None = None,
    progress: Progress = silent,
    announce: Callable[[str], None] = lambda line: None,
) -> list[Row]:
    """Score methods, and write ``results.csv`` and ``examples.png`` into a new or empty folder.

    A suite is first generated into ``out/dataset``. Each row is saved as soon as it is known.
    ``announce`` is told, before the work starts, what it will be.
    """
    folder, request = Path(out), request or Request()
    device = torch_device(request.device)
    is_dataset = Path(source).is_dir() and str(source) not in suite_names()
    suite = None if is_dataset else find_suite(source)
    methods = _find_methods(request.methods or (suite.header.methods if suite else DEFAULT_METHODS))
    shared = Shared(request.seed, read_weights(request.weights, methods), cache_folder())
    # A suite that was stopped while generating may go on; `generate` guards that folder itself.
    if not (suite and folder.is_dir() and [*folder.iterdir()] == [folder / DATASET]):
        require_empty_folder(folder)

    if suite:
        asked, limit = request.steps or suite.header.steps, None
        setup_count, label = len(suite.setups), suite.label
    else:
        dataset = Dataset.open(source)
        asked, limit = request.steps, default_steps(dataset, device)
        setup_count, label = len(dataset), ""
    steps = {method: steps_for(method, asked, limit) for method in methods}
    plan = Plan(steps, device, request.convention, request.seed, label, shared)
    for line in _describe(plan, setup_count):
        announce(line)
    if suite:
        dataset = generate(suite.setups, folder / DATASET, suite.options, progress, device)
    return _record(dataset, plan, folder, progress)


def _find_methods(names: Sequence[str]) -> list[Method]:
    return [find_method(one) for name in names for one in (METHODS if name == ALL else [name])]


def _describe(plan: Plan, setup_count: int) -> Iterator[str]:
    setups = f"{setup_count} setup{'s' * (setup_count != 1)}"
    work = f"simulating suite {plan.suite}, then scoring" if plan.suite else "scoring"
    names = ", ".join(method.name for method in plan.steps)
    yield f"{work} {names} on {setups}, using {device_label(plan.device)}"
    for method, steps in plan.steps.items():
        if steps is not None:
            yield (
                f"{method.name} trains for {steps} steps per setup; "
                f"its paper trains for {method.paper_steps}"
            )
    yield from dict.fromkeys(stage.source for method in plan.steps for stage in plan.stages(method))


def _record(dataset: Dataset, plan: Plan, folder: Path, progress: Progress) -> list[Row]:
    rows: list[Row] = []
    picture = Picture()
    # Before any training, so that a folder that cannot be written costs no time, and so that a
    # second run on the same folder is refused.
    folder.mkdir(parents=True, exist_ok=True)
    (folder / RESULTS).touch(exist_ok=False)
    try:
        for row in run(dataset, plan, picture, progress):
            rows.append(row)
            write_results(rows, folder / RESULTS)
    finally:
        if not rows:
            (folder / RESULTS).unlink()
    if picture:
        picture.save(folder / PICTURE)
    return rows
