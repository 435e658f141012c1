"""`procam ablate`: the CompenHR paper's ablations."""

from typing import Annotated

import typer

from procam.cli.bench import BenchWorkers, chosen_seeds, run_and_print
from procam.cli.options import (
    BenchSeed,
    BenchSeeds,
    BenchSteps,
    Convention,
    ConventionName,
    Device,
    ResumableOut,
    ScoredSetups,
)
from procam.cli.scaling import Scheduler, ShardText, chosen_workers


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
    seed: BenchSeed = None,
    seeds: BenchSeeds = None,
    device: Device = None,
    workers: BenchWorkers = None,
    shard: ShardText = None,
    scheduler: Scheduler = None,
) -> None:
    """Train CompenHR with fewer pairs, another warp, without each gate, and with each loss."""
    from procam.benchmark.planning.ablations import ablations
    from procam.benchmark.session import Request

    request = Request(
        methods=ablations(study or ()),
        steps=steps,
        convention=convention.value,
        seeds=chosen_seeds(seed, seeds),
        device=device,
        setups=setup or (),
        workers=chosen_workers(workers, shard, scheduler),
    )
    run_and_print(source, out, request)
