"""The images that get projected: crops of sources, each of which feeds one split only."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import cycle, islice
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from procam.datasets.copies import group_copies
from procam.datasets.options import Split
from procam.datasets.photos import find_photos, in_threads, read_photo
from procam.datasets.procedural import Painter, Picture, dead_leaves, gradient, text
from procam.errors import ProcamError
from procam.files import sha256
from procam.progress import Progress, silent
from procam.seeds import derive_seed

MAX_ZOOM = 2
"""A crop spans between the whole of its source and this many times less."""
LEAST_POOL = 1000
"""A larger folder gives a seeded choice of this many photos, or one per frame if that is more."""
HELD_OUT_SHARES: dict[Split, float] = {"test": 0.25, "validation": 0.1}

# In scikit-image's wheel. Its documentation gives camera, chelsea and coffee as CC0;
# astronaut and rocket as public domain; and ihc as free of known restrictions.
STOCK_PHOTOS = (
    "astronaut.png",
    "camera.png",
    "chelsea.png",
    "coffee.png",
    "ihc.png",
    "rocket.jpg",
)
# None stands for a photo.
_MIX = (dead_leaves, None, dead_leaves, text, dead_leaves, None, dead_leaves, gradient)


@dataclass(frozen=True)
class Photo:
    name: str
    path: Path

    def picture(self, width: int, height: int) -> Picture:
        """The photo, shrunk until it only just covers this size."""
        image = read_photo(self.path, max(width, height))
        scale = max(width / image.width, height / image.height)
        if scale < 1:
            size = (math.ceil(image.width * scale), math.ceil(image.height * scale))
            image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
        return np.asarray(image)

    def identity(self) -> str:
        return sha256(self.path)


@dataclass(frozen=True)
class Painting:
    painter: Painter
    seed: int

    @property
    def name(self) -> str:
        return f"{self.painter.__name__}:{self.seed}"

    def picture(self, width: int, height: int) -> Picture:
        return self.painter(np.random.default_rng(self.seed), width, height)

    def identity(self) -> str:
        return self.name


Source = Photo | Painting


@dataclass(frozen=True)
class Content:
    """The source of every frame. It is the same at every size."""

    sources: dict[Split, list[Source]]
    seed: int

    @classmethod
    def plan(
        cls,
        counts: Mapping[Split, int],
        seed: int,
        folder: Path | None,
        progress: Progress = silent,
    ) -> Self:
        """Frames from the photos in ``folder``, or else from paintings and the stock photos."""
        wanted = [split for split, count in counts.items() if count]
        home = folder or Path(str(files("skimage") / "data"))
        paths = find_photos(folder) if folder else [home / name for name in STOCK_PHOTOS]
        order = np.random.default_rng(derive_seed(seed, "photos")).permutation(len(paths))
        paths = [paths[index] for index in order[: max(LEAST_POOL, sum(counts.values()))]]
        groups = group_copies(paths, progress) if folder else [[path] for path in paths]
        shares = _share_out(groups, wanted, home)
        sources: dict[Split, list[Source]] = {}
        for split, count in counts.items():
            photos = [
                Photo(path.relative_to(home).as_posix(), path) for path in shares.get(split, [])
            ]
            pool = photos if folder and photos else _mixed(photos, count, derive_seed(seed, split))
            sources[split] = list(islice(cycle(pool), count))
        return cls(sources, seed)

    def identity(self) -> dict[Split, list[str]]:
        """What the frames are made from, whatever the files are called."""
        return {
            split: [source.identity() for source in dict.fromkeys(sources)]
            for split, sources in self.sources.items()
        }

    def frames(self, split: Split, width: int, height: int) -> Iterator[tuple[int, Picture]]:
        """Each frame with its number, source by source, so that few pictures are in memory."""
        numbers: dict[Source, list[int]] = {}
        for number, source in enumerate(self.sources[split]):
            numbers.setdefault(source, []).append(number)
        pictures = in_threads(lambda s: s.picture(MAX_ZOOM * width, MAX_ZOOM * height), numbers)
        for picture, its_numbers in zip(pictures, numbers.values(), strict=True):
            for number in its_numbers:
                rng = np.random.default_rng(derive_seed(self.seed, "crop", split, number))
                frame = _crop(picture, width, height, rng)
                # Scores are for colours as they were photographed.
                yield number, recolour(frame, rng) if split == "train" else frame


def _share_out(
    groups: Sequence[list[Path]], wanted: Sequence[Split], folder: Path
) -> dict[Split, list[Path]]:
    """Fixed shares, so that the test photos stay the same when the training set grows."""
    splits = [split for split in (*HELD_OUT_SHARES, "train") if split in wanted]
    if len(groups) == 2 and len(splits) == 3:
        splits.remove("validation")
        warnings.warn(
            f"{folder}: holds only 2 distinct images, so validation gets procedural ones",
            stacklevel=3,
        )
    if len(groups) < len(splits):
        raise ProcamError(
            f"{folder}: holds only 1 distinct image, and {' and '.join(splits)} "
            "must not share one; add more"
        )
    shares, start = {}, 0
    for split in splits:
        last = split == splits[-1]
        size = len(groups) if last else max(1, round(HELD_OUT_SHARES[split] * len(groups)))
        shares[split] = [path for group in groups[start : start + size] for path in group]
        start += size
    return shares


def _mixed(photos: Sequence[Photo], count: int, seed: int) -> list[Source]:
    # Painting costs far more than cropping, so a large split takes several crops of each.
    painters = islice(cycle(_MIX), math.ceil(2 * math.sqrt(count)))
    stock = cycle(photos)
    return [
        next(stock) if photos and not painter else Painting(painter or dead_leaves, seed + index)
        for index, painter in enumerate(painters)
    ]


def _crop(picture: Picture, width: int, height: int, rng: Generator) -> Picture:
    rows, columns = picture.shape[:2]
    scale = min(columns / width, rows / height) * MAX_ZOOM ** -rng.random()
    across, down = max(1, round(scale * width)), max(1, round(scale * height))
    left, top = rng.integers(columns - across + 1), rng.integers(rows - down + 1)
    # The picture is at most MAX_ZOOM times too large, which bilinear sampling averages well.
    frame = cv2.resize(picture[top : top + down, left : left + across], (width, height))
    return cv2.flip(frame, 1) if rng.random() < 0.5 else frame


def recolour(frame: Picture, rng: Generator) -> Picture:
    """Other tones, and for half the frames other hues, so that a few photos span the gamut."""
    if rng.random() < 0.5:
        frame = cv2.transform(frame, rng.permutation(np.eye(3)))
    gamma = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.08, 3))
    tones = 255 * rng.uniform(0.85, 1.15) * np.linspace(0, 1, 256)[:, None, None] ** gamma
    return cv2.LUT(frame, tones.round().clip(0, 255).astype(np.uint8))
