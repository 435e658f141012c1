"""Crops of many setups' pairs, warped into the projector's frame by the true geometry.

Only the windows that a crop needs are read, so neither memory nor the time of a step depends on
how many setups and frames there are.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from procam.baselines.compensation.warping import warp
from procam.colour import linear_to_srgb
from procam.datasets.correspondence import camera_positions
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


class CropReader:
    """One setup's frames of one split. Its files stay open for as long as it is referred to."""

    def __init__(self, setup: RegisteredSetup, split: Split) -> None:
        with storage.reading(setup.registration), storage.reading(setup.recording.path):
            # Opened again, since opening takes longer than reading a crop, and those two close.
            registration, frames = h5py.File(setup.registration), h5py.File(setup.recording.path)
            self._positions, self._seen = registration["positions"], registration["seen"]
            self._mask, self._surface = registration["mask"], frames["reference/gray"]
            self._inputs, self._captures = frames[f"{split}/input"], frames[f"{split}/capture"]
            self._is_linear = bool(registration.attrs["is_linear"])

    def crop(self, side_px: int, rng: Generator, varied: bool) -> Crop:
        """A random square of random frames.

        ``varied`` turns, mirrors and recolours the whole setup, which makes 48 of each, and
        misaligns it a little.
        """
        square = tuple(_span(side, side_px, rng) for side in self._seen.shape)
        xy, seen = _read(self._positions, square), _read(self._seen, square) > 0
        if varied:
            knots = rng.normal(0, MISALIGNMENT_PX, (3, 3, 2)).astype(np.float32)
            xy = xy + cv2.resize(knots, (side_px, side_px))
        window = tuple(_around(xy[..., 1 - axis], self._mask.shape[axis]) for axis in (0, 1))
        count = len(self._captures)
        frames = rng.choice(count, FRAMES_PER_CROP, replace=count < FRAMES_PER_CROP).tolist()
        inputs = np.stack([_read(self._inputs, square, frame) for frame in frames])
        shown = [_read(self._captures, window, frame) for frame in frames]
        inside = _read(self._mask, window)
        captures = np.stack([*shown, _read(self._surface, window)]) * inside[..., None]
        grid = np.empty_like(xy)
        for axis, span in enumerate(window[::-1]):
            grid[..., axis] = (2 * (xy[..., axis] - span.start) + 1) / (span.stop - span.start) - 1
        crop = Crop(inputs, captures, grid, seen, self._is_linear)
        if not varied:
            return crop
        return replace(
            crop,
            channels=tuple(rng.permutation(3).tolist()),
            flips=tuple(axis for axis in (2, 3) if rng.random() < 0.5),
            transposed=rng.random() < 0.5,
        )


def register(recording: Recording, mask: Tensor, is_linear: bool, path: Path) -> None:
    """Write where the camera sees each pixel of ``recording``'s inputs, and whether it does."""
    panel, (_, height, width, _) = recording.setup.projector, recording.inputs("train").shape
    stretch = np.array([width / panel.width_px, height / panel.height_px])
    true_xy = (recording.geometry().projector_xy + 0.5) * stretch - 0.5
    everywhere = np.ones(true_xy.shape[:2], bool)
    # Not kept inside `mask`: what the mask hides must come out black, as it does for a method.
    positions = camera_positions(true_xy, everywhere.astype(float), everywhere, (height, width))
    columns, rows = np.moveaxis(np.rint(positions).astype(np.intp), -1, 0)
    own_xy = np.moveaxis(np.indices((height, width))[::-1], 0, -1)
    miss_px = np.linalg.norm(true_xy[rows, columns] - own_xy, axis=-1)
    coarseness = np.sqrt(height * width / np.isfinite(true_xy[..., 0]).sum())
    with storage.creating(path, "registration") as file:
        file.attrs["is_linear"] = int(is_linear)
        file["positions"] = positions.astype(np.float32)
        file["seen"] = (miss_px <= SEEN_WITHIN_PX * max(1, coarseness)).astype(np.uint8)
        file["mask"] = mask.byte().cpu().numpy()


def _span(length: int, side_px: int, rng: Generator) -> slice:
    # Drawn from a wider range, so that the frame's edges are in a fair share of the crops.
    drawn = rng.integers(-(side_px // 4), length - side_px + side_px // 4 + 1)
    start = int(np.clip(drawn, 0, length - side_px))
    return slice(start, start + side_px)


def _around(coordinates: NDArray[np.float32], length: int) -> slice:
    low, high = np.clip([np.floor(coordinates.min()), np.ceil(coordinates.max())], 0, length - 1)
    return slice(int(low), int(high) + 1)


def _read(stored: h5py.Dataset, window: tuple[slice, ...], *frame: int) -> NDArray[Any]:
    # Whole rows are one read from the file; a window would be one read per row.
    rows, columns = window
    return stored[(*frame, rows)][:, columns]


def _images(frames: NDArray[Any], device: torch.device) -> Tensor:
    """``to_tensor``, but after the frames have crossed to the device at their stored depth."""
    images = torch.from_numpy(frames).to(device).permute(0, 3, 1, 2).float()
    return images / np.iinfo(frames.dtype).max if frames.dtype.kind == "u" else images
