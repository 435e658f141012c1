"""Rows from several people, sorted into boards: the sets of methods that may be ranked together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar, cast

from procam.benchmark.report.sources import Source
from procam.benchmark.results import Row
from procam.benchmark.results.about import About
from procam.benchmark.results.contests import contests

AGREEMENT_DB = 0.05
"""Two runs of a method that are this close on every row that they share are one result."""
MAX_SETUPS_AS_KINDS = 24

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True, kw_only=True)
class SourcedRow(Row):
    source: Source
    states_budget: bool
    """Formats 1 and 2 have no ``run_budget``."""


@dataclass(eq=False)
class Entrant:
    """One method in one configuration."""

    name: str
    cells: dict[tuple[str, str, int], SourcedRow]
    """By protocol, setup and seed."""
    sources: list[Source]

    @property
    def rows(self) -> Iterable[SourcedRow]:
        return self.cells.values()

    @property
    def first(self) -> SourcedRow:
        return next(iter(self.rows))

    @property
    def about(self) -> About:
        method = self.first.method
        return next((s.about[method] for s in self.sources if method in s.about), About())

    @cached_property
    def runs(self) -> dict[str, dict[str, list[SourcedRow]]]:
        """By protocol and setup, a row for each seed."""
        protocols = grouped(self.rows, lambda row: row.protocol)
        return {name: grouped(rows, lambda row: row.setup) for name, rows in protocols.items()}

    def values(self, column: str) -> list[Any]:
        """What its rows say in this column, each thing once."""
        return [*dict.fromkeys(text for row in self.rows if (text := getattr(row, column)))]


@dataclass(frozen=True, eq=False)
class Board:
    first: Row
    """Its task, suite, data, origin, convention and reference are those of every row."""
    budget: str
    """How the trained methods' runs depart from the suite's budget; empty if they do not."""
    entrants: list[Entrant]
    setups: dict[str, str]
    """Each with its group."""
    data_label: str = ""
    """Set only if another board differs in nothing but its data."""

    @cached_property
    def protocols(self) -> list[str]:
        return [*dict.fromkeys(name for entrant in self.entrants for name in entrant.runs)]

    @cached_property
    def groups(self) -> dict[str, list[str]]:
        return grouped(
            (name for name, group in self.setups.items() if group), self.setups.__getitem__
        )

    @property
    def kinds(self) -> dict[str, list[str]]:
        """The kinds of surface: the groups, or in a small suite without any, the setups."""
        is_small = 1 < len(self.setups) <= MAX_SETUPS_AS_KINDS
        return self.groups or {name: [name] for name in self.setups if is_small}

    @cached_property
    def sources(self) -> list[Source]:
        return [*dict.fromkeys(source for entrant in self.entrants for source in entrant.sources)]


def merge(sources: Sequence[Source]) -> list[Board]:
    """In the order in which the sources first mention them."""
    rows = (
        SourcedRow(**vars(row), source=source, states_budget=bool(row.data_id))
        for source in sources
        for row in source.rows
    )
    found = (
        board for contest in contests(rows) for board in _boards(cast(list[SourcedRow], contest))
    )
    return [board for alike in grouped(found, _looks).values() for board in _told_apart(alike)]


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _boards(contest: list[SourcedRow]) -> Iterator[Board]:
    """One for each budget, with all who kept to it. A board that another holds whole is dropped."""
    setups = {row.setup: row.group for row in contest}
    rows = _with_budgets(contest)
    entrants = [
        entrant
        for alike in grouped(rows, _configuration).values()
        for entrant in _reconciled(alike)
    ]
    budgets = dict.fromkeys(row.run_budget for row in rows if _is_trained(row)) or {"": None}
    fields = {budget: [e for e in entrants if _keeps_to(e.first, budget)] for budget in budgets}
    for budget, its in fields.items():
        if not any({*its} < {*others} for others in fields.values()):
            yield Board(contest[0], budget, _named(its), setups)


def amounts_of(budget: str) -> dict[str, str]:
    """``50 steps, 32 pairs`` by unit."""
    parts = (part.partition(" ") for part in budget.split(", "))
    return {unit: amount for amount, _, unit in parts if unit in ("steps", "pairs")}


def _keeps_to(row: Row, budget: str) -> bool:
    """Whether a run with that budget would have given this row's method what it had.

    With ``--steps 2000``, one method departs from its usual steps and another does not.
    """
    amounts = amounts_of(budget)
    had = ((getattr(row, unit), amount) for unit, amount in amounts.items())
    return row.run_budget == budget or (
        amounts_of(row.run_budget).items() <= amounts.items()
        and all(str(used) == amount if used else not _sets_own_budget(row) for used, amount in had)
    )


def _sets_own_budget(row: Row) -> bool:
    """Predictions, or a user's class, which trains as long as it likes if it is given no steps."""
    return row.budget.startswith(("unknown", "given"))


