"""What the loaders give for one pair, whether it was stored or has just been captured."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NotRequired, Self, TypedDict

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from procam.colour import linear_to_srgb
from procam.datasets.direct import WHOLE, DirectStack, Window
from procam.datasets.handover import handed_over
from procam.datasets.options import SPLITS, Split
from procam.datasets.reader import Dataset, Recording
from procam.datasets.registration import Registration, warp
from procam.errors import ProcamError
from procam.progress import Progress
from procam.simulator import storage
from procam.simulator.frames import to_tensor

Source = str | PathLike[str] | Dataset
Read = Callable[[Window], NDArray[Any]]


class Item(TypedDict):
    """Images are display-encoded float32 ``(3, H, W)``, with 1 as full scale."""

    input: Tensor
    capture: Tensor
    surface: NotRequired[Tensor]
    """The capture of a flat gray."""
    seen: NotRequired[Tensor]
    """Of a warped pair, ``(1, H, W)`` bool: where the camera sees the projector's pixel."""
    setup: int
    """Its place in the loader's ``names``."""
    frame: int
    """The stored input that it is, or was made from."""


@dataclass(frozen=True)
class Framing:
    """The choices that both loaders offer."""

    warp: bool
    crop_px: int | None
    surface: bool
    cache: Path | None


@dataclass(frozen=True)
class ItemMaker:
    """One setup's share of a loader. It holds no file open, and no image."""

    number: int
    recording: Recording
    inputs: DirectStack
    captures: DirectStack | None
    surface: DirectStack | None
    registration: Registration | None
    crop_px: int | None
    is_linear: bool

    @classmethod
    def for_each(
        cls, recordings: list[Recording], split: Split, framing: Framing, progress: Progress
    ) -> list[Self]:
        makers, shared = [], dict[tuple[str, str], DirectStack]()
        for number, recording in enumerate(recordings):
            registration = _registration(recording, framing)
            with storage.reading(recording.path) as file:
                stored = file[f"{split}/input"]
                # Most setups show the same inputs.
                if (key := (stored.file.filename, stored.name)) not in shared:
                    shared[key] = DirectStack.of(stored)
                captures = file.get(f"{split}/capture")
                makers.append(
                    cls(
                        number,
                        recording,
                        shared[key],
                        None if captures is None else DirectStack.of(captures),
                        DirectStack.of(file["reference/gray"], True) if framing.surface else None,
                        registration,
                        framing.crop_px,
                        recording.is_linear,
                    )
                )
            progress("opening setups", number + 1, len(recordings))
        return makers

    def item(self, frame: int, shown: Read, captured: list[Read], rng: Generator | None) -> Item:
        """Only the windows that the item needs are read.

        Args:
            captured: Reads the capture, and then the surface if the item has one.
            rng: For the place of a crop; by default torch's generator draws it.
        """
        square, view = WHOLE, None
        if self.registration:
            if self.crop_px:
                square = self.registration.random_square(self.crop_px, rng or _from_torch())
            view = self.registration.view(square)
        window = view.window if view else WHOLE
        parts = [read(window) for read in captured]
        frames = np.stack(parts) if self.surface else parts[0][None]
        images = linear_to_srgb(to_tensor(frames)) if self.is_linear else to_tensor(frames)
        if view:
            images = warp(images, torch.from_numpy(view.grid)[None])
        item = Item(
            input=to_tensor(shown(square)), capture=images[0], setup=self.number, frame=frame
        )
        if self.surface:
            item["surface"] = images[1]
        if view:
            item["seen"] = torch.from_numpy(view.seen)[None]
        return handed_over(item)


def _from_torch() -> Generator:
    # A DataLoader seeds torch anew in each worker and epoch.
    return np.random.default_rng(int(torch.randint(2**62, ())))


def choose_recordings(
    source: Source, split: Split, setups: Iterable[str] | None
) -> list[Recording]:
    """Those named, by default all. Each must have inputs in ``split``."""
    if split not in SPLITS:
        raise ProcamError(f"split: {split!r} is unknown; choose from {', '.join(SPLITS)}")
    # Absolute, since a worker may start after the program has changed its folder.
    dataset = source if isinstance(source, Dataset) else Dataset.open(Path(source).absolute())
    names = [setups] if isinstance(setups, str) else list(dataset if setups is None else setups)
    if not names:
        raise ProcamError("setups: is empty; name some, or leave it out for all")
    recordings = [dataset.choose(name, "setups") for name in names]
    for recording in recordings:
        if not len(recording.inputs(split)):
            raise ProcamError(f"{recording.path}: has no {split} frames; choose another split")
    return recordings


def _registration(recording: Recording, framing: Framing) -> Registration | None:
    if framing.crop_px is None and not framing.warp:
        return None
    if not recording.has_truth:
        raise ProcamError(
            f"{recording.path}: holds real captures, which come with no true geometry; "
            "leave out warp and crop_px"
        )
    if framing.crop_px is not None and not 1 <= framing.crop_px <= min(recording.input_size):
        raise ProcamError(
            f"crop_px: {framing.crop_px} does not fit the inputs of {recording.name}; "
            f"give 1 to {min(recording.input_size)}"
        )
    return Registration.cached(recording, framing.cache)
