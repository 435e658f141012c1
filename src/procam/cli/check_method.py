"""`procam check-method`: try a method on a tiny case."""

import traceback
from typing import Annotated

import typer

from procam.cli.options import Device, option
from procam.cli.terminal import show
from procam.errors import ProcamError


def check_method(
    method: Annotated[
        str,
        typer.Argument(
            metavar="METHOD",
            help="file.py:Class, 'file.py:Class(option=1)', module:Class or an entry point.",
        ),
    ],
    steps: Annotated[int, option("N", "The method's `training.steps`.", min=1)] = 10,
    rig: Annotated[
        str | None,
        option(
            "NAME|FILE",
            "A built-in rig, a saved rig or twin, or a dataset's setups/NAME.h5.",
            "curved; for a separator coaxial-glossy",
        ),
    ] = None,
    device: Device = None,
    show_traceback: Annotated[
        bool,
        typer.Option("--traceback", help="Show the whole traceback of an error in the method."),
    ] = False,
) -> None:
    """Try your own method on a tiny case: shapes, ranges, NaNs and randomness. No renderer."""
    from procam.baselines.own.choosing import resolve_method
    from procam.jobs.check_method import check_method

    try:
        for line in check_method(resolve_method(method), steps, device, rig):
            show(f"ok  {line}")
    except ProcamError as error:
        if show_traceback and error.__cause__:
            traceback.print_exception(error.__cause__)
        raise
    show("It is ready for `procam bench`. Scores on so small a case say little.")
