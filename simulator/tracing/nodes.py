"""The pieces of visible surface that receive pooled light, and how it returns to the pixels.

Nodes gather light that *arrives*, before the surface's own colour, so texture stays sharp. Each
takes its coarser light from the nodes around it on the next level that face the same way and
lie in the same plane, so none bleeds across an edge.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from procam.simulator.lens import Lens
from procam.simulator.pyramid import Pyramid
from procam.simulator.scene.parts import Part
from procam.simulator.sparse import SparseMap
from procam.simulator.tracing import keys
from procam.simulator.tracing.lobes import DIFFUSE, GLOSS
from procam.simulator.tracing.sums import Sums
from procam.simulator.transport import Unpooling

NORMAL_SIGMA = 0.2
PLANE_SIGMA_CELLS = 0.5
NEGLIGIBLE_SHARE = 0.02
NODES_PER_CHUNK = 2**17

# The columns of a level's `means`.
_XY, _POSITION, _NORMAL, _PIXEL_M = slice(0, 2), slice(2, 5), slice(5, 8), 8


@dataclass(frozen=True, eq=False)
class _Level:
    keys: NDArray[np.int64]
    area_px: NDArray[np.float32]
    part: NDArray[np.int64]
    means: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Nodes:
    keys: NDArray[np.int64]
    """Rising, and so finest level first."""
    area_px: NDArray[np.float32]
    unpooling: Unpooling


def build_nodes(fragments: Sums, parts: Sequence[Part], lens: Lens, pyramid: Pyramid) -> Nodes:
    """From the sums of 1, depth, normal and albedo over each fragment that the camera sees."""
    materials = [part.material for part in parts]
    weights = np.array(
        [(m.diffuse_weight, m.gloss_weight, m.transmission_weight) for m in materials]
    )
    metal = np.array([material.metal for material in materials])
    alpha = np.array([material.alpha for material in materials])

    fragment, lobe = np.nonzero(weights[keys.split_fragment(fragments.keys)[2]])
    pixel, patch, part = keys.split_fragment(fragments.keys[fragment])
    area_px, depth_m, normal, albedo = np.split(fragments.values[fragment], [1, 2, 5], axis=1)
    depth_m, normal = depth_m / area_px, normal / area_px
    xy = np.stack(np.divmod(pixel, lens.width_px)[::-1], axis=1) + 0.5
    means = np.column_stack(
        [xy, _rays(lens)[pixel] * depth_m, normal, depth_m / np.mean(lens.focal_px)]
    ).astype(np.float32)
    pieces = _Level(keys.node(pixel, patch, lobe), area_px[:, 0], part, means)
    finest, node = _pooled(pieces, pieces.keys)
    colour = weights[part, lobe, None] * np.where(
        ((lobe != GLOSS) | metal[part])[:, None], albedo, area_px
    )
    steps = [sparse_map(pixel, node, colour, lens.width_px * lens.height_px)]

    levels = [finest]
    for level in range(1, pyramid.levels):
        finer = levels[-1]
        cell, patch, lobe = keys.split_node(finer.keys)
        y, x = np.divmod(cell - pyramid.starts[level - 1], pyramid.widths[level - 1])
        cell = pyramid.starts[level] + (y >> 1) * pyramid.widths[level] + (x >> 1)
        coarser, parent = _pooled(finer, keys.node(cell, patch, lobe))
        steps.append(_interpolation(finer, coarser, parent, pyramid, level, alpha))
        levels.append(coarser)
    return Nodes(
        np.concatenate([level.keys for level in levels]),
        np.concatenate([level.area_px for level in levels]),
        Unpooling(steps),
    )


def sparse_map(
    rows: NDArray[np.integer], columns: NDArray[np.integer], weights: NDArray, row_count: int
) -> SparseMap:
    """From NumPy entries, with ``weights`` as ``(entries, channels)``."""
    by_channel = torch.from_numpy(np.ascontiguousarray(weights.T, dtype=np.float32))
    return SparseMap.from_entries(
        torch.from_numpy(rows), torch.from_numpy(columns), by_channel, row_count
    )


def _rays(lens: Lens) -> NDArray[np.float32]:
    x_px, y_px = np.meshgrid(np.arange(lens.width_px) + 0.5, np.arange(lens.height_px) + 0.5)
    # Distortion hardly changes whether neighbours lie in a plane, and undoing it is slow.
    return replace(lens, distortion=()).directions(x_px, y_px).reshape(-1, 3).astype(np.float32)


def _pooled(finer: _Level, new_keys: NDArray[np.int64]) -> tuple[_Level, NDArray[np.intp]]:
    """The nodes that ``finer`` makes when grouped by ``new_keys``, and each one's group."""
    unique, first, group = np.unique(new_keys, return_index=True, return_inverse=True)
    area_px = np.bincount(group, finer.area_px, len(unique))
    sums = [np.bincount(group, column * finer.area_px, len(unique)) for column in finer.means.T]
    means = (np.stack(sums, axis=1) / area_px[:, None]).astype(np.float32)
    return _Level(unique, area_px.astype(np.float32), finer.part[first], means), group


