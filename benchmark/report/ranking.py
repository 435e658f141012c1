"""The one summary behind every table: a board's methods on some setups, under one protocol."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Literal

import numpy as np

from procam.benchmark.report.merging import Board, Entrant, SourcedRow, grouped
from procam.benchmark.report.statistics import ALPHA, bootstrap_intervals, holm, paired_p_values
from procam.benchmark.results.row import SEEN_BEFORE
from procam.benchmark.results.scores import SCORES

METRICS = tuple(SCORES)
HIGHER_IS_BETTER = {name for name, score in SCORES.items() if score.is_higher_better}
COSTS = ("captures", "frame_s", "fit_s", "parameters")
MAX_PAIRED = 16
"""So many leaders are tested in all pairs. The rest meet only the best, to keep the work linear."""

Fault = Literal["", "failed", "partial"]
Bar = Literal["", "sees truth", "unverified", "saw the setups"]


@dataclass(eq=False)
class Standing:
    entrant: Entrant
    rows: list[SourcedRow]
    """All that it has on these setups."""
    fault: Fault = ""
    """Why it has no means. One that skipped some setups would reward missing the hard ones."""
    bar: Bar = ""
    """Why its means earn no rank."""
    seeds: list[int] = field(default_factory=list)
    """Those that cover every setup. Only they are averaged."""
    per_setup: dict[str, list[float]] = field(default_factory=dict)
    means: dict[str, float] = field(default_factory=dict)
    """Of the metrics, and of each cost that is known for every setup."""
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    setup_sd_db: float | None = None
    seed_sd_db: float | None = None
    rank: int | None = None
    best_in: set[str] = field(default_factory=set)
    against_best: "Comparison | None" = None


@dataclass(frozen=True, eq=False)
class Comparison:
    """Of PSNR, setup by setup."""

    better: Standing
    worse: Standing
    difference_db: float
    interval_db: tuple[float, float]
    p_value: float
    p_holm: float

    @property
    def is_clear(self) -> bool:
        return self.p_holm < ALPHA


@dataclass(frozen=True, eq=False)
class Ranking:
    board: Board
    protocol: str
    setups: list[str]
    standings: list[Standing]
    """The ranked by PSNR, then the barred, then those without means."""
    comparisons: list[Comparison]

    @property
    def ranked(self) -> list[Standing]:
        return [standing for standing in self.standings if standing.rank]

    @cached_property
    def between(self) -> dict[tuple[Standing, Standing], Comparison]:
        return {(test.better, test.worse): test for test in self.comparisons}


def rank(board: Board, protocol: str, setups: Iterable[str] | None = None) -> Ranking:
    """Seeds are averaged within a setup, so that the setup is the unit of every statistic."""
    # Sorted, so that the order of the files does not move an interval.
    names = sorted(board.setups if setups is None else setups)
    standings = [_standing(e, protocol, names) for e in board.entrants if protocol in e.runs]
    standings.sort(key=lambda s: (bool(s.fault), bool(s.bar), -s.means.get("psnr", 0)))
    ranked = [standing for standing in standings if not standing.fault and not standing.bar]
    _place(ranked)
    if len(names) == 1:
        return Ranking(board, protocol, names, standings, [])
    _add_intervals([standing for standing in standings if not standing.fault])
    return Ranking(board, protocol, names, standings, _compare(ranked))


def _standing(entrant: Entrant, protocol: str, setups: list[str]) -> Standing:
    runs = [entrant.runs[protocol].get(setup, []) for setup in setups]
    rows = [row for of_setup in runs for row in of_setup]
    whole = {seed for seed, n in Counter(row.seed for row in rows).items() if n == len(setups)}
    standing = Standing(entrant, rows, bar=_bar(rows), seeds=sorted(whole))
    if any(row.status != "ok" for row in rows):
        standing.fault = "failed"
    elif not whole:
        standing.fault = "partial"
    else:
        runs = [[row for row in of_setup if row.seed in whole] for of_setup in runs]
        _average(standing, runs)
    return standing


def _bar(rows: list[SourcedRow]) -> Bar:
    if any(row.sees_truth for row in rows):
        return "sees truth"
    if any(SEEN_BEFORE in row.notes for row in rows):
        return "saw the setups"
    return "" if all(row.verified for row in rows) else "unverified"


def _average(standing: Standing, runs: list[list[SourcedRow]]) -> None:
    rows = [row for of_setup in runs for row in of_setup]
    for name in METRICS:
        standing.per_setup[name] = [fmean([getattr(row, name) for row in its]) for its in runs]
        standing.means[name] = fmean(standing.per_setup[name])
    for name in COSTS:
        costs = [[cost for row in its if (cost := getattr(row, name)) is not None] for its in runs]
        if all(costs):
            standing.means[name] = fmean(map(fmean, costs))
    seeds = grouped(rows, lambda row: row.seed).values()
    standing.setup_sd_db = _spread(standing.per_setup["psnr"])
    standing.seed_sd_db = _spread([fmean([row.psnr or 0 for row in its]) for its in seeds])


def _spread(values: Sequence[float]) -> float | None:
    has_one = len(values) > 1 and all(map(math.isfinite, values))
    return float(np.std(values, ddof=1)) if has_one else None


def _place(ranked: list[Standing]) -> None:
    places: dict[float, int] = {}
    for place, standing in enumerate(ranked, start=1):
        standing.rank = places.setdefault(standing.means["psnr"], place)
    for name in METRICS:
        pick = max if name in HIGHER_IS_BETTER else min
        best = pick((standing.means[name] for standing in ranked), default=None)
        for standing in ranked:
            if standing.means[name] == best:
                standing.best_in.add(name)


def _add_intervals(standings: list[Standing]) -> None:
    if cells := [*itertools.product(standings, METRICS)]:
        values = np.array([standing.per_setup[name] for standing, name in cells]).T
        for (standing, name), (low, high) in zip(cells, bootstrap_intervals(values), strict=True):
            if not math.isnan(low):
                standing.intervals[name] = float(low), float(high)


def _compare(ranked: list[Standing]) -> list[Comparison]:
    pairs = [*itertools.combinations(ranked[:MAX_PAIRED], 2)]
    pairs += [(ranked[0], standing) for standing in ranked[MAX_PAIRED:]]
    pairs = [(a, b) for a, b in pairs if math.isfinite(a.means["psnr"] - b.means["psnr"])]
    if not pairs:
        return []
    gaps = np.array([np.subtract(a.per_setup["psnr"], b.per_setup["psnr"]) for a, b in pairs]).T
    p_values = paired_p_values(gaps)
    found = np.column_stack([gaps.mean(0), bootstrap_intervals(gaps), p_values, holm(p_values)])
    comparisons = [
        Comparison(better, worse, gap, (low, high), p_value, p_holm)
        for (better, worse), (gap, low, high, p_value, p_holm) in zip(
            pairs, found.tolist(), strict=True
        )
    ]
    for comparison in comparisons:
        if comparison.better is ranked[0]:
            comparison.worse.against_best = comparison
    return comparisons
