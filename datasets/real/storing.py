"""Storing a real setup's captures, and noticing those that do not show what their names say."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from procam.datasets.real.captures import Pair
from procam.datasets.real.decoding import CaptureReader
from procam.errors import ProcamError

Floats = NDArray[np.float64]

THUMBNAIL_PX = 8
SHIFTS = (0, -1, 1, -2, 2)
SHIFT_MARGIN = 0.3
"""How much better a capture must correlate with another input than with its own to be suspect."""
RUN = (3, 6)
"""So many suspects with one shift, among so many neighbours, are no accident."""


def store_captures(
    group: h5py.Group, reader: CaptureReader, paths: Sequence[Path], step: Callable[[], None]
) -> h5py.Dataset:
    """Decode them into ``group/capture``, one at a time."""
    shape = *reader.size, 3
    chunks = (1, *shape) if paths else None
    stack = group.create_dataset("capture", (len(paths), *shape), reader.dtype, chunks=chunks)
    for index, path in enumerate(paths):
        stack[index] = reader.read(path)
        step()
    return stack


def check_levels(folder: Path, levels: Mapping[str, NDArray[Any]], bits_known: bool) -> None:
    """``levels`` are the captures of black, gray and white."""
    if not levels["black"].mean() < levels["gray"].mean() < levels["white"].mean():
        raise ProcamError(
            f"{folder}: the captures of black, gray and white do not rise in brightness; "
            "check their names, and fix the camera's exposure"
        )
    peak = levels["white"].max()
    if not bits_known and levels["white"].dtype == np.uint16 and peak < 2**14:
        raise ProcamError(
            f"{folder}: white reaches only {peak} of 65535, as from a camera of fewer bits; "
            "give `procam import compennet` its --bits, or --bits 16 if the captures are just dark"
        )


def check_order(
    files: Sequence[Pair],
    inputs: Iterable[NDArray[Any]],
    captures: Iterable[NDArray[Any]],
    mask: Tensor,
    otherwise: str = "",
) -> None:
    """Notice captures of another input than their own, as from a late projector or a lost frame."""
    left, top, width, height = cv2.boundingRect(mask.byte().cpu().numpy())
    shown = _thumbnails(inputs)
    seen = _thumbnails(frame[top : top + height, left : left + width] for frame in captures)
    seen, overall = _aligned(shown, seen)
    tried = (*SHIFTS, overall)
    likeness = np.stack([(seen * np.roll(shown, -by, 0)).sum((1, 2, 3)) for by in tried])
    (suspects,) = np.nonzero(likeness.max(0) > likeness[0].clip(0.2) + SHIFT_MARGIN)
    if not len(suspects):
        return
    shifts = np.array(tried)[likeness.argmax(0)[suspects]]
    first = suspects[0]
    other = files[(first + shifts[0]) % len(files)][0]
    message = (
        f"{files[first][1]}: looks like a capture of {other.name}, and {len(suspects)} of "
        f"{len(files)} captures show another input than their own; rename them or capture again"
    )
    has_run = any(_has_run(suspects[shifts == by]) for by in tried)
    if has_run or len(suspects) > max(2, len(files) / 10):
        raise ProcamError(message + otherwise)
    warnings.warn(message, stacklevel=2)


def _aligned(shown: Floats, seen: Floats) -> tuple[Floats, int]:
    """``seen`` as an upright camera would have it, and the shift that suits most of its frames."""
    turns = [np.rot90(side, k, (1, 2)) for side in (seen, seen.swapaxes(1, 2)) for k in range(4)]
    spectrum = np.fft.rfft(shown, axis=0)
    crossed = [(spectrum * np.fft.rfft(turn, axis=0).conj()).sum((1, 2, 3)) for turn in turns]
    turn, shift = divmod(int(np.fft.irfft(crossed, len(shown)).argmax()), len(shown))
    return turns[turn], shift


def _has_run(places: NDArray[np.intp]) -> bool:
    count, among = RUN
    return bool((places[count - 1 :] - places[: 1 - count] < among).any())


def _thumbnails(frames: Iterable[NDArray[Any]]) -> Floats:
    size = THUMBNAIL_PX, THUMBNAIL_PX
    rows = np.array([cv2.resize(f, size, interpolation=cv2.INTER_AREA) for f in frames])
    # Less their mean, the captures no longer show the surface or the room.
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    return centred / np.sqrt(np.square(centred).sum((1, 2, 3), keepdims=True)).clip(1e-12)