def _interpolation(
    finer: _Level,
    coarser: _Level,
    parent: NDArray[np.intp],
    pyramid: Pyramid,
    level: int,
    alpha: NDArray[np.floating],
) -> SparseMap:
    """U: each finer node's light as a weighted mean of the nodes in the four nearest cells."""
    cell_px, size = 2**level, np.array([pyramid.widths[level], pyramid.heights[level]])
    cells = np.arange(pyramid.starts[level], pyramid.starts[level + 1] + 1)
    first_node = np.searchsorted(coarser.keys, keys.node(cells, 0, 0))
    finer_lobe, coarser_lobe = (keys.split_node(nodes.keys)[2] for nodes in (finer, coarser))
    entries = []
    for start in range(0, len(finer.keys), NODES_PER_CHUNK):
        child = np.arange(start, min(start + NODES_PER_CHUNK, len(finer.keys)))
        corner = np.floor(finer.means[child, _XY] / cell_px - 0.5).astype(np.int64)
        near = corner[:, None] + [(0, 0), (1, 0), (0, 1), (1, 1)]
        inside = ((near >= 0) & (near < size)).all(axis=2)
        cell = (near[..., 1] * size[0] + near[..., 0])[inside]
        count = first_node[cell + 1] - first_node[cell]
        row = np.repeat(np.repeat(child, inside.sum(axis=1)), count)
        column = np.arange(len(row)) + np.repeat(first_node[cell] - np.cumsum(count) + count, count)
        # Only diffuse light is the same whichever part it falls on.
        same_kind = (finer_lobe[row] == DIFFUSE) | (finer.part[row] == coarser.part[column])
        same_kind = (same_kind & (finer_lobe[row] == coarser_lobe[column])) | (
            parent[row] == column
        )
        row, column = row[same_kind], column[same_kind]

        mine = finer.means[row]
        apart = coarser.means[column] - mine
        sigma = np.where(finer_lobe[row] == GLOSS, alpha[finer.part[row]], 1).clip(
            0.02, NORMAL_SIGMA
        )
        turned = np.einsum("ij,ij->i", apart[:, _NORMAL], apart[:, _NORMAL]) / sigma**2
        lifted = np.einsum("ij,ij->i", apart[:, _POSITION], mine[:, _NORMAL])
        lifted = (lifted / (PLANE_SIGMA_CELLS * cell_px * mine[:, _PIXEL_M])) ** 2
        tent = (1 - np.abs(apart[:, _XY]) / cell_px).clip(0)
        weight = tent[:, 0] * tent[:, 1] * np.exp(-(turned + lifted) / 2)
        weight = (weight + 1e-3 * (parent[row] == column)) * coarser.area_px[column]
        kept = weight >= NEGLIGIBLE_SHARE * np.bincount(row - start, weight)[row - start]
        kept |= parent[row] == column
        row, column, weight = row[kept], column[kept], weight[kept]
        entries.append((row, column, weight / np.bincount(row - start, weight)[row - start]))
    row, column, weight = map(np.concatenate, zip(*entries, strict=True))
    return sparse_map(row, column, weight[:, None], len(finer.keys))
