"""The summary as CSV, at full precision."""

from collections.abc import Iterable, Iterator
from typing import Any

from procam.benchmark.report.ranking import COSTS, METRICS, Ranking
from procam.benchmark.report.summary import Summary
from procam.benchmark.results.file import csv_text, results_text

FORMAT_VERSION = 1
_TABLE = ("task", "suite", "data_id", "origin", "convention", "reference")
_WHERE = (*_TABLE, "run_budget", "protocol", "kind", "setups")
_SCORES = tuple(f"{name}{end}" for name in METRICS for end in ("", "_low", "_high"))
_STANDING = ("rank", "method", "status", "budget", "seeds", *_SCORES, "psnr_sd", "psnr_seed_sd")
_TEST = ("method", "other", "difference_db", "low_db", "high_db", "p_value", "p_holm")


def standings_csv(summary: Summary) -> str:
    lines = (
        [
            *where,
            standing.rank,
            standing.entrant.name,
            standing.fault or standing.bar or "ok",
            standing.entrant.first.budget,
            len(standing.seeds),
            *(
                value
                for name in METRICS
                for value in (standing.means.get(name), *standing.intervals.get(name, ("", "")))
            ),
            standing.setup_sd_db,
            standing.seed_sd_db,
            *map(standing.means.get, COSTS),
        ]
        for where, ranking in _rankings(summary)
        for standing in ranking.standings
    )
    return _csv([*_WHERE, *_STANDING, *COSTS], lines)


def comparisons_csv(summary: Summary) -> str:
    lines = (
        [
            *where,
            test.better.entrant.name,
            test.worse.entrant.name,
            test.difference_db,
            *test.interval_db,
            test.p_value,
            test.p_holm,
        ]
        for where, ranking in _rankings(summary)
        for test in ranking.comparisons
    )
    return _csv([*_WHERE, *_TEST], lines)


def rows_csv(summary: Summary) -> str:
    """The merged rows, in the format of a ``results.csv``."""
    entrants = (entrant for board in summary.boards for entrant in board.entrants)
    # An untrained method is on several boards.
    rows = {id(row): row for entrant in entrants for row in entrant.rows}
    return results_text(rows.values())


def _rankings(summary: Summary) -> Iterator[tuple[list[Any], Ranking]]:
    for table in summary.tables:
        board = table.overall.board
        fixed = [*(getattr(board.first, name) for name in _TABLE), board.budget]
        for kind, ranking in [("", table.overall), *table.by_kind.items()]:
            yield [*fixed, ranking.protocol, kind, len(ranking.setups)], ranking


def _csv(header: list[str], lines: Iterable[list[Any]]) -> str:
    return csv_text([[*header, "format_version"], *([*line, FORMAT_VERSION] for line in lines)])
