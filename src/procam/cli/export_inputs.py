"""`procam export inputs`: a method's inputs as files."""

from pathlib import Path
from typing import Annotated

import typer

from procam.cli.options import Device, ResumableOut, option
from procam.cli.working import working_on


def inputs(
    dataset: Annotated[
        Path, typer.Argument(metavar="DATASET", help="From `procam generate` or `procam import`.")
    ],
    out: ResumableOut,
    setup: Annotated[
        list[str] | None, option("NAME", "Repeat for each setup.", "all that are scored")
    ] = None,
    patterns: Annotated[
        Path | None, option("DIR", "A separator's tiles, whose light is then written instead.")
    ] = None,
    device: Device = None,
) -> None:
    """Write what a method is given as images, so that one in another language can be scored."""
    from procam.jobs.export_inputs import export_inputs

    with working_on(device) as progress:
        folders = export_inputs(
            dataset, out, setups=setup or (), patterns=patterns, device=device, progress=progress
        )
    for folder in folders:
        print(folder)
