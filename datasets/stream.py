"""A torch dataset that captures fresh pairs through stored operators."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import distributed
from torch.utils import data

from procam.datasets.content import recolour
from procam.datasets.items import Framing, Item, ItemMaker, Source, choose_recordings
from procam.datasets.options import Split
from procam.datasets.procedural import Picture
from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.seeds import derive_seed
from procam.simulator.rig import Rig

MAX_LOCAL_RANKS, MAX_WORKERS = 64, 256


class PairStream(data.IterableDataset[Item]):
    """Pairs that were never stored. Each pass is a new epoch, and none repeats a pair.

    An epoch is a list of visits to setups, dealt out to the ranks and then to their workers. A
    visit's pairs depend only on the seed, the epoch and its number.

    Args:
        source: A dataset's folder. It needs no captures.
        split: Whose stored inputs are shifted, mirrored and, for train, recoloured.
        pairs: In an epoch, over all ranks. By default one for each setup and stored input.
        held: How many operators a worker holds, and so how many setups a batch mixes.
        visit_pairs: How many pairs an operator gives before another takes its place.
        rank, world_size: By default those of ``torch.distributed``, or else of ``torchrun``.
        device: Where the captures are computed. Items are on the CPU.

    The other arguments are those of ``PairDataset``.
    """

    def __init__(
        self,
        source: Source,
        split: Split = "train",
        *,
        pairs: int | None = None,
        seed: int = 0,
        setups: Iterable[str] | None = None,
        warp: bool = False,
        crop_px: int | None = None,
        surface: bool = False,
        held: int = 4,
        visit_pairs: int = 128,
        rank: int | None = None,
        world_size: int | None = None,
        device: str | torch.device = "cpu",
        cache: str | PathLike[str] | None = None,
        progress: Progress = silent,
    ) -> None:
        counts = {"pairs": pairs, "held": held, "visit_pairs": visit_pairs}
        for name, count in counts.items():
            if count is not None and count < 1:
                raise ProcamError(f"{name}: {count} is too few; give 1 or more")
        self._given_place = None if rank is None or world_size is None else (rank, world_size)
        if (rank, world_size) != (None, None) and rank not in range(world_size or 0):
            raise ProcamError("rank and world_size: give both, with 0 <= rank < world_size")
        recordings = choose_recordings(source, split, setups)
        for recording in recordings:
            if not recording.has_rig:
                raise ProcamError(
                    f"{recording.path}: has no operator to capture through; "
                    "read its stored pairs with PairDataset"
                )
        self.names = [recording.name for recording in recordings]
        framing = Framing(warp, crop_px, surface, None if cache is None else Path(cache))
        self._makers = ItemMaker.for_each(recordings, split, framing, progress)
        self._pairs = pairs or sum(len(maker.inputs) for maker in self._makers)
        self._split, self._seed, self._device, self._held = split, seed, device, held
        self._visit_pairs = visit_pairs
        self._parents_place: tuple[int, int] | None = None
        # Shared, because workers get copies of the rest: each one's next epoch.
        self._epochs = torch.zeros(MAX_LOCAL_RANKS, MAX_WORKERS, dtype=torch.int32).share_memory_()

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch, as when training resumes."""
        self._epochs[self._place()[0] % MAX_LOCAL_RANKS] = epoch

    def __len__(self) -> int:
        """This rank's pairs. All ranks get as many, so that none waits for another."""
        return math.ceil(self._pairs / self._place()[1])

    def __iter__(self) -> Iterator[Item]:
        info = data.get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        if info:
            # OpenCV's threads do not survive a fork, and the workers fill the cores anyway.
            cv2.setNumThreads(0)
        (rank, ranks), length = self._place(), len(self)
        # Between them the workers advance every count, so a later loader may have more or fewer.
        counts = self._epochs[rank % MAX_LOCAL_RANKS, worker::workers]
        epoch = int(counts[0])
        counts.fill_(epoch + 1)
        # Shorter, if that lets the epoch reach every setup.
        size = min(self._visit_pairs, max(1, length // math.ceil(len(self._makers) / ranks)))
        rig = lru_cache(self._held)(lambda setup: self._makers[setup].recording.rig(self._device))
        visits = (
            self._visit(epoch, start // size * ranks + rank, min(size, length - start), rig)
            for start in range(worker * size, length, workers * size)
        )
        return _in_turns(visits, self._held)

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is no member of its parent's process group.
        return vars(self) | {"_parents_place": _group_place() or self._parents_place}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._epochs.share_memory_()

    def _place(self) -> tuple[int, int]:
        launched = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        return self._given_place or _group_place() or self._parents_place or launched

    def _visit(
        self, epoch: int, number: int, count: int, load: Callable[[int], Rig]
    ) -> Iterator[Item]:
        lap, place = divmod(number, len(self._makers))
        order = np.random.default_rng(derive_seed(self._seed, "setups", self._split, epoch, lap))
        maker = self._makers[order.permutation(len(self._makers))[place]]
        seed = derive_seed(self._seed, "stream", self._split, epoch, number)
        # Two generators, so that the rig's batch size does not change the order of the draws.
        rig, (rng, crops) = load(maker.number), np.random.default_rng(seed).spawn(2)
        frames = rng.integers(len(maker.inputs), size=count).tolist()
        # Once a visit, since a file without frames is compressed.
        surface = [maker.surface.read().__getitem__] if maker.surface else []
        for start in range(0, count, rig.batch_size):
            few = frames[start : start + rig.batch_size]
            images = np.stack([self._varied(maker.inputs.read(frame), rng) for frame in few])
            captures = rig.capture(images, seed, first_frame=start)
            for frame, shown, captured in zip(few, images, captures, strict=True):
                yield maker.item(frame, shown.__getitem__, [captured.__getitem__, *surface], crops)

    def _varied(self, image: Picture, rng: Generator) -> Picture:
        image = shifted(image, rng)
        return recolour(image, rng) if self._split == "train" else image


def shifted(image: Picture, rng: Generator) -> Picture:
    """Mirrored and shifted, but not zoomed, which would blur it. Its mirror image fills the gap."""
    for axis in 0, 1:
        image = cv2.flip(image, axis) if rng.random() < 0.5 else image
    down, across = (int(rng.integers(side // 2 + 1)) for side in image.shape[:2])
    return cv2.copyMakeBorder(image[down:, across:], 0, down, 0, across, cv2.BORDER_REFLECT)


def _group_place() -> tuple[int, int] | None:
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def _in_turns(visits: Iterator[Iterator[Item]], at_once: int) -> Iterator[Item]:
    running = deque(islice(visits, at_once))
    while running:
        if (item := next(running[0], None)) is None:
            running.popleft()
            running.extendleft(islice(visits, 1))
        else:
            running.rotate(-1)
            yield item
