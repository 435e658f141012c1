"""A torch dataset over stored frames."""

import bisect
from collections.abc import Iterable
from functools import partial
from itertools import accumulate
from os import PathLike
from pathlib import Path

from torch.utils import data

from procam.datasets.items import Framing, Item, ItemMaker, Read, Source, choose_recordings
from procam.datasets.options import Split
from procam.progress import Progress, silent


class PairDataset(data.Dataset[Item]):
    """The stored pairs of one split, setup after setup. It suits any ``DataLoader``.

    Args:
        source: A dataset's folder.
        setups: Their names; by default all.
        warp: Resample the captures into the projector's frame, by the true geometry.
        crop_px: Give a square of the warped pair, at a place that torch's generator draws.
        surface: Add the capture of a flat gray to each item.
        cache: A folder for what a warp needs of the geometry; by default the user's cache.
    """

    def __init__(
        self,
        source: Source,
        split: Split = "train",
        *,
        setups: Iterable[str] | None = None,
        warp: bool = False,
        crop_px: int | None = None,
        surface: bool = False,
        cache: str | PathLike[str] | None = None,
        progress: Progress = silent,
    ) -> None:
        recordings = choose_recordings(source, split, setups)
        self.names = [recording.name for recording in recordings]
        self._starts = [0, *accumulate(len(each.captures(split)) for each in recordings)]
        framing = Framing(warp, crop_px, surface, None if cache is None else Path(cache))
        self._makers = ItemMaker.for_each(recordings, split, framing, progress)

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> Item:
        index = range(len(self))[index]
        maker = self._makers[bisect.bisect(self._starts, index) - 1]
        frame = index - self._starts[maker.number]
        assert maker.captures is not None
        captured: list[Read] = [partial(maker.captures.read, frame)]
        captured += [partial(maker.surface.read, 0)] if maker.surface else []
        return maker.item(frame, partial(maker.inputs.read, frame), captured, None)
