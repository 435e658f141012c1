"""One picture of what the methods did, to look at beside the table."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional

from procam.baselines.separation.protocol import Separated
from procam.benchmark.results import Row
from procam.benchmark.separation import PROTOCOLS
from procam.colour import linear_to_srgb
from procam.files import replacing
from procam.simulator.frames import to_array

MAX_SETUPS = 4
MAX_COLUMNS = 11
PANEL_PX = 240
TITLE_PX = 34
GAP_PX = 6
DOTS_PER_IN = 100
FONT_PT = 14
TILES_SHOWN = 3
TILE_WINDOW_PX = 40

_Line = tuple[str, list[tuple[str, NDArray[np.uint8] | None]]]
"""A label, and titled panels. A method that failed leaves a gap, so that columns line up."""


def pictured(setups: Sequence[str], group_of: Callable[[str], str]) -> list[str]:
    """The few setups to show: the first of each group before the second of any."""
    seen: Counter[str] = Counter()
    ranks = {}
    for name in setups:
        ranks[name] = seen[group_of(name)]
        seen[group_of(name)] += 1
    return sorted(setups, key=ranks.__getitem__)[:MAX_SETUPS]


@dataclass(frozen=True)
class Picture:
    """Thumbnails, kept as files so that a later run can draw them beside its own."""

    folder: Path

    def add_compensation(
        self, setup: str, method: str, seen: Tensor, surface: Tensor, target: Tensor
    ) -> None:
        """The frames are display-encoded ``(1, 3, H, W)``."""
        self._add(surface, setup, "surface")
        self._add(target, setup, "target")
        self._add(seen, setup, "compensation", method)

    def add_separation(
        self, setup: str, method: str, found: Separated, truth: Separated, tiles: Tensor
    ) -> None:
        for layer, estimate, true in zip(PROTOCOLS, found, truth, strict=True):
            self._add(linear_to_srgb(true.clamp(0, 1)), setup, layer)
            self._add(linear_to_srgb(estimate.clamp(0, 1)), setup, layer, method)
        self._add(_side_by_side(tiles), "", "patterns", method)

    def save(self, rows: Sequence[Row], path: Path) -> None:
        """Draw the methods of these rows, if there is anything to show."""
        lines = [*self._compensation_lines(rows), *self._separation_lines(rows)]
        if lines := [part for line in lines for part in _wrapped(line)]:
            with replacing(path) as partial:
                _draw(lines).savefig(partial, format="png")

    def _compensation_lines(self, rows: Sequence[Row]) -> Iterator[_Line]:
        rows = [row for row in rows if row.task == "compensation"]
        for setup, label in self._setups(rows, "target").items():
            methods = dict.fromkeys(row.method for row in rows if row.setup == setup)
            seen = [(name, self._read(setup, "compensation", name)) for name in methods]
            surface, target = ((name, self._read(setup, name)) for name in ("surface", "target"))
            yield label, [surface, *seen, target]

    def _separation_lines(self, rows: Sequence[Row]) -> Iterator[_Line]:
        rows = [row for row in rows if row.task == "separation" and row.captures]
        by_captures = sorted(rows, key=lambda row: row.captures or 0)
        methods = {row.method: row.label or row.method for row in by_captures}.items()
        patterns = [(title, self._read("", "patterns", name)) for name, title in methods]
        yield "tiles", [("", None), *patterns]
        for setup, label in self._setups(rows, PROTOCOLS[0]).items():
            for layer in PROTOCOLS:
                found = [(title, self._read(setup, layer, name)) for name, title in methods]
                yield label, [(f"true {layer}", self._read(setup, layer)), *found]

    def _setups(self, rows: Sequence[Row], panel: str) -> dict[str, str]:
        """Those to show, each with its label."""
        groups = {row.setup: row.group for row in rows}
        with_panels = [name for name in groups if self._path(name, panel).exists()]
        shown = pictured(with_panels, groups.__getitem__)
        return {name: f"{name} ({groups[name]})" if groups[name] else name for name in shown}

    def _add(self, frame: Tensor, *key: str) -> None:
        shrink = min(1.0, PANEL_PX / max(frame.shape[2:]))
        size = [max(1, round(side * shrink)) for side in frame.shape[2:]]
        small = functional.interpolate(frame.to(torch.float32), size, mode="area")
        self.folder.mkdir(exist_ok=True)
        with replacing(self._path(*key)) as partial:
            Image.fromarray(to_array(small[0], np.uint8)).save(partial, format="png")

    def _read(self, *key: str) -> NDArray[np.uint8] | None:
        try:
            with Image.open(self._path(*key)) as image:
                return np.asarray(image.convert("RGB"))
        except OSError:
            return None

    def _path(self, *key: str) -> Path:
        return self.folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.png"


def _side_by_side(tiles: Tensor) -> Tensor:
    """A corner of the panel under each of the first few patterns, with gray for linear light."""
    side, tiles = TILE_WINDOW_PX, tiles[:TILES_SHOWN].clamp(0, 1)
    windows = tiles.tile(math.ceil(side / tiles.shape[2]), math.ceil(side / tiles.shape[3]))
    strip = torch.cat([*functional.pad(windows[..., :side, :side], (0, 2), value=1)], dim=-1)
    margin_px = (TILES_SHOWN - len(tiles)) * (side + 2) // 2 + side // 4
    return functional.pad(strip[None, ..., :-2], (margin_px, margin_px), value=1)


def _wrapped(line: _Line) -> Iterator[_Line]:
    label, panels = line
    columns = math.ceil(len(panels) / math.ceil(len(panels) / MAX_COLUMNS))
    for start in range(0, len(panels), columns):
        if any(frame is not None for _, frame in panels[start : start + columns]):
            yield label, panels[start : start + columns]


def _draw(lines: Sequence[_Line]) -> Figure:
    shapes = [next(f.shape for _, f in panels if f is not None) for _, panels in lines]
    heights_px = [PANEL_PX * min(1, height / width) for height, width, _ in shapes]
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
