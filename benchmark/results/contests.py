"""Which rows were scored on the same data in the same way, wherever they were run."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from procam.benchmark.results import Row
from procam.descriptions import read_toml


def contests(rows: Iterable[Row]) -> list[list[Row]]:
    """The rows in groups. Those of different groups must never be ranked together.

    A group has one task, suite, dataset, origin, convention and reference. Budgets may still
    differ inside it. Rows from before ``data_id`` get one where it can be known.
    """
    groups: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for row in identified(list(rows)):
        key = row.task, row.suite, row.data_id, row.origin, row.convention, row.reference
        groups[key].append(row)
    return [part for group in groups.values() for part in _by_files(group)]


def identified(rows: list[Row]) -> list[Row]:
    """The rows, with a ``data_id`` for those that lack one and share their files with one.

    A suite's name proves nothing, since a copy of its file may be edited.
    """
    published = read_toml(Path(__file__).with_name("published.toml"))
    known = {start: data_id for data_id, starts in published.items() for start in starts}
    known |= {row.data_hash[:16]: row.data_id for row in rows if row.data_id}
    return [
        row if row.data_id else replace(row, data_id=known.get(row.data_hash[:16], ""))
        for row in rows
    ]


def _by_files(group: list[Row]) -> list[list[Row]]:
    """Where no description fixes the data, a setup's files must be the same in all its rows."""
    if group[0].data_id and group[0].origin != "twin":
        return [group]
    parts: list[tuple[dict[str, str], list[Row]]] = []
    for row in group:
        same = (part for part in parts if part[0].get(row.setup) == row.data_hash)
        free = (part for part in reversed(parts) if row.setup not in part[0])
        if (found := next(same, None) or next(free, None)) is None:
            parts.append(found := ({}, []))
        found[0][row.setup] = row.data_hash
        found[1].append(row)
    return [rows for _, rows in parts]
