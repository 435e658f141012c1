"""Results as plain text."""

import math
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from procam.benchmark.report import wording
from procam.benchmark.report.merging import Board, merge
from procam.benchmark.report.ranking import METRICS, Ranking, Standing, rank
from procam.benchmark.report.sources import Source
from procam.benchmark.results import Row
from procam.benchmark.results.scores import SCORES
from procam.text import printable

_HEADINGS = ("setup", "protocol", "method", *(score.terminal_heading for score in SCORES.values()))
_TEXT_COLUMNS = 3


def format_table(rows: Sequence[Row]) -> str:
    """A table for each set of rows that compare. Over several setups, methods also get means."""
    boards = merge([Source("results", rows)])
    return _joined(boards, [_run_lines(board) for board in boards])


def format_rankings(rankings: Sequence[Ranking]) -> str:
    """Only the means, with the best first."""
    return _joined([ranking.board for ranking in rankings], [*map(_ranking_lines, rankings)])


def _joined(boards: Sequence[Board], tables: Sequence[Iterator[str]]) -> str:
    origins = {board.first.origin for board in boards}
    caveats = [text for origin, text in wording.CAVEATS.items() if origin in origins]
    return "\n\n".join([*("\n".join(map(printable, t)) for t in tables), *caveats])


def _ranking_lines(ranking: Ranking) -> Iterator[str]:
    yield wording.caption(ranking)
    table = [["rank", "method", *_HEADINGS[_TEXT_COLUMNS:], "95% interval", "captures"]]
    for standing in ranking.standings:
        cells = [str(standing.rank or "-"), *_cells(standing), wording.interval(standing, "..")]
        table.append([*cells, wording.number(standing, "captures")])
    yield from _aligned(table, text_columns=2)
    yield from filter(None, [wording.verdict(ranking)])
    yield from wording.legend([ranking])


def _run_lines(board: Board) -> Iterator[str]:
    overall = [rank(board, protocol) for protocol in board.protocols]
    yield wording.title(board)
    yield from (_separation if board.first.task == "separation" else _compensation)(board, overall)
    if len(board.setups) > 1:
        yield "The interval is that of the mean PSNR, from a bootstrap over the setups"
    for ranking in overall:
        if verdict := wording.verdict(ranking):
            yield f"{ranking.protocol}: {verdict}"
    if (seeds := max(len(s.seeds) for ranking in overall for s in ranking.standings)) > 1:
        yield f"Each score is a mean over the method's seeds, {seeds} at most"
    yield from wording.legend(overall)
    yield from wording.remarks(board)


def _compensation(board: Board, overall: list[Ranking]) -> Iterator[str]:
    """Each setup; then, if there are several, each group and the whole."""
    has_means = len(board.setups) > 1
    sections = _sections(board, {name: [name] for name in board.setups})
    if has_means:
        sections += _sections(board, {f"(mean: {name})": s for name, s in board.groups.items()})
        sections += [("(mean)", ranking) for ranking in overall]
    table = [[*_HEADINGS, *["95% interval"] * has_means]]
    for label, ranking in sections:
        for standing in _as_run(ranking):
            interval = [wording.interval(standing, "..")] * has_means
            table.append([label, ranking.protocol, *_cells(standing), *interval])
    yield from _aligned(table)


def _separation(board: Board, overall: list[Ranking]) -> Iterator[str]:
    """Methods go by their captures. Groups are columns, and then stand in for the scenes."""
    has_means = len(board.setups) > 1
    groups = board.groups if has_means else {}
    sections = [] if groups else _sections(board, {name: [name] for name in board.setups})
    sections += [("(mean)", ranking) for ranking in overall if has_means]
    of_groups = {
        (name, ranking.protocol, standing.entrant): wording.number(standing, "psnr")
        for name, ranking in _sections(board, groups)
        for standing in ranking.standings
    }
    captures = {e: next(iter(e.values("captures")), None) for e in board.entrants}
    table = [[*_HEADINGS, *["95% interval"] * has_means, "captures", *["SD dB"] * has_means]]
    table[0] += groups
    for label, ranking in sections:
        for standing in sorted(_as_run(ranking), key=lambda s: captures[s.entrant] or math.inf):
            entrant, spread = standing.entrant, standing.setup_sd_db
            cells = [label, ranking.protocol, *_cells(standing)]
            cells += [wording.interval(standing, "..")] * has_means
            cells.append(str(captures[entrant] or "-"))
            cells += ["-" if spread is None else f"{spread:.2f}"] * has_means
            table.append(cells + [of_groups[name, ranking.protocol, entrant] for name in groups])
    yield from _aligned(table)
    if has_means:
        yield f"SD is the standard deviation of PSNR over the {len(board.setups)} scenes"
    if groups:
        sizes = ", ".join(f"{len(scenes)} {name}" for name, scenes in groups.items())
        yield f"The last columns are the mean PSNR over each group's scenes: {sizes}"


def _sections(board: Board, parts: dict[str, list[str]]) -> list[tuple[str, Ranking]]:
    return [
        (label, rank(board, protocol, setups))
        for label, setups in parts.items()
        for protocol in board.protocols
    ]


def _as_run(ranking: Ranking) -> list[Standing]:
    """Those with rows here, in the order in which the methods were run."""
    standings = {standing.entrant: standing for standing in ranking.standings if standing.rows}
    return [standings[entrant] for entrant in ranking.board.entrants if entrant in standings]


def _cells(standing: Standing) -> list[str]:
    return [wording.marked_name(standing), *(wording.number(standing, name) for name in METRICS)]


def _aligned(cells: Sequence[Sequence[str]], text_columns: int = _TEXT_COLUMNS) -> Iterator[str]:
    cells = [[*map(printable, line)] for line in cells]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        padded = []
        for column, (cell, width) in enumerate(zip(line, widths, strict=True)):
            gap = " " * (width - cell_len(cell))
            padded.append(cell + gap if column < text_columns else gap + cell)
        yield "  ".join(padded)
