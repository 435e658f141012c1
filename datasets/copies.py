"""Which photos are the same picture, so that no split gets a copy of another's."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from procam.datasets.photos import in_threads, read_photo
from procam.progress import Progress, silent

THUMBNAIL_PX = 16
SAME_PICTURE = 0.97
"""The correlation of two thumbnails above which one photo is taken for a copy of the other."""
BLOCK = 32
"""How many photos are compared with all those before them at once."""


def group_copies(photos: Sequence[Path], progress: Progress = silent) -> list[list[Path]]:
    """The photos, grouped with their renamed, resized, recompressed, mirrored or turned copies.

    A crop is not recognised. Groups and their members keep the order of ``photos``.
    """
    thumbnails = np.empty((len(photos), THUMBNAIL_PX, THUMBNAIL_PX), np.float32)
    for index, thumbnail in enumerate(in_threads(_thumbnail, photos)):
        thumbnails[index] = thumbnail
        progress("reading images", index + 1, len(photos))
    groups: dict[int, list[Path]] = {}
    for label, path in zip(_labels(thumbnails).tolist(), photos, strict=True):
        groups.setdefault(label, []).append(path)
    return list(groups.values())


def _thumbnail(path: Path) -> NDArray[np.float32]:
    gray = read_photo(path, 8 * THUMBNAIL_PX).convert("F")
    return np.asarray(gray.resize((THUMBNAIL_PX,) * 2, Image.Resampling.BOX))


def _labels(thumbnails: NDArray[np.float32]) -> NDArray[np.intp]:
    """Equal labels for thumbnails that are linked by a chain of likenesses."""
    # Slow to import, and only a user's own photos are compared.
    from scipy.sparse import coo_array, csgraph

    count = len(thumbnails)
    # Flat pictures correlate with nothing, so only their equality can join them.
    labels = np.unique(thumbnails.reshape(count, -1), axis=0, return_inverse=True)[1].ravel()
    shapes = thumbnails - thumbnails.mean(axis=(1, 2), keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=(1, 2), keepdims=True) + 1e-3
    for start in range(0, count, BLOCK):
        block, others = shapes[start : start + BLOCK], shapes[: start + BLOCK]
        turns = [
            np.rot90(side, k, (1, 2)) for side in (block, block.swapaxes(1, 2)) for k in range(4)
        ]
        likeness = np.reshape(turns, (8 * len(block), -1)) @ others.reshape(len(others), -1).T
        new, old = np.nonzero(likeness.reshape(8, len(block), -1).max(axis=0) > SAME_PICTURE)
        links = coo_array((np.ones(len(new)), (labels[start + new], labels[old])), (count, count))
        labels = csgraph.connected_components(links, directed=False)[1][labels]
    return labels
