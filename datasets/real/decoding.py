"""A real setup's image files as frames of one size and depth."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from procam.datasets.photos import is_deep, read_photo
from procam.datasets.reader import Size
from procam.datasets.real.compennet import linear_path
from procam.datasets.real.sizes import checked_shape
from procam.datasets.stacks import read_frame
from procam.errors import ProcamError

CAPTURE_SIDE_PX = (2048, 4096)
"""A capture is shrunk to twice the projector's longer side, but to a limit within these two."""
_UNSHRUNK = 2**16


def input_shape(path: Path) -> Size:
    image = read_photo(path, _UNSHRUNK)
    return checked_shape(image.height, image.width, str(path))


def read_inputs(paths: Sequence[Path], stretch_to: Size | None) -> Iterator[NDArray[np.uint8]]:
    """Projected images. Given a height and width, they are stretched to it as a projector does."""
    shape = stretch_to or input_shape(paths[0])
    for path in paths:
        image = read_photo(path, max(stretch_to or [_UNSHRUNK]))
        if not stretch_to:
            fix = "give --size, if the projector stretched them"
            _require_alike(path, image.size[::-1], paths[0], shape, fix)
        yield np.asarray(image.resize(shape[::-1], Image.Resampling.BILINEAR))


@dataclass(frozen=True)
class CaptureReader:
    """Reads the captures of one camera."""

    first: Path
    stored_size: Size
    dtype: np.dtype[Any]
    factor: int
    """By which the captures shrink."""
    bits: int = 16
    """How many of 16 the camera uses, from the lowest."""
    is_exported_linear: bool = False

    @classmethod
    def of(
        cls, paths: Sequence[Path], input_size: Size, factor: int | None = None, bits: int = 16
    ) -> Self:
        """At the depth of the deepest. By default, those far finer than the projector shrink."""
        dtype = np.dtype(np.uint16 if any(map(is_deep, paths)) else np.uint8)
        height, width = _decoded(paths[0]).shape[:2]
        most_px = int(np.clip(2 * max(input_size), *CAPTURE_SIDE_PX))
        factor = factor or math.ceil(max(height, width) / most_px)
        return cls(paths[0], (height, width), dtype, factor, bits)

    @classmethod
    def of_exported_linear(cls, first: Path, factor: int) -> Self:
        frame = _mapped(first)
        return cls(first, frame.shape[:2], frame.dtype, factor, is_exported_linear=True)

    @property
    def size(self) -> Size:
        height, width = (math.ceil(side / self.factor) for side in self.stored_size)
        return height, width

    def read(self, path: Path) -> NDArray[Any]:
        frame = _mapped(path) if self.is_exported_linear else _decoded(path)
        fix = "take every capture at one size, without turning the camera"
        _require_alike(path, frame.shape[:2], self.first, self.stored_size, fix)
        if frame.dtype == np.uint16 and self.bits < 16:
            if (peak := frame.max()) >= 2**self.bits:
                raise ProcamError(f"{path}: holds the code {peak}; raise --bits from {self.bits}")
            frame = np.rint(frame * (65535 / (2**self.bits - 1))).astype(np.uint16)
        elif frame.dtype == np.uint8 and self.dtype == np.uint16:
            frame = frame * np.uint16(257)
        elif frame.dtype != self.dtype:
            raise ProcamError(f"{path}: has another depth than {self.first.name}; export it again")
        if self.factor > 1:
            frame = cv2.resize(frame, self.size[::-1], interpolation=cv2.INTER_AREA)
        return np.ascontiguousarray(frame)

    def stack(self, paths: Iterable[Path]) -> NDArray[Any]:
        return np.stack([self.read(path) for path in paths])


def _decoded(path: Path) -> NDArray[Any]:
    # Pillow would keep only 8 bits of a deep colour file.
    return read_frame(path) if is_deep(path) else np.asarray(read_photo(path, _UNSHRUNK))


def _mapped(raw: Path) -> NDArray[Any]:
    path = linear_path(raw)
    try:
        # Mapped, so that a header which claims more than the file holds allocates nothing.
        frame = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError):
        raise ProcamError(f"{path}: is missing or damaged; export the dataset again") from None
    if frame.shape[2:] != (3,) or frame.dtype not in (np.uint8, np.uint16, np.float32):
        raise ProcamError(f"{path}: is not a frame; export the dataset again")
    return frame


def _require_alike(path: Path, size: Size, first: Path, wanted: Size, fix: str) -> None:
    if size != wanted:
        raise ProcamError(
            f"{path}: is {size[1]}x{size[0]}, and {first.name} is {wanted[1]}x{wanted[0]}; {fix}"
        )
