"""Markdown tables, and the text of their cells."""

from collections.abc import Iterable

Row = dict[str, object]
"""Cells by their columns' headings."""


def table(rows: Iterable[Row]) -> str:
    rows = list(rows)
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [headings, ["---"] * len(headings)]
    lines += [[str(row.get(heading, "")) for heading in headings] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def rounded(value: float) -> str:
    """To three digits, without an exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def duration(seconds: float) -> str:
    return f"{rounded(seconds * 1000)} ms" if abs(seconds) < 0.1 else f"{rounded(seconds)} s"


def size(count_bytes: float) -> str:
    return f"{count_bytes / 1e9:.2f} GB" if count_bytes >= 1e8 else f"{count_bytes / 1e6:.0f} MB"


def times(ratio: float) -> str:
    return f"{rounded(ratio)}×" if ratio >= 100 else f"{ratio:.1f}×"
