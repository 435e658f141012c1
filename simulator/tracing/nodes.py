"""The pieces of visible surface that receive pooled light, and how it returns to the pixels.

Nodes gather light that *arrives*, before the surface's own colour, so texture stays sharp.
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
from procam.simulator.tracing.interpolation import Level, interpolation
from procam.simulator.tracing.lobes import GLOSS
from procam.simulator.tracing.sums import Sums
from procam.simulator.transport import Unpooling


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
    sums = np.ascontiguousarray(fragments.values.take(fragment, axis=0).T)
    area_px, albedo = sums[0], sums[5:]
    y, x = np.divmod(pixel, lens.width_px)
    xy_px, depth_m = np.stack([x, y]) + 0.5, sums[1] / area_px
    # Distortion hardly changes whether neighbours lie in a plane, and undoing it is slow.
    rays = replace(lens, distortion=()).directions(*xy_px).T
    means = [xy_px, rays * depth_m, sums[2:5] / area_px, depth_m / np.mean(lens.focal_px)]
    pieces = Level(keys.node(pixel, patch, lobe), area_px, part, np.vstack(means, dtype="f4"))
    finest, node = _pooled(pieces, pieces.keys)
    colour = weights[part, lobe] * np.where((lobe != GLOSS) | metal[part], albedo, area_px)
    steps = [sparse_map(pixel, node, colour.T, lens.width_px * lens.height_px)]

    levels, rows = [finest], finest.rows(alpha)
    for level in range(1, pyramid.levels):
        cell, patch, lobe = keys.split_node(levels[-1].keys)
        y, x = np.divmod(cell - pyramid.starts[level - 1], pyramid.widths[level - 1])
        cell = pyramid.starts[level] + (y >> 1) * pyramid.widths[level] + (x >> 1)
        coarser, parents = _pooled(levels[-1], keys.node(cell, patch, lobe))
        levels.append(coarser)
        finer_rows, rows = rows, coarser.rows(alpha)
        steps.append(interpolation(finer_rows, rows, coarser.keys, parents, pyramid, level))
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


def _pooled(finer: Level, new_keys: NDArray[np.int64]) -> tuple[Level, NDArray[np.intp]]:
    """The nodes that ``finer`` makes when grouped by ``new_keys``, and each one's group."""
    unique, first, group = np.unique(new_keys, return_index=True, return_inverse=True)
    area_px = np.bincount(group, finer.area_px, len(unique))
    means = [np.bincount(group, row * finer.area_px, len(unique)) / area_px for row in finer.means]
    pooled = Level(unique, area_px.astype("f4"), finer.part[first], np.array(means, "f4"))
    return pooled, group
