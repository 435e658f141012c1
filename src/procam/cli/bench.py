"""`procam bench`: score methods on a suite or a dataset."""

import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from procam.cli.options import (
    BenchSeed,
    BenchSeeds,
    BenchSteps,
    Convention,
    ConventionName,
    Device,
    ResumableOut,
    ScoredSetups,
    Timeout,
    option,
)
from procam.cli.scaling import Scheduler, ShardText, chosen_workers
from procam.cli.terminal import progress_bars, say, show
from procam.errors import ProcamError
from procam.text import printable

if TYPE_CHECKING:
    from procam.benchmark.results import Row
    from procam.benchmark.results.against import Baseline
    from procam.benchmark.session import Request

BenchWorkers = Annotated[
    int | None, option("N", "Local processes, which share out the cores and GPUs.", "1")
]


class ReferenceName(StrEnum):
    truth = "truth"
    nayar = "nayar"


def bench(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SUITE|DATASET",
            help="A folder from `procam generate` or `procam import`, a suite's TOML file, "
            "or a built-in suite: tiny, or compensation- or separation- and then tiny, small "
            "or full.",
        ),
    ],
    out: ResumableOut,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A built-in name, file.py:Class, 'file.py:Class(option=1)', module:Class, an "
            "entry point, or a folder of predictions. Repeat it, or give `all` for all that apply. "
            "By default the suite's; without one, a short list that takes minutes.",
        ),
    ] = None,
    setup: ScoredSetups = None,
    steps: BenchSteps = None,
    pairs: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Train on the first N pairs, and cut the validation pairs in proportion.",
        ),
    ] = None,
    reference: Annotated[
        list[ReferenceName] | None,
        typer.Option(
            help="What separators are scored against: the true layers (the default), "
            "or the 25-image Nayar estimate. Repeat it for both."
        ),
    ] = None,
    convention: Convention = ConventionName.standard,
    seed: BenchSeed = None,
    seeds: BenchSeeds = None,
    timeout: Timeout = None,
    against: Annotated[
        Path | None,
        option("RESULTS", "An earlier results.csv or its folder. Fail if a method has got worse."),
    ] = None,
    tolerance: Annotated[
        float | None,
        option("DB", "The PSNR that --against lets a method lose on a setup.", "0.25"),
    ] = None,
    twins: Annotated[
        Path | None,
        option("DIR", "From `procam fit`. They stand in for the rigs of imported data."),
    ] = None,
    device: Device = None,
    workers: BenchWorkers = None,
    shard: ShardText = None,
    scheduler: Scheduler = None,
    pretrained: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="From `procam pretrain`; compenhr then fine-tunes it."),
    ] = None,
    rlfn: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The official rlfn_x4.pth, for cmpst-sr. "
            "By default RLFN is trained on the training inputs.",
        ),
    ] = None,
    compennest: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="An official CompenNeSt checkpoint, "
            "which replaces the cmpst methods' self-initialisation.",
        ),
    ] = None,
) -> None:
    """Train and score compensation and separation methods; print a table and write results.csv."""
    from procam.benchmark.results.against import TOLERANCE_DB, Baseline
    from procam.benchmark.session import Request

    if tolerance is not None and against is None:
        raise ProcamError("--tolerance: has nothing to compare with; add --against RESULTS")
    tolerance_db = TOLERANCE_DB if tolerance is None else tolerance
    baseline = Baseline.read(against, out, tolerance_db) if against else None
    files = {"panet": pretrained, "rlfn": rlfn, "compennest": compennest}
    request = Request(
        methods=method or (),
        steps=steps,
        convention=convention.value,
        seeds=chosen_seeds(seed, seeds),
        device=device,
        weights={name: path for name, path in files.items() if path},
        setups=setup or (),
        pairs=pairs,
        references=[name.value for name in reference or ()],
        twins=twins,
        timeout_s=timeout,
        workers=chosen_workers(workers, shard, scheduler),
    )
    run_and_print(source, out, request, baseline)


def chosen_seeds(listed: list[int] | None, count: int | None) -> Sequence[int]:
    if listed and count:
        raise ProcamError("--seed and --seeds both choose the seeds; give one of them")
    return listed or range(min(count or 1, sys.maxsize))


def run_and_print(
    source: str, out: Path, request: "Request", baseline: "Baseline | None" = None
) -> None:
    """Run a benchmark and show its table. Failed or worse rows then raise a ``ProcamError``."""
    from procam.benchmark.results import RESULTS
    from procam.benchmark.running.folder import PICTURE
    from procam.benchmark.session import run_session
    from procam.benchmark.table import format_table

    with progress_bars() as progress:
        rows, asked = run_session(source, out, request, progress, announce=say)
    if rows:
        show(format_table(rows))
    for path in out / RESULTS, out / PICTURE:
        if path.exists():
            say(f"wrote {path}")
    if request.workers and request.workers.shard.count > 1:
        say(f"shard {request.workers.shard} is done; the table is whole once the others are")
    if baseline:
        _judge(asked, baseline)
    # Not those of another shard, or of a method that has since been given up.
    if failed := [row for row in asked if row.status != "ok"]:
        count = f"{len(failed)} of {len(asked)}"
        raise ProcamError(f"{count} rows failed; the first: {failed[0].error}")


def _judge(rows: Sequence["Row"], baseline: "Baseline") -> None:

    verdict = baseline.judge(rows)
    show(f"\nAgainst {baseline.path}, with a tolerance of {baseline.tolerance_db:g} dB:")
    for line in verdict.faults + verdict.notes:
        show(printable(line))
    if faults := verdict.faults:
        more = f" (and {len(faults) - 1} more)" * (len(faults) > 1)
        raise ProcamError(f"against {baseline.path}: {faults[0]}{more}")
    show(f"none of {verdict.compared} scores is worse")
