"""`procam bench`: score methods on a suite or a dataset."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from procam.cli.options import (
    BenchSeed,
    BenchSteps,
    Convention,
    ConventionName,
    Device,
    ResumableOut,
    ScoredSetups,
)
from procam.cli.terminal import progress_bars, say
from procam.errors import ProcamError

if TYPE_CHECKING:
    from procam.benchmark.session import Request


class ReferenceName(StrEnum):
    truth = "truth"
    nayar = "nayar"


def bench(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SUITE|DATASET",
            help="A folder from `procam generate`, a suite's TOML file, or a built-in "
            "suite: tiny, or compensation- or separation- and then tiny, small or full.",
        ),
    ],
    out: ResumableOut,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Repeat for each method, or give `all` for all that apply. "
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
    seed: BenchSeed = 0,
    device: Device = None,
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
    from procam.benchmark.session import Request

    files = {"panet": pretrained, "rlfn": rlfn, "compennest": compennest}
    request = Request(
        methods=method or (),
        steps=steps,
        convention=convention.value,
        seed=seed,
        device=device,
        weights={name: path for name, path in files.items() if path},
        setups=setup or (),
        pairs=pairs,
        references=[name.value for name in reference or ()],
    )
    run_and_print(source, out, request)


def run_and_print(source: str, out: Path, request: "Request") -> None:
    """Run a benchmark and show its table. Failed rows then raise a ``ProcamError``."""
    from procam.benchmark.folder import PICTURE, RESULTS
    from procam.benchmark.session import run_benchmark
    from procam.benchmark.table import format_table

    with progress_bars() as progress:
        rows = run_benchmark(source, out, request, progress, announce=say)
    # A setup's name may hold letters that the terminal's encoding lacks.
    encoding = sys.stdout.encoding
    print(format_table(rows).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    for path in out / RESULTS, out / PICTURE:
        if path.exists():
            say(f"wrote {path}")
    if failed := [row for row in rows if row.status != "ok"]:
        raise ProcamError(f"{len(failed)} of {len(rows)} rows failed; the first: {failed[0].error}")
