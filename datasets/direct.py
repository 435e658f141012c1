"""Reading stored frames by their place in the file.

HDF5 takes longer to open a file than to read a frame, and its handles survive neither a fork nor
a pickle. What is here holds none, so it may go to any process, for any number of setups.
"""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from procam.errors import ProcamError
from procam.simulator import storage

Window = tuple[slice, slice]
"""Rows and columns."""
WHOLE: Window = slice(None), slice(None)


@dataclass(frozen=True, eq=False)
class DirectStack:
    """A stack of frames, or one image as a stack of one."""

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_image: bool
    offsets: NDArray[np.int64] | None
    """Where each frame starts. None if HDF5 must read it, as after a compressing ``h5repack``."""
    stamp: tuple[int, int]

    @classmethod
    def of(cls, stored: h5py.Dataset, is_image: bool = False) -> Self:
        path = Path(stored.file.filename).resolve()
        shape = (1, *stored.shape) if is_image else stored.shape
        offsets = _offsets(stored, shape)
        return cls(path, stored.name, shape, stored.dtype, is_image, offsets, _stamp(path.stat()))

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, frame: int = 0, window: Window = WHOLE) -> NDArray[Any]:
        # Whole rows are one read from the file; a window would be one read per row.
        rows, columns = window
        if self.offsets is None:
            with storage.reading(self.path) as file:
                return file[self.name][rows if self.is_image else (frame, rows)][:, columns]
        first, stop, _ = rows.indices(self.shape[1])
        values = np.empty((stop - first, *self.shape[2:]), self.dtype)
        with self.path.open("rb") as file:
            file.seek(int(self.offsets[frame]) + first * values.strides[0])
            is_same = _stamp(os.fstat(file.fileno())) == self.stamp
            if not is_same or file.readinto(values.data) != values.nbytes:
                raise ProcamError(f"{self.path}: changed while in use; open the dataset again")
        return values[:, columns]


def _offsets(stored: h5py.Dataset, shape: tuple[int, ...]) -> NDArray[np.int64] | None:
    if stored.file.userblock_size or stored.id.get_create_plist().get_nfilters():
        return None
    if stored.chunks is None:
        start, step = stored.id.get_offset(), stored.dtype.itemsize * math.prod(shape[1:])
        return None if start is None else start + step * np.arange(shape[0], dtype=np.int64)
    if stored.chunks != (1, *shape[1:]) or stored.id.get_num_chunks() != shape[0]:
        return None
    offsets = np.empty(shape[0], np.int64)
    stored.id.chunk_iter(lambda chunk: offsets.put(chunk.chunk_offset[0], chunk.byte_offset))
    return offsets


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
