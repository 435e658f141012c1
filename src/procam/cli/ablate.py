"""`procam ablate`: the CompenHR paper's ablations."""

from typing import Annotated

import typer

from procam.cli.bench import run_and_print
from procam.cli.options import (
    BenchSeed,
    BenchSteps,
    Convention,
    ConventionName,
    Device,
    ResumableOut,
    ScoredSetups,
)


def ablate(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SUITE|DATASET",
            help="As for `procam bench`. The suite compensation-ablations is sized for a CPU.",
        ),
    ],
    out: ResumableOut,
    study: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="pairs, warp, gates or losses. Repeat for each; by default all."
        ),
    ] = None,
    setup: ScoredSetups = None,
    steps: BenchSteps = None,
    convention: Convention = ConventionName.standard,
    seed: BenchSeed = 0,
    device: Device = None,
) -> None:
    """Train CompenHR with fewer pairs, another warp, without each gate, and with each loss."""
    from procam.benchmark.ablations import ablations
    from procam.benchmark.session import Request

    methods = ablations(study or ())
    request = Request(methods, steps, convention.value, seed, device, setups=setup or ())
    run_and_print(source, out, request)
