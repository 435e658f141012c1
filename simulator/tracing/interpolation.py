"""U: how a node takes its coarser light from the nodes around it on the next level.

Only those count that face the same way and lie in the same plane, so none bleeds across an edge.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
import torch
from numpy.typing import NDArray

from procam.simulator.pyramid import Pyramid
from procam.simulator.sparse import SparseMap
from procam.simulator.tracing import keys
from procam.simulator.tracing.kernels import Array, Rows, integer, integers, number
from procam.simulator.tracing.lobes import DIFFUSE, GLOSS

NORMAL_SIGMA, LEAST_NORMAL_SIGMA = 0.2, 0.02
PLANE_SIGMA_CELLS = 0.5
PARENT_WEIGHT = 1e-3
"""The node that holds this one always counts a little, so that no node is left without light."""
NEGLIGIBLE_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Level:
    """The nodes of one level of the camera's pyramid."""

    keys: NDArray[np.int64]
    """Rising."""
    area_px: NDArray[np.float32]
    part: NDArray[np.int64]
    means: NDArray[np.float32]
    """``(9, nodes)``: place in the image, position, normal, and the side of a pixel in metres."""

    def rows(self, alpha: NDArray[np.floating]) -> Rows:
        """For ``_Node``. ``alpha`` is that of each part's gloss."""
        lobe = keys.split_node(self.keys)[2]
        sigma = np.where(lobe == GLOSS, alpha[self.part], 1).clip(LEAST_NORMAL_SIGMA, NORMAL_SIGMA)
        return Rows.of(self.means.T, self.area_px, self.part, lobe, sigma)


class _Node:
    def __init__(self, rows: Rows, index: Array) -> None:
        *means, self.pixel_m, self.area_px, self.part, self.lobe, self.sigma = rows.fetch(index)
        self.xy_px = mi.Vector2f(means[:2])
        self.position_m, self.normal = mi.Vector3f(means[2:5]), mi.Vector3f(means[5:])

    def affinity(self, other: "_Node", cell_px: Array) -> tuple[Array, Array]:
        """How near ``other`` is, in 0..1, and whether its light is of the same kind."""
        # Only diffuse light is the same whichever part it falls on.
        alike = (self.lobe == other.lobe) & ((self.lobe == DIFFUSE) | (self.part == other.part))
        turned = dr.squared_norm(other.normal - self.normal) / dr.square(self.sigma)
        lifted_m = dr.dot(other.position_m - self.position_m, self.normal)
        lifted = dr.square(lifted_m / (PLANE_SIGMA_CELLS * cell_px * self.pixel_m))
        tent = dr.maximum(1 - dr.abs(other.xy_px - self.xy_px) / cell_px, 0)
        return tent.x * tent.y * dr.exp(-(turned + lifted) / 2), alike


def interpolation(
    finer: Rows,
    coarser: Rows,
    coarser_keys: NDArray[np.int64],
    parents: NDArray[np.intp],
    pyramid: Pyramid,
    level: int,
) -> SparseMap:
    """Each ``finer`` node's light as a weighted mean of the nodes in the four nearest cells."""
    cells = np.arange(pyramid.starts[level], pyramid.starts[level + 1] + 1)
    first_node = integers(np.searchsorted(coarser_keys, keys.node(cells, 0, 0)))
    cell_px, parent = number(2**level), integers(parents)
    size = mi.Vector2i(integer(pyramid.widths[level]), integer(pyramid.heights[level]))
    node = _Node(finer, dr.arange(mi.UInt32, len(parents)))

    # Cells side by side hold consecutive nodes, so the four hold an upper run and a lower one.
    corner = mi.Vector2i(dr.floor(node.xy_px / cell_px - 0.5))
    low, high = dr.clip(corner, 0, size - 1), dr.clip(corner + 1, 0, size - 1)
    start, upper_end, lower_start, end = (
        dr.gather(mi.UInt32, first_node, mi.UInt32(y * size.x + x))
        for y in (low.y, high.y)
        for x in (low.x, high.x + 1)
    )

    def fold(visit: Callable[..., Any], least: Array, *state: Array) -> Any:
        """Pass ``state`` through ``visit(column, weight, kept, *state)`` for each neighbour."""

        def step(column: Array, *state: Array) -> tuple[Array, ...]:
            column = dr.select(column == upper_end, lower_start, column)
            other, is_parent = _Node(coarser, column), column == parent
            affinity, alike = node.affinity(other, cell_px)
            weight = (affinity + dr.select(is_parent, PARENT_WEIGHT, 0)) * other.area_px
            return column + 1, *visit(column, weight, is_parent | alike & (weight >= least), *state)

        return dr.while_loop((mi.UInt32(start), *state), lambda column, *_: column < end, step)[1:]

    def measure(_: Array, weight: Array, kept: Array, total: Array, count: Array) -> Any:
        return dr.select(kept, total + weight, total), dr.select(kept, count + 1, count)

    least = NEGLIGIBLE_SHARE * fold(measure, mi.Float(0), mi.Float(0), mi.UInt32(0))[0]
    total, count = fold(measure, least, mi.Float(0), mi.UInt32(0))
    dr.eval(least, total, count)
    ends = dr.cumsum(count)
    row_starts = np.append(0, ends.numpy())
    columns, weights = (dr.empty(kind, int(row_starts[-1])) for kind in (mi.Int32, mi.Float))

    def write(column: Array, weight: Array, kept: Array, entry: Array) -> tuple[Array]:
        dr.scatter(columns, mi.Int32(column), entry, kept)
        dr.scatter(weights, weight / total, entry, kept)
        return (dr.select(kept, entry + 1, entry),)

    fold(write, least, ends - count)
    dr.eval(columns, weights)
    return SparseMap(*map(torch.tensor, (row_starts, columns.numpy(), weights.numpy()[None])))
