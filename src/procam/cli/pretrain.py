"""`procam pretrain`: one photometric network, trained on many setups."""

from pathlib import Path
from typing import Annotated

import typer

from procam.cli.options import Device, ResumableOut, option
from procam.cli.sampling import MAX_COUNT, Meshes, RangesFile, Size, Textures, chosen_ranges
from procam.cli.scaling import WorkerCount
from procam.cli.terminal import say
from procam.cli.working import working_on
from procam.errors import ProcamError
from procam.workers import Workers

MAX_FRAMES = 1_000_000


def pretrain(
    out: ResumableOut,
    dataset: Annotated[
        Path | None,
        typer.Argument(metavar="[DATASET]", help="A folder from `procam generate`."),
    ] = None,
    count: Annotated[
        int | None,
        option("N", "Setups to sample and capture, in place of DATASET.", min=1, max=MAX_COUNT),
    ] = None,
    ranges: RangesFile = None,
    textures: Textures = None,
    meshes: Meshes = None,
    size: Size = None,
    images: Annotated[Path | None, option("DIR", "Photos to project.", "built in")] = None,
    train: Annotated[
        int | None, option("N", "Pairs per sampled setup.", "500", min=1, max=MAX_FRAMES)
    ] = None,
    network: Annotated[
        str, option("NAME", "panet, for compenhr; or compennest, for the cmpst methods.")
    ] = "panet",
    steps: Annotated[
        int | None, option("N", "Training steps.", "20000 on CUDA, 6000 on a CPU", min=1)
    ] = None,
    seed: Annotated[int, option("N", "Decides the sampled setups and the training.", min=0)] = 0,
    device: Device = None,
    workers: WorkerCount = None,
) -> None:
    """Pre-train a photometric network on many setups, so that a new one needs few pairs."""
    if (dataset is None) == (count is None):
        raise ProcamError("name a dataset from `procam generate`, or give --count, but not both")
    sampling = {"--ranges": ranges, "--textures": textures, "--meshes": meshes, "--size": size}
    sampling |= {"--images": images, "--train": train, "--workers": workers}
    for flag, value in sampling.items():
        if dataset and value:
            raise ProcamError(f"{flag} is for sampled setups; leave it out, or give --count")
    from procam.jobs import pretrain as job

    source = dataset or job.Sampled(
        count or 0, chosen_ranges(ranges, textures, meshes, size), images, train or job.PAPER_FRAMES
    )
    with working_on(device) as progress:
        weights = job.pretrain(
            source,
            out,
            network=network,
            steps=steps,
            seed=seed,
            device=device,
            progress=progress,
            announce=say,
            workers=Workers(workers),
        )
    print(f"{weights.path}: {weights.about['summary']}")
    if psnr := weights.about.get("validation_psnr"):
        print(f"validation crops: {psnr} dB")
    if shortfall := weights.about.get("shortfall"):
        print(f"reduced: {shortfall}")
