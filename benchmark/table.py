"""Results as plain text, with the labels that must travel with the numbers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import TypeVar

from rich.cells import cell_len

from procam.benchmark.results import Row

_TITLES = {
    "compensation": "Compensation, on display-encoded values",
    "separation": "Separation, on linear values, against the true layers",
}
_METRICS = {"psnr": ".2f", "rmse": ".4f", "ssim": ".4f", "delta_e": ".2f"}
_HEADINGS = ("setup", "protocol", "method", "PSNR dB", "RMSE", "SSIM", "CIEDE2000")
_TEXT_COLUMNS = 3

Key = TypeVar("Key")


def format_table(rows: Sequence[Row]) -> str:
    """A table per task. Over several setups, each method also gets its mean."""
    tables = ["\n".join(_task_lines(group)) for group in _by(rows, lambda row: row.task).values()]
    return "\n\n".join(
        [*tables, "Scores are simulated, and do not compare with the papers' real rigs."]
    )


def _task_lines(rows: list[Row]) -> Iterator[str]:
    first = rows[0]
    suite = f"; suite {first.suite}" if first.suite else ""
    yield _printable(f"{_TITLES[first.task]} ({first.convention} convention{suite})")

    cells: list[Sequence[str]] = [_HEADINGS]
    setups = _by(rows, lambda row: row.setup)
    groups = [*setups.items(), ("(mean)", rows)] if len(setups) > 1 else [*setups.items()]
    for setup, of_setup in groups:
        for protocol, of_protocol in _by(of_setup, lambda row: row.protocol).items():
            for method, of_method in _by(of_protocol, lambda row: row.method).items():
                mark = "*" * any(map(_departs, of_method)) + "†" * of_method[0].sees_truth
                cells.append([_printable(setup), protocol, method + mark, *_means(of_method)])
    yield from _aligned(cells)

    for method, budget in dict.fromkeys((row.method, row.budget) for row in rows if _departs(row)):
        yield f"* {method}'s budget is {budget}"
    sources = (f"{row.method}: {row.weights}" for row in rows if row.weights)
    yield from map(_printable, dict.fromkeys(sources))
    for method in dict.fromkeys(row.method for row in rows if row.sees_truth):
        yield f"† {method} is given the true rig: it shows what the gamut allows, and is no rival"
    failures = (f"{row.method} failed on {row.setup}: {row.error}" for row in rows if row.error)
    yield from map(_printable, dict.fromkeys(failures))


def _departs(row: Row) -> bool:
    return row.budget not in ("none", "paper")


def _means(rows: list[Row]) -> list[str]:
    # A mean that skipped the failures would reward failing on the hard setups.
    if any(row.status != "ok" for row in rows):
        return ["failed", "-", "-", "-"]
    return [
        format(fmean(getattr(row, name) for row in rows), spec) for name, spec in _METRICS.items()
    ]


def _aligned(cells: list[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        padded = []
        for column, (cell, width) in enumerate(zip(line, widths, strict=True)):
            gap = " " * (width - cell_len(cell))
            padded.append(cell + gap if column < _TEXT_COLUMNS else gap + cell)
        yield "  ".join(padded)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def _by(rows: Sequence[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups
