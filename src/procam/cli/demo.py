"""`procam demo`: the tiny suite, from its setups to its leaderboard."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from procam.cli.bench import bench
from procam.cli.terminal import say

SUITE = "tiny"
REPORT = "report"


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
    """Simulate small rigs, train and score the methods, and make a leaderboard, in minutes."""
    from procam.benchmark.report.build import write_report
    from procam.benchmark.report.site import INDEX

    folder = out or _free_folder()
    bench(SUITE, folder)
    write_report([folder], folder / REPORT)
    say(f"the leaderboard is {folder / REPORT / INDEX}")


def _free_folder() -> Path:
    names = itertools.chain(["demo"], (f"demo-{number}" for number in itertools.count(2)))
    return next(path for name in names if not (path := Path("out", name)).exists())
