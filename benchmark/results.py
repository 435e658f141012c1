"""`results.csv`: one row per setup, method and protocol, with all that is needed to repeat it."""

import csv
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Literal

from procam.files import replacing
from procam.metrics import Convention

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Row:
    """The fields are the file's columns, which `docs/benchmark.md` describes."""

    task: str
    setup: str
    method: str
    protocol: str
    status: Literal["ok", "failed"] = "failed"
    psnr: float | None = None
    rmse: float | None = None
    ssim: float | None = None
    delta_e: float | None = None
    convention: Convention
    budget: str
    steps: int | None
    weights: str = ""
    sees_truth: bool = False
    clipped_share: float | None = None
    captures: int | None = None
    parameters: int | None = None
    flops: int | None = None
    fit_s: float | None = None
    frame_s: float | None = None
    peak_memory_mb: float | None = None
    seed: int
    suite: str
    renderer: str
    data_hash: str
    versions: str
    device: str
    format_version: int = FORMAT_VERSION
    error: str = ""


def write_results(rows: Iterable[Row], path: Path) -> None:
    """Write the whole file at once, so that a reader or a kill never meets half a row."""
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(column.name for column in fields(Row))
        writer.writerows(map(_inert, astuple(row)) for row in rows)


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
