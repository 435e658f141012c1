"""All that a report says, worked out once for every format."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from procam.benchmark.report import wording
from procam.benchmark.report.advice import Notice, notices, suite_name
from procam.benchmark.report.merging import Board, merge
from procam.benchmark.report.ranking import Ranking, rank
from procam.benchmark.report.sources import Source
from procam.benchmark.results.picture_files import digest, slug

_FIRST_PROTOCOL = "closed-loop"
"""It scores what a viewer would see, and nobody can hand in its answers."""


@dataclass(frozen=True)
class Table:
    """One protocol of one board."""

    overall: Ranking
    by_kind: dict[str, Ranking]

    @property
    def name(self) -> str:
        """For files and addresses. It stays the same when results are added."""
        return f"{board_name(self.overall.board)}-{slug(self.overall.protocol)}"


@dataclass(frozen=True)
class Summary:
    boards: dict[Board, list[Table]]

    @property
    def tables(self) -> list[Table]:
        return [table for tables in self.boards.values() for table in tables]

    @property
    def rankings(self) -> list[Ranking]:
        return [table.overall for table in self.tables]

    @cached_property
    def notices(self) -> list[Notice]:
        return notices(self.rankings)


def summarise(sources: Sequence[Source]) -> Summary:
    return Summary({board: _tables(board) for board in merge(sources)})


def board_name(board: Board) -> str:
    words = slug(suite_name(board) or board.first.task)
    return f"{words}-{digest(wording.title(board))[:6]}"


def _tables(board: Board) -> list[Table]:
    kinds = board.kinds.items()
    return [
        Table(rank(board, protocol), {kind: rank(board, protocol, its) for kind, its in kinds})
        for protocol in sorted(board.protocols, key=lambda name: name != _FIRST_PROTOCOL)
    ]
