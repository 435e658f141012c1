"""A real rig's folders: what was projected and what was captured, paired by name."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from procam.datasets.photos import read_photo
from procam.datasets.sizes import checked_shape
from procam.datasets.stacks import find_frames
from procam.errors import ProcamError

INPUTS, CAPTURES = "inputs", "captures"
LEVELS = ("black", "gray", "white")
OUTLINES = tuple(f"outline-{number}" for number in range(1, 5))
"""The names of the optional patterns that find a projection without a dark surround."""
COMPENNET_CAPTURES = Path("cam", "raw")
COMPENNET_LEVELS = {"black": "img_0001", "gray": "img_0126", "white": "img_0125"}
CAPTURE_SIDE_PX = (2048, 4096)
"""A capture is shrunk to twice the projector's longer side, but to a limit within these two."""
_UNSHRUNK = 2**16


@dataclass(frozen=True)
class CaptureFolder:
    """The files of one real setup."""

    references: dict[str, Path]
    """The captures of ``LEVELS``."""
    outlines: list[Path]
    """The captures of ``OUTLINES``, or none."""
    inputs: Path | None
    captures: Path

    @classmethod
    def find(cls, folder: Path, inputs: Path | None = None) -> Self:
        """From ``inputs/`` and ``captures/``, or a setup of the CompenNet layout.

        ``inputs`` is where the projected images are, if elsewhere. The captures may then lie in
        ``folder`` itself.
        """
        if (raw := folder / COMPENNET_CAPTURES).is_dir():
            shared = (parent / "train" for parent in folder.resolve().parents)
            inputs = inputs or next(filter(Path.is_dir, shared), None)
            return cls(_references(raw / "ref", COMPENNET_LEVELS), [], inputs, raw / "train")
        captures = folder / CAPTURES if (folder / CAPTURES).is_dir() else folder
        found = _by_name(captures)
        outlines = [found[name] for name in OUTLINES if name in found]
        if 0 < len(outlines) < len(OUTLINES):
            missing = next(name for name in OUTLINES if name not in found)
            raise ProcamError(f"{captures}: has no {missing}; capture all four outlines, or none")
        beside = [folder / INPUTS, *[folder.parent / INPUTS] * (folder.name == CAPTURES)]
        inputs = inputs or next(filter(Path.is_dir, beside), None)
        return cls(_references(captures, {}), outlines, inputs, captures)

    def pairs(self) -> list[tuple[Path, Path]]:
        """Each input and its capture, by name. One without the other is an error."""
        inputs, captures = (
            {name: path for name, path in _by_name(side).items() if name not in LEVELS + OUTLINES}
            for side in (self._inputs(), self.captures)
        )
        for own, others, what, folder in (
            (inputs, captures, "capture", self.captures),
            (captures, inputs, "input", self.inputs),
        ):
            if lone := [path for name, path in own.items() if name not in others]:
                more = f", nor have {len(lone) - 1} more" if len(lone) > 1 else ""
                raise ProcamError(
                    f"{lone[0]}: has no {what} of that name in {folder}{more}; "
                    "name each capture as its input, or remove both"
                )
        if not inputs:
            raise ProcamError(f"{self.captures}: holds only references; capture some images too")
        return [(path, captures[name]) for name, path in inputs.items()]

    def input_shape(self) -> tuple[int, int]:
        """The height and width of the first image that was projected."""
        paths = [*_by_name(self._inputs()).values()]
        pictures = (path for path in paths if path.stem.casefold() not in LEVELS)
        height, width, _ = next(read_inputs([next(pictures, paths[0])], None)).shape
        return height, width

    def files(self) -> list[Path]:
        """The captures that describe the setup, without the pairs."""
        return [*self.references.values(), *self.outlines]

    def _inputs(self) -> Path:
        if self.inputs is None:
            raise ProcamError(
                f"{self.captures}: the images that were projected are missing; put them in "
                f"`{INPUTS}` beside `{CAPTURES}`, or give --inputs (with --model, --size will do)"
            )
        return self.inputs


def read_inputs(paths: list[Path], shape: tuple[int, int] | None) -> Iterator[NDArray[np.uint8]]:
    """Projected images. Given a height and width, they are stretched to it as a projector does."""
    if shape is None:
        for image in _alike(paths, "give --size, if the projector stretched them"):
            checked_shape(image.height, image.width, str(paths[0]))
            yield np.asarray(image)
        return
    for path in paths:
        image = read_photo(path, max(shape))
        yield np.asarray(image.resize(shape[::-1], Image.Resampling.BILINEAR))


def read_captures(paths: list[Path], input_shape: tuple[int, int]) -> Iterator[NDArray[np.uint8]]:
    """Display-encoded captures. Those far finer than the projector shrink by a whole factor."""
    most_px = int(np.clip(2 * max(input_shape), *CAPTURE_SIDE_PX))
    for image in _alike(paths, "take every capture at one size, without turning the camera"):
        yield np.asarray(image.reduce(math.ceil(max(image.size) / most_px)))


def _alike(paths: list[Path], fix: str) -> Iterator[Image.Image]:
    first = None
    for path in paths:
        image = read_photo(path, _UNSHRUNK)
        first = first or image.size
        if image.size != first:
            raise ProcamError(
                f"{path}: is {image.width}x{image.height}, "
                f"and {paths[0].name} is {first[0]}x{first[1]}; {fix}"
            )
        yield image


def _references(folder: Path, other_names: dict[str, str]) -> dict[str, Path]:
    found, references = _by_name(folder), {}
    for level in LEVELS:
        name = other_names.get(level, level)
        if (path := found.get(name) or found.get(level)) is None:
            raise ProcamError(
                f"{folder}: has no image named {name}; add the capture of a flat {level} input"
            )
        references[level] = path
    return references


def _by_name(folder: Path) -> dict[str, Path]:
    """A folder's own images, by their names without suffix or case."""
    found: dict[str, Path] = {}
    for path in find_frames(folder):
        name = path.stem.casefold()
        first = found.setdefault("gray" if name == "grey" else name, path)
        if first != path:
            raise ProcamError(f"{path}: has the name of {first.name}; keep one of them")
    return found
