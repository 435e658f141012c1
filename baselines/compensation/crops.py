"""Crops of many setups' pairs, warped into the projector's frame by the true geometry.

Only the windows that a crop needs are read, so neither memory nor the time of a step depends on
how many setups and frames there are.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from procam.colour import linear_to_srgb
from procam.datasets.direct import DirectStack
from procam.datasets.options import Split
from procam.datasets.reader import Recording
from procam.datasets.recapture import Recaptured
from procam.datasets.registration import Registration, warp, write_registration
from procam.simulator import storage
from procam.simulator.frames import to_tensor

FRAMES_PER_CROP = 2
"""They share one pass over the surface."""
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
        captures = to_tensor(self.captures, device)
        captures = linear_to_srgb(captures) if self.is_linear else captures
        warped = warp(captures, torch.from_numpy(self.grid).to(device)[None])
        seen = torch.from_numpy(self.seen).to(device)[None, None]
        inputs, order = to_tensor(self.inputs, device), list(self.channels)
        return self._turned(inputs[:, order]), self._turned(warped[:, order]), self._turned(seen)

    def _turned(self, images: Tensor) -> Tensor:
        return (images.mT if self.transposed else images).flip(self.flips)


@dataclass(frozen=True)
class RegisteredSetup:
    """A recording, and the file from ``register`` that goes with it."""

    recording: Recording
    registration: Path


class CropReader:
    """One setup's frames of one split. It holds no file open."""

    def __init__(
        self, setup: RegisteredSetup, split: Split, captures: Recaptured | None = None
    ) -> None:
        """``captures`` stand in for those that the dataset does not store."""
        with storage.reading(setup.registration) as file:
            self._registration = Registration.read(file, setup.recording.camera_size)
            self._mask = DirectStack.of(file["mask"], is_image=True)
            self._is_linear = bool(file.attrs["is_linear"])
        with storage.reading(setup.recording.path) as file:
            self._surface = DirectStack.of(file["reference/gray"], is_image=True)
            self._inputs = DirectStack.of(file[f"{split}/input"])
            stored = f"{split}/capture"
            self._captures = DirectStack.of(file[stored]) if captures is None else captures

    def crop(self, side_px: int, rng: Generator, varied: bool) -> Crop:
        """A random square of random frames.

        ``varied`` turns, mirrors and recolours the whole setup, which makes 48 of each, and
        misaligns it a little.
        """
        square, error_px = self._registration.random_square(side_px, rng), None
        if varied:
            knots = rng.normal(0, MISALIGNMENT_PX, (3, 3, 2)).astype(np.float32)
            error_px = cv2.resize(knots, (side_px, side_px))
        view, count = self._registration.view(square, error_px), len(self._captures)
        frames = rng.choice(count, FRAMES_PER_CROP, replace=count < FRAMES_PER_CROP).tolist()
        inputs = np.stack([self._inputs.read(frame, square) for frame in frames])
        shown = [self._captures.read(frame, view.window) for frame in frames]
        surface, inside = (image.read(window=view.window) for image in (self._surface, self._mask))
        captures = np.stack([*shown, surface]) * inside[..., None]
        crop = Crop(inputs, captures, view.grid, view.seen, self._is_linear)
        if not varied:
            return crop
        return replace(
            crop,
            channels=tuple(rng.permutation(3).tolist()),
            flips=tuple(axis for axis in (2, 3) if rng.random() < 0.5),
            transposed=rng.random() < 0.5,
        )


def register(recording: Recording, mask: Tensor, is_linear: bool, path: Path) -> None:
    """Write ``recording``'s registration, with the mask that a method would be given."""
    with storage.creating(path, "registration") as file:
        write_registration(recording, file)
        file.attrs["is_linear"] = int(is_linear)
        file["mask"] = mask.byte().cpu().numpy()
