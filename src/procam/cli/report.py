"""`procam report`: merge results into tables, figures and a leaderboard site."""

from pathlib import Path
from typing import Annotated

import typer

from procam.cli.terminal import say, show
from procam.text import printable


def report(
    results: Annotated[
        list[str],
        typer.Argument(
            metavar="RESULTS...",
            help="Folders from `procam bench`, their results.csv files, or the published results "
            "of a suite, such as compensation-small, or `published` for all.",
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(
            metavar="DIR", help="An earlier report in it is replaced; other files are left alone."
        ),
    ],
    title: Annotated[str, typer.Option(help="The site's heading.")] = "procam leaderboard",
) -> None:
    """Merge results into tables, figures and a leaderboard site."""
    from procam.benchmark.report.advice import unused_published
    from procam.benchmark.report.build import write_report
    from procam.benchmark.report.site import INDEX
    from procam.benchmark.table import format_rankings

    summary = write_report(results, out, title)
    show(format_rankings(summary.rankings))
    for notice in summary.notices:
        say(printable(f"note: {notice.text} {notice.command}".strip()))
    for suite in unused_published([*summary.boards]):
        say(f"note: add published:{suite} to rank these with the published results")
    say(f"the leaderboard is {out / INDEX}")
