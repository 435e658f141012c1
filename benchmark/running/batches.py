"""A plan's rows, cut into the pieces that workers and shards take."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from procam.baselines.entry import SeparationMethod
from procam.baselines.registry import METHODS
from procam.benchmark.planning.identity import data_id
from procam.benchmark.planning.plan import Job, Plan
from procam.benchmark.results.row import Key, Row
from procam.benchmark.running.folder import RunFolder
from procam.benchmark.running.rows import unscored_rows
from procam.benchmark.suites.outline import Outline, Splits
from procam.datasets.reader import Dataset
from procam.workers import Shard

Piece = list[tuple[str, Job]]
"""Setups and jobs that share a fit, and so must stay in one process."""


@dataclass(frozen=True)
class Cell:
    """One method on one setup."""

    setup: str
    job: Job
    owed: Sequence[Row]


@dataclass(frozen=True)
class Batch:
    """A piece with all that a worker needs for it, and nothing of the dataset's other setups."""

    plan: Plan
    dataset: Dataset
    folder: RunFolder
    cells: Sequence[Cell]
    checkpoints: Path


def share_of(plans: Sequence[Plan], shard: Shard) -> list[list[Piece]]:
    """For each plan, this shard's pieces, setup by setup."""
    pieces = [[*_pieces(plan)] for plan in plans]
    # Dealt model by model, so that no shard gets all of the slowest.
    places = sorted(
        (piece[0][1].model, index, position)
        for index, of_plan in enumerate(pieces)
        for position, piece in enumerate(of_plan)
    )
    mine = {place[1:] for place in shard.of(places)}
    return [
        [piece for position, piece in enumerate(of_plan) if (index, position) in mine]
        for index, of_plan in enumerate(pieces)
    ]


def make_batches(
    plan: Plan, dataset: Dataset, folder: RunFolder, pieces: Sequence[Piece], done: Collection[Key]
) -> Iterator[Batch]:
    """One for each piece, with the cells that still owe a row. There may be none."""
    splits, groups = plan.part.outline.splits, plan.part.outline.setup_groups()
    identity = data_id(dataset.manifest, splits)
    part = replace(plan.part, setups={}, stored=None, frames={})
    to_learn_from = Splits(train=splits.train, validation=splits.validation)
    for piece in pieces:
        cells = []
        for setup, job in piece:
            job = plan.on_setup(job, setup)
            rows = unscored_rows(dataset, identity, setup, groups.get(setup, ""), job, plan)
            if owed := [row for row in rows if row.key not in done]:
                cells.append(Cell(setup, job, owed))
        (setup, job), names = piece[0], [name for name, _ in piece]
        twins = {name: plan.twins[name] for name in names if name in plan.twins}
        separates = job.method.task == "separation"
        scenes = to_learn_from if _is_fitted_once(job) else Splits()
        its_part = replace(part, outline=Outline(splits=scenes))
        yield Batch(
            replace(plan, part=its_part, setups=names, jobs=(), twins=twins),
            _narrowed(dataset, [*names, *scenes.train, *scenes.validation]),
            folder,
            cells,
            folder.checkpoints(job.model, None if separates else setup),
        )


def _pieces(plan: Plan) -> Iterator[Piece]:
    pieces: dict[tuple[str, str], Piece] = defaultdict(list)
    for setup in plan.setups:
        for job in plan.jobs:
            pieces[job.model, "" if _is_fitted_once(job) else setup].append((setup, job))
    yield from pieces.values()


def _is_fitted_once(job: Job) -> bool:
    """Of a user's separator we cannot know that it learns nothing."""
    method = job.method
    if not isinstance(method, SeparationMethod) or not job.is_fitted:
        return False
    return method.needs_scenes or bool(method.fingerprint) or method.name not in METHODS


def _narrowed(dataset: Dataset, names: Sequence[str]) -> Dataset:
    states = dataset.manifest.setups
    manifest = dataset.manifest.model_copy(update={"setups": {n: states[n] for n in names}})
    return Dataset(dataset.folder.absolute(), manifest)
