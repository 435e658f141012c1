"""Where the camera sees each pixel of a setup's inputs, by the true geometry."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import h5py
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from procam.datasets.correspondence import camera_positions
from procam.datasets.direct import DirectStack, Window
from procam.datasets.locks import locked
from procam.datasets.reader import Recording, Size
from procam.errors import ProcamError
from procam.files import cache_folder
from procam.simulator import storage

SEEN_WITHIN_PX = 1.5
"""How near a lit point must be for a projector pixel to be seen, in the coarser device's pixels."""
CACHE_VERSION = 1
"""Part of a cached file's name. It rises when the arithmetic changes."""


@dataclass(frozen=True)
class View:
    """How the camera sees a window of the projector's frame."""

    window: Window
    """The part of the camera's frame that shows it."""
    grid: NDArray[np.float32]
    """``(h, w, 2)``, for ``warp``, into that part."""
    seen: NDArray[np.bool_]
    """``(h, w)``"""


@dataclass(frozen=True)
class Registration:
    """A file from ``write_registration``, of which only the rows asked for are read."""

    positions: DirectStack
    seen: DirectStack
    camera_size: Size

    @classmethod
    def read(cls, file: h5py.File, camera_size: Size) -> Self:
        positions, seen = (DirectStack.of(file[name], True) for name in ("positions", "seen"))
        return cls(positions, seen, camera_size)

    @classmethod
    def cached(cls, recording: Recording, folder: Path | None = None) -> Self:
        """From a file in ``folder``, by default the user's cache, which is written at need."""
        folder = folder or cache_folder("registrations")
        path = folder / f"{recording.sha256}-{CACHE_VERSION}.h5"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            # Ranks start together, and none may replace a file that another has begun to read.
            with locked(path.with_suffix(".lock")):
                if not path.exists():
                    with storage.creating(path, "registration") as file:
                        write_registration(recording, file)
        with storage.reading(path) as file:
            return cls.read(file, recording.camera_size)

    def random_square(self, side_px: int, rng: Generator) -> Window:
        rows, columns = (_span(length, side_px, rng) for length in self.seen.shape[1:])
        return rows, columns

    def view(self, square: Window, error_px: NDArray[np.float32] | None = None) -> View:
        """``error_px`` is added to the positions in the camera's frame."""
        xy = self.positions.read(window=square)
        xy = xy if error_px is None else xy + error_px
        rows, columns = (_around(xy[..., 1 - axis], self.camera_size[axis]) for axis in (0, 1))
        window = rows, columns
        return View(window, sampling_grid(xy, window), self.seen.read(window=square) > 0)


def write_registration(recording: Recording, file: h5py.File) -> None:
    positions, seen = locate(recording)
    file["positions"], file["seen"] = positions, seen.astype(np.uint8)


def locate(recording: Recording) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """The camera position of each input pixel, and whether the camera really sees it."""
    true_xy, (height, width) = recording.geometry().projector_xy, recording.input_size
    panel = recording.setup.projector
    true_xy = (true_xy + 0.5) * np.array([width / panel.width_px, height / panel.height_px]) - 0.5
    everywhere = np.ones(true_xy.shape[:2], bool)
    try:
        # Not kept inside a mask: what one hides must come out black, as it does for a method.
        positions = camera_positions(true_xy, everywhere.astype(float), everywhere, (height, width))
    except ProcamError:
        raise ProcamError(
            f"{recording.path}: its camera sees too little of the projection to warp by"
        ) from None
    columns, rows = np.moveaxis(np.rint(positions).astype(np.intp), -1, 0)
    own_xy = np.moveaxis(np.indices((height, width))[::-1], 0, -1)
    miss_px = np.linalg.norm(true_xy[rows, columns] - own_xy, axis=-1)
    coarseness = np.sqrt(height * width / np.isfinite(true_xy[..., 0]).sum())
    return positions.astype(np.float32), miss_px <= SEEN_WITHIN_PX * max(1, coarseness)


def sampling_grid(positions: NDArray[np.float32], window: Window) -> NDArray[np.float32]:
    """Camera positions as a grid for ``warp``, into a window of the camera's frame."""
    grid = np.empty_like(positions)
    for axis, span in enumerate(window[::-1]):
        grid[..., axis] = (2 * (positions[..., axis] - span.start) + 1) / (span.stop - span.start)
    return grid - 1


def warp(images: Tensor, grid: Tensor, align_corners: bool = False) -> Tensor:
    """Sample every image of ``(B, C, Hc, Wc)`` with the one ``grid``."""
    # As channels of one image, they share the work on the coordinates. But a CPU gives each image
    # of a batch one thread, so bands of the grid are the batch, unless each would need a gradient.
    threads = torch.get_num_threads() if images.is_cpu and not images.requires_grad else 1
    bands = grid[0].unflatten(0, (math.gcd(grid.shape[1], threads), -1))
    channels = images.flatten(0, 1).expand(len(bands), -1, -1, -1)
    warped = functional.grid_sample(channels, bands, align_corners=align_corners)
    return warped.transpose(0, 1).flatten(1, 2).unflatten(0, images.shape[:2])


def _span(length: int, side_px: int, rng: Generator) -> slice:
    # Drawn from a wider range, so that the frame's edges are in a fair share of the crops.
    drawn = rng.integers(-(side_px // 4), length - side_px + side_px // 4 + 1)
    start = int(np.clip(drawn, 0, length - side_px))
    return slice(start, start + side_px)


def _around(coordinates: NDArray[np.float32], length: int) -> slice:
    low, high = np.clip([np.floor(coordinates.min()), np.ceil(coordinates.max())], 0, length - 1)
    return slice(int(low), int(high) + 1)
