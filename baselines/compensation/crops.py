"""Crops of many setups' pairs, warped into the projector's frame by the true geometry.

Only the windows that a crop needs are read, so neither memory nor the time of a step depends on
how many setups and frames there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from procam.baselines.compensation.correspondence import camera_positions
from procam.baselines.compensation.warping import warp
from procam.colour import linear_to_srgb
from procam.datasets.options import Split
from procam.datasets.reader import Recording
from procam.simulator import storage

FRAMES_PER_CROP = 2
"""They share one pass over the surface."""
SEEN_WITHIN_PX = 1.5
"""How near a lit point must be for a projector pixel to be seen, in the coarser device's pixels."""
MISALIGNMENT_PX = 0.25
"""The standard deviation of a smooth error in the geometry, in camera pixels. A learned warp is
never exact."""


@dataclass(frozen=True)
class Crop:
    """One square of one setup's projector frame, before the warp. Frames are as stored."""

    inputs: NDArray[Any]
    """``(FRAMES_PER_CROP, S, S, 3)``"""
    captures: NDArray[Any]
    """The window of the camera's frame that shows it, for each input and last for the surface."""
    grid: NDArray[np.float32]
    """``(S, S, 2)``, into that window."""
    seen: NDArray[np.bool_]
    """``(S, S)``"""
    is_linear: bool
    channels: tuple[int, ...] = (0, 1, 2)
    flips: tuple[int, ...] = ()
    transposed: bool = False

    def tensors(self, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
        """The inputs, the warped captures with the surface last, and where the camera sees them."""
        captures = _images(self.captures, device)
        captures = linear_to_srgb(captures) if self.is_linear else captures
        warped = warp(captures, torch.from_numpy(self.grid).to(device)[None])
        seen = torch.from_numpy(self.seen).to(device)[None, None]
        inputs, order = _images(self.inputs, device), list(self.channels)
        return self._turned(inputs[:, order]), self._turned(warped[:, order]), self._turned(seen)

    def _turned(self, images: Tensor) -> Tensor:
        return (images.mT if self.transposed else images).flip(self.flips)


@dataclass(frozen=True)
class RegisteredSetup:
    """A recording, and the file from ``register`` that goes with it."""

    recording: Recording
    registration: Path

    def crop(self, split: Split, side_px: int, rng: Generator, varied: bool) -> Crop:
        """A random square of random frames.

        ``varied`` turns, mirrors and recolours the whole setup, which makes 48 of each, and
        misaligns it a little.
        """
        with storage.reading(self.registration) as file:
            positions = file["positions"]
            square = tuple(_span(side, side_px, rng) for side in positions.shape[:2])
            xy, seen = positions[square], file["seen"][square] > 0
            if varied:
                knots = rng.normal(0, MISALIGNMENT_PX, (3, 3, 2)).astype(np.float32)
                xy += cv2.resize(knots, (side_px, side_px))
            mask = file["mask"]
            window = tuple(_around(xy[..., 1 - axis], mask.shape[axis]) for axis in (0, 1))
            inside, is_linear = mask[window], bool(file.attrs["is_linear"])
        with storage.reading(self.recording.path) as file:
            stored_inputs, stored = file[f"{split}/input"], file[f"{split}/capture"]
            frames = rng.choice(len(stored), FRAMES_PER_CROP, len(stored) < FRAMES_PER_CROP)
            inputs = _windows([(stored_inputs, (frame,)) for frame in frames], square)
            sources = [*((stored, (frame,)) for frame in frames), (file["reference/gray"], ())]
            captures = _windows(sources, window)
        captures[:, inside == 0] = 0
        corner, sides = (window[1].start, window[0].start), inside.shape[::-1]
        grid = (2 * (xy - np.float32(corner)) + 1) / np.float32(sides) - 1  # type: ignore[arg-type]
        if not varied:
            return Crop(inputs, captures, grid, seen, is_linear)
        flips = tuple(axis for axis in (2, 3) if rng.random() < 0.5)
        channels = tuple(rng.permutation(3).tolist())
        return Crop(inputs, captures, grid, seen, is_linear, channels, flips, rng.random() < 0.5)


def register(recording: Recording, mask: Tensor, is_linear: bool, path: Path) -> None:
    """Write where the camera sees each projector pixel of ``recording``, and whether it does."""
    projector = recording.setup.projector
    shape = projector.height_px, projector.width_px
    true_xy = recording.geometry().projector_xy.astype(np.float64)
    everywhere = np.ones(true_xy.shape[:2], bool)
    # Not kept inside `mask`: what the mask hides must come out black, as it does for a method.
    positions = camera_positions(true_xy, everywhere.astype(float), everywhere, shape)
    columns, rows = np.moveaxis(np.rint(positions).astype(np.intp), -1, 0)
    own_xy = np.moveaxis(np.indices(shape)[::-1], 0, -1)
    miss_px = np.linalg.norm(true_xy[rows, columns] - own_xy, axis=-1)
    coarseness = np.sqrt(np.prod(shape) / np.isfinite(true_xy[..., 0]).sum())
    with storage.creating(path, "registration") as file:
        file.attrs["is_linear"] = int(is_linear)
        file["positions"] = positions.astype(np.float32)
        file["seen"] = (miss_px <= SEEN_WITHIN_PX * max(1, coarseness)).astype(np.uint8)
        file["mask"] = mask.byte().cpu().numpy()


def _span(length: int, side_px: int, rng: Generator) -> slice:
    # Drawn from a wider range, so that the frame's edges are in a fair share of the crops.
    start = rng.integers(-(side_px // 4), length - side_px + side_px // 4 + 1)
    start = int(np.clip(start, 0, length - side_px))
    return slice(start, start + side_px)


def _around(coordinates: NDArray[np.float32], length: int) -> slice:
    low, high = np.clip([np.floor(coordinates.min()), np.ceil(coordinates.max())], 0, length - 1)
    return slice(int(low), int(high) + 1)


def _windows(
    sources: Sequence[tuple[Any, tuple[int, ...]]], window: tuple[slice, ...]
) -> NDArray[Any]:
    # Whole rows are one read from the file; a window would be one read per row.
    rows, columns = window
    return np.stack([stored[(*frame, rows)][:, columns] for stored, frame in sources])


def _images(frames: NDArray[Any], device: torch.device) -> Tensor:
    """``to_tensor``, but after the frames have crossed to the device at their stored depth."""
    images = torch.from_numpy(frames).to(device).permute(0, 3, 1, 2).float()
    return images / np.iinfo(frames.dtype).max if frames.dtype.kind == "u" else images
