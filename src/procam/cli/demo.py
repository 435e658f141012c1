"""`procam demo`: the tiny suite, from its setups to its tables."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from procam.cli.bench import bench

SUITE = "tiny"


def demo(
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A new or empty folder, or that of a demo to resume. "
            "By default the first free of out/demo, out/demo-2, ...",
        ),
    ] = None,
) -> None:
    """Simulate small rigs, train and score the methods, and draw a picture. It takes minutes."""
    bench(SUITE, out or _free_folder())


def _free_folder() -> Path:
    names = itertools.chain(["demo"], (f"demo-{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := Path("out", name)).exists())
