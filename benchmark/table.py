"""Results as plain text, with the labels that must travel with the numbers."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from operator import attrgetter
from statistics import fmean, stdev
from typing import TypeVar

from rich.cells import cell_len

from procam.benchmark.results import RIGS, TRUE_LAYERS, Row

_TITLES = {
    "": "Compensation, on display-encoded values",
    "truth": "Separation, on linear values, against the true layers",
    "nayar": "Separation, on linear values, against the 25-image Nayar estimate",
}
_METRICS = {"psnr": ".2f", "rmse": ".4f", "ssim": ".4f", "delta_e": ".2f"}
_HEADINGS = ("setup", "protocol", "method", "PSNR dB", "RMSE", "SSIM", "CIEDE2000")
_TEXT_COLUMNS = 3
_TRAINING_MARKS = {TRUE_LAYERS: "‡", RIGS: "§"}
_SEES_TRUTH = {
    "compensation": "is given the true rig: it shows what the gamut allows, and is no rival",
    "separation": "is no method: it shows how far this reference lies from the truth",
}

Key = TypeVar("Key")


def format_table(rows: Sequence[Row]) -> str:
    """A table per task and reference. Over several setups, each method also gets its means."""
    tables = _by(rows, lambda row: (row.task, row.reference)).values()
    return "\n\n".join(
        [
            *("\n".join(map(_printable, _table_lines(of_table))) for of_table in tables),
            "Scores are simulated, and do not compare with the papers' real rigs.",
        ]
    )


def _table_lines(rows: list[Row]) -> Iterator[str]:
    first = rows[0]
    suite = f"; suite {first.suite}" if first.suite else ""
    yield f"{_TITLES[first.reference]} ({first.convention} convention{suite})"
    if first.task == "separation":
        yield from _separation_lines(rows)
    else:
        yield from _aligned([_HEADINGS, *(cells for cells, *_ in _entries(_sections(rows)))])
    yield from _footnotes(rows)


def _separation_lines(rows: list[Row]) -> Iterator[str]:
    """Methods go by their captures. Groups are columns, and then stand in for the scenes."""
    captures = {row.method: row.captures for row in rows if row.captures}
    rows = sorted(rows, key=lambda row: captures.get(row.method, math.inf))
    scenes, groups, sections = _setups(rows), _groups(rows), _sections(rows)
    has_spread = len(scenes) > 1
    if not has_spread:
        groups = {}
    table = [[*_HEADINGS, "captures", *["SD dB"] * has_spread, *groups]]
    for cells, of_method, setups in _entries(sections[-1:] if groups else sections):
        cells.append(str(captures.get(of_method[0].method, "-")))
        if has_spread:
            cells.append(_spread(of_method, setups))
        for group, of_group in groups.items():
            cells.append(_means([r for r in of_method if r.group == group], _setups(of_group))[0])
        table.append(cells)
    yield from _aligned(table)
    if has_spread:
        yield f"SD is the standard deviation of PSNR over the {len(scenes)} scenes"
    if groups:
        sizes = ", ".join(f"{len(_setups(its))} {group}" for group, its in groups.items())
        yield f"The last columns are the mean PSNR over each group's scenes: {sizes}"


def _sections(rows: list[Row]) -> list[tuple[str, list[Row]]]:
    """Each setup; then, if there are several, each group and the whole."""
    setups = [*_by(rows, lambda row: row.setup).items()]
    groups = [(f"(mean: {name})", of_group) for name, of_group in _groups(rows).items()]
    return [*setups, *groups, ("(mean)", rows)] if len(setups) > 1 else setups


def _entries(
    sections: Sequence[tuple[str, list[Row]]],
) -> Iterator[tuple[list[str], list[Row], set[str]]]:
    """Each line's cells, its rows, and the setups that it should cover."""
    for label, of_section in sections:
        setups = _setups(of_section)
        for protocol, of_protocol in _by(of_section, lambda row: row.protocol).items():
            for rows in _by(of_protocol, lambda row: row.method).values():
                yield [label, protocol, _name(rows), *_means(rows, setups)], rows, setups


def _name(rows: list[Row]) -> str:
    used = (mark for what, mark in _TRAINING_MARKS.items() if any(_used(r, what) for r in rows))
    marks = "*" * any(map(_departs, rows)) + "†" * rows[0].sees_truth + "".join(used)
    return rows[0].method + marks + (f" ({rows[0].label})" if rows[0].label else "")


def _footnotes(rows: list[Row]) -> Iterator[str]:
    for budget, its in _by([*filter(_departs, rows)], lambda row: row.budget).items():
        names = _methods(its)
        whose = f"the budget of {names}" if ", " in names else f"{names}'s budget"
        yield f"* {whose} is {budget}"
    for column in "weights", "settings", "notes":
        for text, its in _by(rows, attrgetter(column)).items():
            if text:
                yield f"{_methods(its)}: {text}"
    for method in dict.fromkeys(row.method for row in rows if row.sees_truth):
        yield f"† {method} {_SEES_TRUTH[rows[0].task]}"
    for what, mark in _TRAINING_MARKS.items():
        if its := [row for row in rows if _used(row, what)]:
            yield f"{mark} {_methods(its)} learned from the {what} of other scenes"
    failures = (f"{row.method} failed on {row.setup}: {row.error}" for row in rows if row.error)
    yield from dict.fromkeys(failures)


def _departs(row: Row) -> bool:
    return row.budget not in ("none", "paper")


def _used(row: Row, what: str) -> bool:
    return what in row.trained_on.split("; ")


def _fault(rows: list[Row], setups: Collection[str]) -> str | None:
    # A mean that skipped some setups would reward missing the hard ones.
    if any(row.status != "ok" for row in rows):
        return "failed"
    return "partial" if len(_setups(rows)) < len(setups) else None


def _means(rows: list[Row], setups: Collection[str]) -> list[str]:
    if fault := _fault(rows, setups):
        return [fault, "-", "-", "-"]
    return [format(fmean(map(attrgetter(name), rows)), spec) for name, spec in _METRICS.items()]


def _spread(rows: list[Row], setups: Collection[str]) -> str:
    psnrs = [row.psnr or 0.0 for row in rows]
    has_one = len(rows) > 1 and not _fault(rows, setups) and all(map(math.isfinite, psnrs))
    return f"{stdev(psnrs):.2f}" if has_one else "-"


def _aligned(cells: Sequence[Sequence[str]]) -> Iterator[str]:
    cells = [[*map(_printable, line)] for line in cells]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        padded = []
        for column, (cell, width) in enumerate(zip(line, widths, strict=True)):
            gap = " " * (width - cell_len(cell))
            padded.append(cell + gap if column < _TEXT_COLUMNS else gap + cell)
        yield "  ".join(padded)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def _methods(rows: Sequence[Row]) -> str:
    return ", ".join(dict.fromkeys(row.method for row in rows))


def _setups(rows: Sequence[Row]) -> set[str]:
    return {row.setup for row in rows}


def _groups(rows: Sequence[Row]) -> dict[str, list[Row]]:
    return _by([row for row in rows if row.group], lambda row: row.group)


def _by(rows: Sequence[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups
