"""The labels that must travel with the numbers, as plain text for every format to escape."""

from collections.abc import Iterable, Iterator, Sequence

from procam.benchmark.report.merging import Board, Entrant, grouped
from procam.benchmark.report.ranking import Ranking, Standing
from procam.benchmark.results.row import RIGS, TRUE_LAYERS, Row
from procam.benchmark.results.scores import SCORES
from procam.text import counted, listed

HEADINGS = {name: score.heading for name, score in SCORES.items()}
ORIGINS = {"synthetic": "simulated", "real": "real captures", "twin": "simulated by a fitted twin"}
SCORED_ON = {
    "": "on display-encoded values",
    "truth": "on linear values, against the true layers",
    "nayar": "on linear values, against the 25-image Nayar estimate",
}
CAVEATS = {
    "synthetic": "Scores are simulated, and do not compare with the papers' real rigs.",
    "twin": "A twin's scores come from a model fitted to the captures, not from the hardware.",
}
METHOD_OF_STATISTICS = (
    "Methods are ranked by their mean PSNR over the setups, with seeds averaged first. "
    "Intervals are 95% bootstrap intervals over the setups. One method is clearly ahead of another "
    "if a paired t-test over the setups gives p < 0.05 after Holm's correction."
)
_DECIMALS = {name: score.decimals for name, score in SCORES.items()} | {"captures": 0}
_TRAINING_MARKS = {TRUE_LAYERS: "‡", RIGS: "§"}
_BAR_MARKS = {"": "", "sees truth": "†", "unverified": "¶", "saw the setups": "‖"}
_BAR_REASONS = {
    "compensation": "is given the true rig: it shows what the gamut allows, and is no rival",
    "separation": "is no method: it shows how far this reference lies from the truth",
    "unverified": "is unverified, so not ranked: it was handed in, and the dataset has the answers",
    "saw the setups": "is not ranked: it was pre-trained on setups that it is scored on",
}


def title(board: Board) -> str:
    row = board.first
    suite = f"; suite {row.suite}" if row.suite else ""
    return (
        f"{row.task.capitalize()}, {ORIGINS[row.origin]}, {SCORED_ON[row.reference]} "
        f"({row.convention} convention{suite})"
        + f", data {board.data_label}" * bool(board.data_label)
        + f", trained with {board.budget}" * bool(board.budget)
    )


def caption(ranking: Ranking) -> str:
    reduced = " Reduced budgets are marked *." * is_reduced(ranking.board)
    return (
        f"{title(ranking.board)}. Protocol: {ranking.protocol}; "
        f"mean over {counted(len(ranking.setups), 'setup')}.{reduced}"
    )


def is_reduced(board: Board) -> bool:
    return any(entrant.first.budget.startswith("reduced") for entrant in board.entrants)


def marks(standing: Standing) -> str:
    rows = standing.rows
    used = (mark for what, mark in _TRAINING_MARKS.items() if any(_used(r, what) for r in rows))
    return "*" * any(map(_departs, rows)) + _BAR_MARKS[standing.bar] + "".join(used)


def marked_name(standing: Standing) -> str:
    label = standing.entrant.first.label
    return standing.entrant.name + marks(standing) + (f" ({label})" if label else "")


def number(standing: Standing, column: str) -> str:
    if (value := standing.means.get(column)) is None:
        return standing.fault if column == "psnr" else "-"
    return duration(value) if column.endswith("_s") else f"{value:.{_DECIMALS[column]}f}"


def duration(seconds: float) -> str:
    units = (3600, "h", 7200), (60, "min", 120), (1, "s", 1)
    size, unit = next(((size, unit) for size, unit, at in units if seconds >= at), (1e-3, "ms"))
    amount = seconds / size
    return f"{amount:.{(amount < 10) + (amount < 1)}f} {unit}"


def interval(standing: Standing, between: str = " to ") -> str:
    return between.join(f"{end:.2f}" for end in standing.intervals.get("psnr", ())) or "-"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.{3 if p < 0.1 else 2}f}"


def verdict(ranking: Ranking) -> str:
    """What the paired tests allow one to say of the winner."""
    tests = [standing.against_best for standing in ranking.standings if standing.against_best]
    if not tests:
        return ""
    best = tests[0].better.entrant.name
    if close := [test.worse.entrant.name for test in tests if not test.is_clear]:
        return f"{best} has the highest PSNR, but is not clearly ahead of {listed(close)}"
    worst_p = p_value(max(test.p_holm for test in tests))
    return f"{best} is clearly ahead of every other ranked method in PSNR ({worst_p})"


def legend(rankings: Sequence[Ranking]) -> Iterator[str]:
    """What the marks in these tables of one board mean, and why a method has no mean."""
    standings = [standing for ranking in rankings for standing in ranking.standings]
    rows = [(standing.entrant, row) for standing in standings for row in standing.rows]
    departing = (pair for pair in rows if _departs(pair[1]))
    for budget, its in grouped(departing, lambda pair: pair[1].budget).items():
        names = [*dict.fromkeys(entrant.name for entrant, _ in its)]
        whose = f"the budget of {', '.join(names)}" if names[1:] else f"{names[0]}'s budget"
        kind, _, amounts = budget.partition(": ")
        told = f"the run's, with no paper's to compare: {amounts}" if kind == "given" else budget
        yield f"* {whose} is {told}"
    for entrant, bar in dict.fromkeys((s.entrant, s.bar) for s in standings if s.bar):
        reason = _BAR_REASONS.get(bar) or _BAR_REASONS.get(entrant.first.task, bar)
        yield f"{_BAR_MARKS[bar]} {entrant.name} {reason}"
    for what, mark in _TRAINING_MARKS.items():
        if learners := _names(entrant for entrant, row in rows if _used(row, what)):
            yield f"{mark} {learners} learned from the {what} of other scenes"
    yield from dict.fromkeys(line for ranking in rankings for line in _gaps(ranking))


def remarks(board: Board) -> Iterator[str]:
    """What the methods' rows say of their weights, settings and fits."""
    for column in "weights", "settings", "notes":
        said = ((text, entrant) for entrant in board.entrants for text in entrant.values(column))
        for text, its in grouped(said, lambda pair: pair[0]).items():
            yield f"{_names(entrant for _, entrant in its)}: {text}"


def _gaps(ranking: Ranking) -> Iterator[str]:
    for standing in ranking.standings:
        name = standing.entrant.name
        failed = (row for row in standing.rows if row.status != "ok")
        for error, rows in grouped(failed, lambda row: row.error).items():
            yield f"{name} failed on {listed([*dict.fromkeys(r.setup for r in rows)])}: {error}"
        has = {row.setup for row in standing.rows}
        if lacking := [setup for setup in ranking.setups if setup not in has]:
            yield f"{name} lacks {listed(lacking)}, so it has no mean and no rank"
        elif unused := sorted({row.seed for row in standing.rows} - {*standing.seeds}):
            yield f"{name} lacks setups under seed {listed([*map(str, unused)])}, which is left out"


def _departs(row: Row) -> bool:
    return row.budget not in ("none", "paper")


def _used(row: Row, what: str) -> bool:
    return what in row.trained_on.split("; ")


def _names(entrants: Iterable[Entrant]) -> str:
    return ", ".join(dict.fromkeys(entrant.name for entrant in entrants))
