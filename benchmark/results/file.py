"""`results.csv`: one row per setup, method, protocol and seed, in this format or an earlier one."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import fields, replace
from operator import attrgetter
from os import PathLike
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from procam.benchmark.results.row import FORMAT_VERSION, Row
from procam.benchmark.results.scores import SCORES
from procam.errors import ProcamError
from procam.files import replacing

RESULTS = "results.csv"
MAX_FILE_MIB = 256
_FORMULA = re.compile(r"'*\s*[-=+@]")
"""Apostrophes count, so that reading can tell a name's own from the one that was added."""
_ROW = TypeAdapter(Row)
_COLUMNS = tuple(column.name for column in fields(Row))
_TEXT_COLUMNS = {
    column.name for column in fields(Row) if column.type is str or column.default == ""
}
_LAST_COLUMNS = {"1": "error", "2": "label"}
"""Of the earlier versions."""


def write_results(rows: Iterable[Row], path: Path) -> None:
    """Write the whole file at once, so that a reader or a kill never meets half a row."""
    with replacing(path) as partial:
        partial.write_text(results_text(rows), encoding="utf-8", newline="")


def results_text(rows: Iterable[Row]) -> str:
    return csv_text([_COLUMNS, *map(attrgetter(*_COLUMNS), rows)])


def csv_text(lines: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, line) for line in lines)
    return text.getvalue()


def read_results(path: str | PathLike[str]) -> list[Row]:
    """The rows of a ``results.csv`` of this or an earlier version, in this version's form."""
    path, fix = Path(path), "name a results.csv as `procam bench` wrote it"
    if not path.is_file():
        raise ProcamError(f"{path}: no such file; {fix}")
    if path.stat().st_size > MAX_FILE_MIB * 2**20:
        raise ProcamError(f"{path}: is over {MAX_FILE_MIB} MiB; {fix}")
    with path.open(newline="", encoding="utf-8-sig") as file:
        lines = csv.DictReader(file)
        try:
            return [_row(cells) for cells in lines if any(cells.values())]
        except UnicodeDecodeError:
            raise ProcamError(f"{path}: is not UTF-8; {fix}, or save it as CSV UTF-8") from None
        except (ValueError, csv.Error) as error:
            cause = str(error)
            if isinstance(error, ValidationError):
                first = error.errors()[0]
                cause = f"{first['loc'][0]}: is {str(first['input'] or '')[:40]!r}: {first['msg']}"
            raise ProcamError(f"{path}: line {lines.line_num}: {cause}; {fix}") from None


def _row(cells: dict[str, str]) -> Row:
    version = cells.get("format_version") or ""
    if version.isdecimal() and int(version) > FORMAT_VERSION:
        raise ValueError(f"format_version {version} is newer than this procam reads")
    # A resumed run rewrites the file, and would drop a column that the user added.
    if unknown := [name for name in cells if name and name not in _COLUMNS]:
        if len(cells) < 3 and (separator := re.search(r"[;\t|]", unknown[0])):
            raise ValueError(f"the cells are separated by {separator[0]!r}, not by commas")
        raise ValueError(f"the header has the unknown column {unknown[0][:40]!r}")
    if None in cells or None in cells.values():
        raise ValueError("has another number of cells than the header")
    # A default in its place could rank an oracle, or an unverified score.
    owed = _COLUMNS[: _COLUMNS.index(_LAST_COLUMNS.get(version, _COLUMNS[-1])) + 1]
    if missing := [name for name in owed if name not in cells]:
        raise ValueError(f"the header lacks the column {missing[0]!r}")
    values = {name: _value(name, cell) for name, cell in cells.items()}
    row = _ROW.validate_python(values | {"format_version": FORMAT_VERSION})
    scores = [getattr(row, name) for name in SCORES]
    if row.status == "ok" and None in scores:
        raise ValueError("is ok, yet lacks a score")
    if row.status == "ok" and any(score != score for score in scores):
        raise ValueError("is ok, yet a score is NaN")
    # Version 1 had one reference, and no column for it.
    return replace(row, reference=row.reference or "truth") if row.task == "separation" else row


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _value(column: str, cell: str) -> object:
    if column in _TEXT_COLUMNS:
        return cell.removeprefix("'") if _FORMULA.match(cell) else cell
    # A spreadsheet saves a count of 12 digits as 1.23457E+11.
    return float(cell) if re.fullmatch(r"[\d.]+E\+\d+", cell) else cell or None
