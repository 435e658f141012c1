"""What a compensator learns from a real setup's captures."""

import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from procam.baselines.compensation.field_of_view import bounding_affine
from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.training import Training
from procam.benchmark.compensation import StoredPairs, find_mask
from procam.datasets import captures
from procam.datasets.captures import LEVELS, CaptureFolder
from procam.datasets.reader import Frames
from procam.datasets.sizes import checked_shape
from procam.errors import ProcamError
from procam.progress import Progress
from procam.simulator import storage
from procam.simulator.frames import to_tensor

PAIRS_PER_VALIDATION_PAIR = 11
MAX_VALIDATION_PAIRS = 16
THUMBNAIL_PX = 8
SHIFT_MARGIN = 0.3
"""How much better a capture must correlate with another input than with its own to be suspect."""


class RealSetup:
    """What ``CompensationTask`` is to a recording, without the scoring."""

    def __init__(
        self, folder: CaptureFolder, device: torch.device, size_px: tuple[int, int] | None = None
    ) -> None:
        """``size_px`` is the projector's width and height: by default those of the inputs."""
        self._folder, self._device = folder, device
        self._stretch_to = checked_shape(*size_px[::-1], "--size") if size_px else None
        self.input_size = self._stretch_to or folder.input_shape()
        frames = np.stack([*captures.read_captures(folder.files(), self.input_size)])
        references, outlines = to_tensor(frames).to(device).tensor_split([len(LEVELS)])
        black, self.surface, white = references.split(1)
        name = str(folder.references["white"].parent)
        if not black.mean() < self.surface.mean() < white.mean():
            raise ProcamError(
                f"{name}: the captures of black, gray and white do not rise in brightness; "
                "check their names, and fix the camera's exposure"
            )
        self.mask = find_mask(name, white, black, lambda: outlines if len(outlines) else None)

    def data(self, training: Training, scratch: Path, pairs: int | None = None) -> CompensationData:
        """The first so many pairs. By default all, of which the last few validate.

        They are decoded once, into a file in the folder ``scratch``.
        """
        files = self._folder.pairs()
        if pairs is not None and pairs > len(files):
            raise ProcamError(
                f"{self._folder.captures}: has only {len(files)} pairs, not {pairs}; ask for fewer"
            )
        spare = min(len(files) // PAIRS_PER_VALIDATION_PAIR, MAX_VALIDATION_PAIRS)
        count = pairs or len(files) - spare
        splits = {"train": files[:count], "validation": [] if pairs else files[count:]}
        path = scratch / "pairs.h5"
        if not path.exists():
            self._store(splits, path, training.progress)
        train, validation = (
            StoredPairs(
                Frames(path, f"{split}/input", (len(some), *self.input_size, 3)),
                Frames(path, f"{split}/capture", (len(some), *self.mask.shape, 3)),
                lambda frames: frames.to(self._device) * self.mask,
                self._device,
            )
            for split, some in splits.items()
        )
        surface = self.surface * self.mask
        return CompensationData(train, validation, surface, self.mask, self.input_size, training)

    def _store(
        self, splits: dict[str, list[tuple[Path, Path]]], path: Path, progress: Progress
    ) -> None:
        files = [pair for some in splits.values() for pair in some]
        inputs = captures.read_inputs([shown for shown, _ in files], self._stretch_to)
        # After a reference, whose size they must have.
        paths = [self._folder.references["white"], *(seen for _, seen in files)]
        frames = zip(
            inputs, islice(captures.read_captures(paths, self.input_size), 1, None), strict=True
        )
        size = [1, 3, 8 * THUMBNAIL_PX, 8 * THUMBNAIL_PX]
        grid = functional.affine_grid(bounding_affine(self.mask.cpu()), size, align_corners=False)
        thumbnails = []
        with storage.creating(path, "pairs") as file:
            for split, some in splits.items():
                stacks = [
                    file.create_dataset(f"{split}/{field}", (len(some), *shape, 3), np.uint8)
                    for field, shape in (("input", self.input_size), ("capture", self.mask.shape))
                ]
                for index, (shown, seen) in enumerate(islice(frames, len(some))):
                    stacks[0][index], stacks[1][index] = shown, seen
                    lit = functional.grid_sample(to_tensor(seen[None]), grid, align_corners=False)
                    thumbnails.append([_thumbnail(to_tensor(shown[None])), _thumbnail(lit)])
                    progress("reading pairs", len(thumbnails), len(files))
            _check_order(files, *map(torch.stack, zip(*thumbnails, strict=True)))


def _thumbnail(image: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(image, THUMBNAIL_PX).flatten()


def _check_order(files: list[tuple[Path, Path]], shown: Tensor, seen: Tensor) -> None:
    """Notice captures of an input near their own, as from a late projector or a lost frame."""
    # Less their means, the captures no longer show the surface or the room.
    shown, seen = (functional.normalize(side - side.mean(dim=0)) for side in (shown, seen))
    shifts = (0, -1, 1, -2, 2)
    best, choice = torch.stack([(seen * shown.roll(-by, 0)).sum(1) for by in shifts]).max(dim=0)
    suspects = (best > (seen * shown).sum(1).clamp(min=0.2) + SHIFT_MARGIN).nonzero()[:, 0].tolist()
    if not suspects:
        return
    first = suspects[0]
    other = files[(first + shifts[choice[first]]) % len(files)][0]
    message = (
        f"{files[first][1]}: looks like a capture of {other.name}, and {len(suspects)} of "
        f"{len(files)} captures show another input than their own; rename them or capture again"
    )
    if len(suspects) > max(2, len(files) / 10):
        raise ProcamError(message)
    warnings.warn(message, stacklevel=2)
