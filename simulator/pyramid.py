"""Numbering for the cells of an image pyramid, in which level l has cells of 2^l pixels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Pyramid:
    """Cells are numbered level by level from the finest, and row by row within a level."""

    width_px: int
    height_px: int
    levels: int

    @classmethod
    def down_to(cls, cells_across: int, width_px: int, height_px: int) -> "Pyramid":
        """The pyramid whose top has about ``cells_across``² cells."""
        top = round(np.log2(np.sqrt(width_px * height_px) / cells_across))
        return cls(width_px, height_px, max(top, 0) + 1)

    @property
    def widths(self) -> NDArray[np.int64]:
        return -(-self.width_px >> np.arange(self.levels))

    @property
    def heights(self) -> NDArray[np.int64]:
        return -(-self.height_px >> np.arange(self.levels))

    @property
    def starts(self) -> NDArray[np.int64]:
        """The first cell of each level, then the number of cells in all."""
        return np.concatenate([[0], np.cumsum(self.widths * self.heights)])
