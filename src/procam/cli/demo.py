"""`procam demo`: the tiny suite, from its setups to its leaderboard."""

from pathlib import Path
from typing import Annotated

import typer

from procam.cli.bench import bench
from procam.cli.options import Device
from procam.cli.terminal import say
from procam.text import numbered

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
    device: Device = None,
) -> None:
    """Simulate small rigs, train and score the methods, and make a leaderboard, in minutes."""
    from procam.benchmark.report.build import write_report
    from procam.benchmark.report.site import INDEX

    folder = out or _free_folder()
    bench(SUITE, folder, device=device)
    write_report([folder], folder / REPORT)
    say(f"the leaderboard is {folder / REPORT / INDEX}")


def _free_folder() -> Path:
    return next(path for name in numbered("demo") if not (path := Path("out", name)).exists())
