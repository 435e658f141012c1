"""What a compensator learns from a real setup's captures."""

from itertools import chain, count, islice
from pathlib import Path

import numpy as np
import torch

from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.training import Training
from procam.benchmark.protocols.compensation import find_mask
from procam.benchmark.protocols.pairs import StoredPairs
from procam.datasets.reader import Frames
from procam.datasets.real.captures import LEVELS, CaptureFolder, Pair
from procam.datasets.real.decoding import CaptureReader, input_shape, read_inputs
from procam.datasets.real.holding_out import hold_out_validation
from procam.datasets.real.sizes import checked_shape
from procam.datasets.real.storing import check_levels, check_order, store_captures
from procam.errors import ProcamError
from procam.progress import Progress
from procam.simulator import storage
from procam.simulator.frames import to_tensor

PAIRS = "pairs.h5"


class RealSetup:
    """What ``CompensationTask`` is to a recording, without the scoring."""

    def __init__(
        self, folder: CaptureFolder, device: torch.device, size_px: tuple[int, int] | None = None
    ) -> None:
        """``size_px`` is the projector's width and height: by default those of the inputs."""
        self._folder, self._device = folder, device
        self.files = [*folder.references().values(), *folder.outlines()]
        """The captures that describe the setup, without the pairs."""
        self._stretch_to = checked_shape(*size_px[::-1], "--size") if size_px else None
        self.input_size = self._stretch_to or input_shape(folder.first_input())
        frames = CaptureReader.of(self.files, self.input_size).stack(self.files)
        name = self.files[0].parent
        check_levels(name, dict(zip(LEVELS, frames, strict=False)), bits_known=False)
        references, outlines = to_tensor(frames, device).tensor_split([len(LEVELS)])
        black, self.surface, white = references.split(1)
        self.mask = find_mask(str(name), white, black, lambda: outlines if len(outlines) else None)

    def data(self, training: Training, scratch: Path, pairs: int | None = None) -> CompensationData:
        """The first so many pairs. By default all, of which a few validate.

        They are decoded once, into a file in the folder ``scratch``.
        """
        splits = dict(zip(("train", "validation"), self._split(pairs), strict=True))
        path = scratch / PAIRS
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

    def _split(self, pairs: int | None) -> tuple[list[Pair], list[Pair]]:
        files = self._folder.pairs()
        if pairs is None:
            validation = self._folder.validation_pairs()
            return (files, validation) if validation else hold_out_validation(files, None)
        if pairs > len(files):
            raise ProcamError(
                f"{self._folder.captures}: has only {len(files)} pairs, not {pairs}; ask for fewer"
            )
        return files[:pairs], []

    def _store(self, splits: dict[str, list[Pair]], path: Path, progress: Progress) -> None:
        files, done = [*chain(*splits.values())], count(1)
        inputs = read_inputs([shown for shown, _ in files], self._stretch_to)
        # After a reference, whose size they must have.
        reader = CaptureReader.of([*self.files, *(seen for _, seen in files)], self.input_size)
        with storage.creating(path, "pairs") as file:
            for split, some in splits.items():
                group = file.create_group(split)
                stack = group.create_dataset("input", (len(some), *self.input_size, 3), np.uint8)
                for index, frame in enumerate(islice(inputs, len(some))):
                    stack[index] = frame
                store_captures(
                    group,
                    reader,
                    [seen for _, seen in some],
                    lambda: progress("reading pairs", next(done), len(files)),
                )
            shown, seen = (chain(*(file[s][f] for s in splits)) for f in ("input", "capture"))
            check_order(files, shown, seen, self.mask)