def _is_trained(row: Row) -> bool:
    spends = row.steps is not None or row.pairs is not None
    return bool(row.run_budget) or spends or _sets_own_budget(row)


def _with_budgets(rows: list[SourcedRow]) -> list[SourcedRow]:
    """A row that states no budget gets that of a run which spent as much, or else what it spent."""
    # An ablation trains on fewer pairs than its run has, and says so in its name.
    runs = grouped(rows, lambda row: (row.source, row.steps, row.run_budget))
    pairs = {run: max(row.pairs or 0 for row in its) for run, its in runs.items()}

    def spent(row: SourcedRow) -> str:
        is_variant = "/" in row.method
        used = pairs[row.source, row.steps, row.run_budget] if is_variant else row.pairs
        amounts = (row.steps, "steps"), (used, "pairs")
        return ", ".join(f"{amount} {unit}" for amount, unit in amounts if amount)

    stating = sorted((r for r in rows if r.states_budget), key=lambda r: not r.run_budget)
    stated = {spent(row): row.run_budget for row in stating}
    return [
        row
        if row.states_budget or row.run_budget or not _is_trained(row)
        else replace(row, run_budget=stated.get(spent(row), spent(row)))
        for row in rows
    ]


def _configuration(row: Row) -> Hashable:
    return row.method, row.method_hash, row.run_budget, row.steps, row.settings, row.weights


def _reconciled(rows: list[SourcedRow]) -> list[Entrant]:
    """Shards, further seeds and repeats become one entrant. Runs that disagree stay apart."""
    repeats = Counter[Hashable]()

    def run_of(row: SourcedRow) -> Hashable:
        repeats[row.source, row.key] += 1
        return row.source, repeats[row.source, row.key]

    entrants: list[Entrant] = []
    for of_run in grouped(rows, run_of).values():
        cells = {(row.protocol, row.setup, row.seed): row for row in of_run}
        run = Entrant(of_run[0].method, cells, [of_run[0].source])
        if same := next((entrant for entrant in entrants if _agree(entrant, run)), None):
            same.sources += run.sources
            for key, row in cells.items():
                if same.cells.setdefault(key, row).status != "ok":
                    same.cells[key] = row
        else:
            entrants.append(run)
    return entrants


def _agree(entrant: Entrant, run: Entrant) -> bool:
    """A failed row contradicts nothing: as in a resumed run, a later success replaces it."""
    data = {next((r.trained_on for r in e.rows if r.status == "ok"), None) for e in (entrant, run)}
    shared = ((entrant.cells.get(key), row) for key, row in run.cells.items())
    return len(data - {None}) <= 1 and not any(
        a.verified != b.verified or abs((a.psnr or 0) - (b.psnr or 0)) > AGREEMENT_DB
        for a, b in shared
        if a and a.status == b.status == "ok"
    )


def _named(entrants: list[Entrant]) -> list[Entrant]:
    """Entrants that share a name are told apart by where they came from."""
    uses, taken, named = Counter(entrant.name for entrant in entrants), Counter[str](), []
    for entrant in entrants:
        name, source = entrant.name, entrant.sources[0]
        if uses[name] > 1:
            name += f" [{'published' if source.is_published else source.name}]"
        taken[name] += 1
        named.append(replace(entrant, name=f"{name} {taken[name]}" if taken[name] > 1 else name))
    return named


def _looks(board: Board) -> Hashable:
    row = board.first
    return row.task, row.suite, row.origin, row.convention, row.reference, board.budget


def _told_apart(boards: list[Board]) -> list[Board]:
    if len(boards) == 1:
        return boards
    return [
        replace(board, data_label=(board.first.data_id or board.first.data_hash)[:8])
        for board in boards
    ]
