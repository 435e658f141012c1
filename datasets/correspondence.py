"""Where the camera sees each projector pixel, from decoded Gray codes."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from procam.errors import ProcamError

Floats = NDArray[np.float64]

MIN_DECODED_PIXELS = 16
MIN_NEIGHBOURS = 2
STRAY_PX = 4.0
"""How far a decoded pixel may lie from its neighbours, in the coarser device's pixels."""
WINDOW_PX = 3
"""The smallest window of the local fit, in projector pixels. It is applied twice, as a tent."""
MIN_SUPPORT = 2.0
"""How many decoded pixels a window must hold, counting one at its centre as 1."""
SLOPE_RIDGE_PX2 = 0.25


def camera_positions(
    projector_xy: Floats, strength: Floats, mask: NDArray[np.bool_], shape: tuple[int, int]
) -> Floats:
    """Invert a decoding: the camera position (x, y) of each projector pixel, ``(Hp, Wp, 2)``.

    What the camera cannot see is continued from the surroundings, but never leaves ``mask``.

    Args:
        projector_xy: ``(Hc, Wc, 2)``, NaN where nothing was decoded.
        strength: ``(Hc, Wc)``. Of a spot and its mirror image, the stronger is kept.
    """
    rows, columns = np.nonzero(np.isfinite(projector_xy).all(axis=-1))
    _require_enough(len(rows))
    sources, seen = projector_xy[rows, columns], np.stack([columns, rows], axis=1).astype(float)
    # Without the affine trend, a fit that lacks the data for a slope does well to assume none.
    trend = np.linalg.lstsq(_with_ones(sources), seen, rcond=None)[0]
    rest = seen - _with_ones(sources) @ trend
    x, y = np.clip(np.rint(sources), 0, (shape[1] - 1, shape[0] - 1)).astype(np.intp).T
    cells = y * shape[1] + x

    tolerance_px = STRAY_PX * max(1, float(np.linalg.norm(trend[:2], 2)))
    kept = _agreeing_neighbours(rows, columns, rest, tolerance_px) >= MIN_NEIGHBOURS
    _require_enough(kept.sum())
    consensus = _consensus(cells[kept], rest[kept], strength[rows, columns][kept], shape)
    kept &= np.linalg.norm(rest - consensus[cells], axis=1) <= tolerance_px
    _require_enough(kept.sum())

    pixels = np.indices(shape)[::-1].reshape(2, -1).T
    planes = _local_planes(cells[kept], sources[kept], rest[kept], shape)
    return _into_mask(_with_ones(pixels) @ trend + planes, mask).reshape(*shape, 2)


def _require_enough(count: int) -> None:
    if count < MIN_DECODED_PIXELS:
        raise ProcamError(
            f"the Gray codes could be read at only {count} camera pixels; "
            "lower the ambient light, or fix the focus or the exposure"
        )


def _agreeing_neighbours(
    rows: NDArray[np.intp], columns: NDArray[np.intp], values: Floats, tolerance: float
) -> NDArray[np.intp]:
    """For each sample, how many of the eight camera pixels around it hold nearly its value."""
    image = np.full((rows.max() + 2, columns.max() + 2, 2), np.nan)  # -1 wraps to the spare edge
    image[rows, columns] = values
    around = (image[rows + dy, columns + dx] for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx)
    return np.sum([np.hypot(*(other - values).T) <= tolerance for other in around], axis=0)


def _consensus(
    cells: NDArray[np.intp], values: Floats, strength: Floats, shape: tuple[int, int]
) -> Floats:
    """For each cell, the median of the strongest samples in the cells around it."""
    order = np.lexsort((-strength, cells))
    filled, first = np.unique(cells[order], return_index=True)
    strongest = np.full(shape, -1)
    strongest.flat[filled] = order[first]
    nearest = values[strongest[_nearest(strongest >= 0)]].astype(np.float32)
    medians = [cv2.medianBlur(np.ascontiguousarray(nearest[..., axis]), 5) for axis in (0, 1)]
    return np.stack(medians, axis=-1).reshape(-1, 2)


def _local_planes(
    cells: NDArray[np.intp], sources: Floats, values: Floats, shape: tuple[int, int]
) -> Floats:
    """At each pixel, a plane through the samples in the smallest window that holds enough."""
    design = _with_ones(sources)
    products = design[:, :, None] * np.hstack([design, values])[:, None]
    size = shape[0] * shape[1]
    sums: Floats = np.stack(
        [np.bincount(cells, term, size) for term in products.reshape(-1, 15).T], -1
    )
    fitted, waiting, window = np.empty((size, 2)), np.arange(size), WINDOW_PX
    while len(waiting):
        moments = _tent(sums.reshape(*shape, 15), window).reshape(size, 3, 5)[waiting]
        ready = moments[:, 2, 2] >= MIN_SUPPORT
        moments = moments[ready] / moments[ready, 2:, 2:3]
        centre, mean = moments[:, 2, :2], moments[:, 2, 3:]
        covariance = moments[:, :2] - centre[:, :, None] * moments[:, 2:]
        spread = covariance[..., :2] + SLOPE_RIDGE_PX2 * (window / WINDOW_PX) ** 2 * np.eye(2)
        slope = np.linalg.solve(spread, covariance[..., 3:])
        offset = np.stack(np.divmod(waiting[ready], shape[1])[::-1], axis=1) - centre
        fitted[waiting[ready]] = mean + np.einsum("pi,pij->pj", offset, slope)
        waiting, window = waiting[~ready], 2 * window - 1
    return fitted


def _tent(image: Floats, window: int) -> Floats:
    """Sums under a tent of height 1, at a cost that does not grow with its width."""
    reach = window // 2
    padded = np.pad(image, ((reach, reach), (reach, reach), (0, 0)))
    for normalise in (True, False):
        padded = cv2.boxFilter(
            padded, -1, (window, window), normalize=normalise, borderType=cv2.BORDER_CONSTANT
        )
    return padded[reach:-reach, reach:-reach]


def _into_mask(positions: Floats, mask: NDArray[np.bool_]) -> Floats:
    """Move each position that would be interpolated with a masked pixel to one that is not."""
    positions = np.clip(positions, 0, (mask.shape[1] - 1, mask.shape[0] - 1))
    (left, top), (right, bottom) = (way(positions).astype(np.intp).T for way in (np.floor, np.ceil))
    inside = mask[top, left] & mask[top, right] & mask[bottom, left] & mask[bottom, right]
    x, y = np.rint(positions).astype(np.intp).T
    rows, columns = _nearest(mask)
    return np.where(inside[:, None], positions, np.stack([columns[y, x], rows[y, x]], axis=1))


def _nearest(known: NDArray[np.bool_]) -> tuple[NDArray[np.intp], ...]:
    """For each pixel, the row and column of the nearest known one."""
    return tuple(
        ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    )


def _with_ones(points: NDArray[np.number]) -> Floats:
    return np.column_stack([points, np.ones(len(points))])
