"""One picture of what the methods did, to look at beside the table."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from procam.files import replacing
from procam.simulator.frames import to_array

MAX_SETUPS = 4
PANEL_IN = 2.8
DOTS_PER_IN = 120


class Picture:
    """Rows of titled camera frames, for the first few setups. It keeps only thumbnails."""

    def __init__(self) -> None:
        self._setups: dict[str, dict[str, dict[str, NDArray[np.uint8]]]] = {}

    def __bool__(self) -> bool:
        return bool(self._setups)

    def add(self, setup: str, row: str, title: str, frame: Tensor, *, last: bool = False) -> None:
        """Put a display-encoded ``(1, 3, H, W)`` in a row. A known title moves only if ``last``."""
        if setup not in self._setups and len(self._setups) == MAX_SETUPS:
            return
        shrink = min(1.0, PANEL_IN * DOTS_PER_IN / max(frame.shape[2:]))
        size = [max(1, round(side * shrink)) for side in frame.shape[2:]]
        small = functional.interpolate(frame.to(torch.float32), size, mode="area")
        panels = self._setups.setdefault(setup, defaultdict(dict))[row]
        if last:
            panels.pop(title, None)
        panels[title] = to_array(small[0], np.uint8)

    def save(self, path: Path) -> None:
        rows = [
            (f"{setup}: {row}", panels)
            for setup, of_setup in self._setups.items()
            for row, panels in of_setup.items()
        ]
        columns = max(len(panels) for _, panels in rows)
        shapes = [next(iter(panels.values())).shape for _, panels in rows]
        heights = [PANEL_IN * min(1, height / width) + 0.3 for height, width, _ in shapes]
        figure = Figure((PANEL_IN * columns + 0.3, sum(heights)), DOTS_PER_IN, layout="constrained")
        grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
        for y, (label, panels) in enumerate(rows):
            for x, (title, frame) in enumerate(panels.items()):
                axes = figure.add_subplot(grid[y, x], xticks=[], yticks=[], frame_on=False)
                axes.imshow(frame)
                axes.set_title(title, fontsize=11, parse_math=False)
                axes.set_ylabel("" if x else label, fontsize=11, parse_math=False)
        with replacing(path) as partial:
            figure.savefig(partial, format="png")
