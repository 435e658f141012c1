"""From the names of results to a folder with every format."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from procam.benchmark.report import figures, latex
from procam.benchmark.report.markdown import markdown
from procam.benchmark.report.output import Content, write_files
from procam.benchmark.report.site import site_files
from procam.benchmark.report.sources import open_sources
from procam.benchmark.report.spreadsheets import comparisons_csv, rows_csv, standings_csv
from procam.benchmark.report.summary import Summary, summarise
from procam.errors import ProcamError

TITLE = "procam leaderboard"


def write_report(
    results: Iterable[str | PathLike[str]], out: str | PathLike[str], title: str = TITLE
) -> Summary:
    """``results`` are run folders, results files, or names of suites with published results."""
    if not (sources := open_sources(results)):
        raise ProcamError("there are no results; name the --out of a `procam bench`")
    summary = summarise(sources)
    charts = {table.name: [*figures.charts(table.overall)] for table in summary.tables}
    files: dict[str, Content] = {
        "tables.md": markdown(summary),
        "tables.tex": latex.document(summary.tables),
        "summary.csv": standings_csv(summary),
        "comparisons.csv": comparisons_csv(summary),
        "rows.csv": rows_csv(summary),
    }
    for table in summary.tables:
        files[f"latex/{table.name}.tex"] = latex.fragment(table)
        for chart in charts[table.name]:
            stem = f"figures/{table.name}-{chart.column}"
            files |= {f"{stem}.{suffix}": data for suffix, data in chart.files.items()}
    files.update(site_files(summary, charts, title))
    write_files(Path(out), files)
    return summary
