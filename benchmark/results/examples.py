"""`examples.png`: one picture of what the methods did, to look at beside the table."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from procam.benchmark.results import Row
from procam.benchmark.results.picture_files import Key, PictureFiles
from procam.files import replacing

MAX_SETUPS = 4
MAX_COLUMNS = 11
PANEL_PX = 240
TITLE_PX = 34
GAP_PX = 6
DOTS_PER_IN = 100
FONT_PT = 14

_Line = tuple[str, list[tuple[str, NDArray[np.uint8] | None]]]
"""A label, and titled panels. A method that failed leaves a gap, so that columns line up."""


def save_examples(files: PictureFiles, rows: Sequence[Row], path: Path) -> None:
    """Draw the methods of these rows, if there is anything to show."""
    lines = [*_compensation_lines(files, rows), *_separation_lines(files, rows)]
    if lines := [part for line in lines for part in _wrapped(line)]:
        with replacing(path) as partial:
            _draw(lines).savefig(partial, format="png")


def _compensation_lines(files: PictureFiles, rows: Sequence[Row]) -> Iterator[_Line]:
    rows = [row for row in rows if row.task == "compensation"]
    for protocol in "closed-loop", "surrogate":
        for setup, label in _setups(files, rows, protocol).items():
            methods = dict.fromkeys(row.method for row in rows if row.setup == setup)
            keys = [
                ("surface", Key("surface", setup)),
                *((name, Key("frame", setup, protocol, name)) for name in methods),
                ("target", Key("frame", setup, protocol)),
            ]
            yield label, [(title, _read(files, key)) for title, key in keys]


def _separation_lines(files: PictureFiles, rows: Sequence[Row]) -> Iterator[_Line]:
    rows = [row for row in rows if row.task == "separation" and row.captures]
    by_captures = sorted(rows, key=lambda row: row.captures or 0)
    methods = {row.method: row.label or row.method for row in by_captures}.items()
    patterns = [(title, _read(files, Key("patterns", method=name))) for name, title in methods]
    yield "tiles", [("", None), *patterns]
    for setup, label in _setups(files, rows, "direct").items():
        for layer in "direct", "global":
            named = [("", f"true {layer}"), *methods]
            keys = ((title, Key("frame", setup, layer, name)) for name, title in named)
            yield label, [(title, _read(files, key)) for title, key in keys]


def _setups(files: PictureFiles, rows: Sequence[Row], protocol: str) -> dict[str, str]:
    """The few to show, with their labels: the first of each group before the second of any."""
    groups = {row.setup: row.group for row in rows}
    seen: Counter[str] = Counter()
    ranks = {}
    for name, group in groups.items():
        if files.find(Key("frame", name, protocol)):
            ranks[name] = seen[group]
            seen[group] += 1
    shown = sorted(ranks, key=ranks.__getitem__)[:MAX_SETUPS]
    return {name: f"{name} ({groups[name]})" if groups[name] else name for name in shown}


def _read(files: PictureFiles, key: Key) -> NDArray[np.uint8] | None:
    try:
        with Image.open(files.find(key) or files.path(key)) as image:
            image.thumbnail((PANEL_PX, PANEL_PX))
            return np.asarray(image.convert("RGB"))
    except OSError:
        return None


def _wrapped(line: _Line) -> Iterator[_Line]:
    label, panels = line
    columns = math.ceil(len(panels) / math.ceil(len(panels) / MAX_COLUMNS))
    for start in range(0, len(panels), columns):
        if any(frame is not None for _, frame in panels[start : start + columns]):
            yield label, panels[start : start + columns]


def _draw(lines: Sequence[_Line]) -> Figure:
    aspects = ([len(f) / f.shape[1] for _, f in panels if f is not None] for _, panels in lines)
    heights_px = [PANEL_PX * min(1, *of_line) for of_line in aspects]
    width_px = TITLE_PX + max(len(panels) for _, panels in lines) * (PANEL_PX + GAP_PX)
    height_px = sum(heights_px) + len(lines) * TITLE_PX + GAP_PX
    figure = Figure((width_px / DOTS_PER_IN, height_px / DOTS_PER_IN), DOTS_PER_IN)
    bottom_px = height_px
    for (label, panels), line_px in zip(lines, heights_px, strict=True):
        bottom_px -= TITLE_PX + line_px
        middle = TITLE_PX / 2 / width_px, (bottom_px + line_px / 2) / height_px
        figure.text(*middle, **_fitted(label, line_px), rotation=90, ha="center", va="center")
        for column, (title, frame) in enumerate(panels):
            left_px = TITLE_PX + column * (PANEL_PX + GAP_PX)
            box = np.divide((left_px, bottom_px, PANEL_PX, line_px), (width_px, height_px) * 2)
            axes = figure.add_axes(tuple(box))
            axes.set_axis_off()
            axes.text(
                0.5,
                1,
                **_fitted(title, PANEL_PX),
                ha="center",
                va="bottom",
                transform=axes.transAxes,
            )
            if frame is not None:
                axes.imshow(frame)
    return figure


def _fitted(text: str, room_px: float) -> dict[str, Any]:
    """The arguments that make a text as large as its room allows."""
    # A letter is about 0.8 pixels wide per point.
    size_pt = min(FONT_PT, room_px / (0.8 * max(1, len(text))))
    return {"s": text, "fontsize": size_pt, "parse_math": False}
