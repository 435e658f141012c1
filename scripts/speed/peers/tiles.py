"""Small squares of a camera's frame, so that a fair sample of it is cheap to path-trace.

Squares, not single pixels, since the camera's blur removes much of a path tracer's noise.
"""

from dataclasses import dataclass
from typing import Any, Self

import drjit as dr
import mitsuba as mi
import numpy as np
import torch
from torch import Tensor

SIDE_PX = 8
MARGIN_PX = 1
"""Left out of every error, since the blur mixes in what lies outside."""
Window = tuple[slice, slice]


@dataclass(frozen=True)
class Tiles:
    corners_px: Tensor
    """``(count, 2)``: a row and a column. No two tiles overlap."""

    @classmethod
    def within(cls, window: Window, count: int, rng: np.random.Generator) -> Self:
        """On a lattice that is shifted at random. ``count`` must leave it room for that."""
        axes = (
            torch.arange(span.start + rng.integers(SIDE_PX), span.stop - SIDE_PX + 1, SIDE_PX)
            for span in window
        )
        corners = torch.cartesian_prod(*axes)
        return cls(corners[rng.choice(len(corners), count, replace=False)])

    def film(self, frame: Tensor) -> Tensor:
        """What a ``tiled`` camera would hold of ``frame``, ``(1, 3, H, W)``."""
        return frame[0][:, *self._pixels(0)].flatten(1, 2).cpu()

    def pasted(self, film: Tensor, frame: Tensor) -> Tensor:
        """A copy of ``frame`` with what a ``tiled`` camera rendered."""
        frame = frame.clone()
        frame[0][:, *self._pixels(0)] = film.to(frame).unflatten(1, (-1, SIDE_PX))
        return frame

    def cut(self, frame: Tensor) -> Tensor:
        """Without their margins: ``(3, rows, columns, count)``."""
        return frame[0][:, *self._pixels(MARGIN_PX)].movedim(1, -1).cpu()

    def _pixels(self, margin_px: int) -> tuple[Tensor, Tensor]:
        steps = torch.arange(margin_px, SIDE_PX - margin_px)
        rows, columns = self.corners_px.T[..., None, None]
        return rows + steps[:, None], columns + steps


def room(window: Window) -> int:
    """How many tiles always fit."""
    rows, columns = ((span.stop - span.start + 1) // SIDE_PX - 1 for span in window)
    return rows * columns


def tiled(camera: Any, count: int, sampler: str) -> Any:
    """A sensor that sees through ``camera`` only the tiles that it is aimed at, in a column."""

    class Tiled(mi.Sensor):
        def __init__(self) -> None:
            film = {"width": SIDE_PX, "height": SIDE_PX * count, "filter": {"type": "box"}}
            properties = mi.Properties()
            properties["film"] = mi.load_dict({"type": "hdrfilm"} | film)
            properties["sampler"] = mi.load_dict({"type": sampler})
            super().__init__(properties)
            self.m_needs_sample_3 = camera.needs_aperture_sample()

        def aim(self, tiles: Tiles) -> None:
            self.corners_px = mi.Float(tiles.corners_px.flip(1).float().flatten().numpy())

        def sample_ray_differential(
            self, time: Any, sample1: Any, sample2: Any, sample3: Any, active: Any = True
        ) -> tuple[Any, Any]:
            tile = dr.minimum(dr.floor(sample2.y * count), count - 1)
            inside = mi.Point2f(sample2.x, sample2.y * count - tile)
            at_px = dr.gather(mi.Point2f, self.corners_px, mi.UInt32(tile)) + SIDE_PX * inside
            on_film = at_px / mi.ScalarVector2f(camera.film().size())
            return camera.sample_ray_differential(time, sample1, on_film, sample3, active)

        def bbox(self) -> Any:
            return camera.bbox()

    return Tiled()
