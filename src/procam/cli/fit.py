"""`procam fit`: a digital twin of each rig of a dataset."""

from pathlib import Path
from typing import Annotated

import typer

from procam.cli.options import Device, ResumableOut, option
from procam.cli.terminal import say
from procam.cli.working import working_on
from procam.errors import ProcamError

POOR_DB = 30


def fit(
    dataset: Annotated[
        Path, typer.Argument(metavar="DATASET", help="From `procam import` or `procam generate`.")
    ],
    out: ResumableOut,
    setup: Annotated[
        list[str] | None, option("NAME", "Repeat for each setup to fit. By default all.")
    ] = None,
    pairs: Annotated[
        int | None, option("N", "Use only the first N training pairs.", "up to 256", min=1)
    ] = None,
    device: Device = None,
) -> None:
    """Fit a digital twin of a rig to its input/capture pairs, and test it on held-out ones."""
    from procam.jobs.twins import fit_twins

    failures = []
    with working_on(device) as progress:
        for path, found in fit_twins(dataset, out, setup or (), pairs, device, progress):
            if isinstance(found, ProcamError):
                failures.append(found)
                continue
            print(f"{path}: {found}", flush=True)
            if found.psnr_db < POOR_DB:
                say(
                    f"{path}: is a poor likeness; use 32 or more pairs with fine detail, "
                    "and keep the rig, the exposure and the room's light still"
                )
    if failures:
        raise ProcamError("; ".join(map(str, failures[:3])) + "; …" * (len(failures) > 3))
