"""Why results that were brought together are not in one ranking, and what would put them there."""

import shlex
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from procam.benchmark.report.merging import Board, Entrant, amounts_of, grouped
from procam.benchmark.report.ranking import Ranking
from procam.benchmark.report.sources import published_suites
from procam.benchmark.report.wording import ORIGINS
from procam.text import listed


@dataclass(frozen=True)
class Notice:
    board: Board
    text: str
    command: str = ""


def notices(rankings: Sequence[Ranking]) -> list[Notice]:
    """For the rankings over all setups."""
    boards = grouped(rankings, lambda ranking: ranking.board)
    return [
        notice
        for board, its in boards.items()
        for notice in (*_kept_apart(board, [*boards]), *_namesakes(board), *_unfinished(its))
    ]


def suite_name(board: Board) -> str:
    return board.first.suite.rsplit("/", 1)[0].rsplit(" v", 1)[0]


def _kept_apart(board: Board, boards: list[Board]) -> Iterator[Notice]:
    peers = [other for other in boards if other.first.task == board.first.task]
    greater = [other for other in peers if _weight(other, peers) > _weight(board, peers)]
    if not greater:
        return
    main = min(greater, key=lambda other: (not _is_published(other), len(_causes(board, other))))
    # A run with two references, or with a twin, is on two boards by its own wish.
    placed = {
        (source, entrant.first.method, entrant.first.steps, entrant.first.pairs)
        for other in peers
        if other is main or _is_published(other)
        for entrant in other.entrants
        for source in entrant.sources
    }
    if left := [entrant.name for entrant in board.entrants if not _is_placed(entrant, placed)]:
        verb, its = ("are", "their") if left[1:] else ("is", "its")
        others = "the published results" if _is_published(main) else _whose(main)
        causes = "; ".join(f"{its} {cause}" for cause in _causes(board, main))
        text = f"{listed(left)} {verb} not ranked with {others}: {causes}."
        if main.first.origin == board.first.origin or _is_published(main):
            yield Notice(board, f"{text} To join them, run:", joining_command(main))
        else:
            yield Notice(board, text)


def _is_placed(entrant: Entrant, placed: Container[object]) -> bool:
    row = entrant.first
    return any((source, row.method, row.steps, row.pairs) in placed for source in entrant.sources)


def _weight(board: Board, peers: list[Board]) -> tuple[bool, bool, int, int]:
    """The board that others would want to join weighs most."""
    return _is_published(board), not board.budget, len(board.entrants), -peers.index(board)


def _is_published(board: Board) -> bool:
    return any(source.is_published for source in board.sources)


def _whose(board: Board) -> str:
    return f"the results of {listed([source.name for source in board.sources])}"


def _causes(board: Board, main: Board) -> list[str]:
    ours, theirs = board.first, main.first
    usual = "the suite's" if theirs.suite else "the papers'"
    differences = {
        "suite is": (ours.suite or "none", theirs.suite or "none"),
        "scores are": (ORIGINS[ours.origin], ORIGINS[theirs.origin]),
        "convention is": (ours.convention, theirs.convention),
        "reference is": (ours.reference, theirs.reference),
    }
    if ours.suite == theirs.suite:
        differences["budget is"] = board.budget or usual, main.budget or usual
    causes = [f"{what} {a}, not {b}" for what, (a, b) in differences.items() if a != b]
    if not causes or (ours.suite == theirs.suite and ours.data_id != theirs.data_id):
        causes.append("data differs, as after an edit to the suite or with other images")
    return causes


def joining_command(board: Board) -> str:
    """The run that puts a method on this board."""
    row = board.first
    source = suite_name(board) if row.suite and "," not in row.suite else "THEIR_DATASET"
    words = ["procam", "bench", source, "--method", "METHOD"]
    words += ["--convention", row.convention] * (row.convention != "standard")
    words += ["--reference", row.reference] * (row.reference == "nayar")
    for unit, amount in amounts_of(board.budget).items():
        words += [f"--{unit}", amount]
    return shlex.join([*words, "--out", "NEW_FOLDER"])


def _namesakes(board: Board) -> Iterator[Notice]:
    for method, its in grouped(board.entrants, lambda entrant: entrant.first.method).items():
        if len(its) > 1:
            is_one_code = len({entrant.first.method_hash for entrant in its}) == 1
            cause = "their training or scores differ" if is_one_code else "their code differs"
            names = listed([entrant.name for entrant in its])
            yield Notice(board, f"{method} is listed as {names}, since {cause}.")


def _unfinished(rankings: list[Ranking]) -> Iterator[Notice]:
    faults = {s.entrant.name: s.fault for ranking in rankings for s in ranking.standings if s.fault}
    for fault, names in grouped(faults, faults.__getitem__).items():
        cause = "some rows failed" if fault == "failed" else "some setups are missing"
        fix = "Repeat the `procam bench` command" + " without --setup" * (fault == "partial")
        text = f"No rank for {listed(names)}: {cause}. {fix}; it runs only what is lacking."
        yield Notice(rankings[0].board, text)


def unused_published(boards: Sequence[Board]) -> list[str]:
    """The suites of these boards whose published results were not asked for."""
    unused = {*map(suite_name, boards)} - {suite_name(b) for b in boards if _is_published(b)}
    return [name for name in published_suites() if name in unused]
