"""Folders of real photos of the training patterns, as scenes to learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor

from procam.baselines.separation.nayar import Nayar
from procam.baselines.separation.protocol import Scene, Separated
from procam.datasets.stacks import natural_order, read_frame
from procam.errors import ProcamError
from procam.jobs.separation.homography import Homography
from procam.jobs.separation.photographs import Photographs, check_black_level
from procam.jobs.separation.registered import (
    registered_calibration,
    warn_of_misplaced_patterns,
)
from procam.jobs.separation.tile_sets import training_tiles
from procam.simulator.patterns import Shape
from procam.simulator.setup.devices import Response

MAX_PIXELS = 2**26
"""Of all scenes together, in the projector's frame. Training holds 120 bytes for each."""


@dataclass(frozen=True)
class RealRig:
    """What is known of the rig that took the photos."""

    response: Response | None = None
    """The camera's."""
    black_level: float = 0.0
    homography: Homography | None = None
    """None if each pixel of the photos is the same pixel of the projector."""

    def __post_init__(self) -> None:
        check_black_level(self.black_level)


def find_scenes(folder: Path) -> dict[str, Photographs]:
    """The photos in each folder inside ``folder``, by its name. None is decoded yet."""
    fix = "name a folder that holds one folder of photos per scene"
    if not folder.is_dir():
        raise ProcamError(f"{folder}: not a folder; {fix}")
    # Archives made on a Mac unpack with a __MACOSX folder.
    inside = [p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "__"))]
    if not inside:
        raise ProcamError(f"{folder}: holds no folders; {fix}")
    inside.sort(key=natural_order)
    count = len(training_tiles())
    found = {path.name: Photographs.find(path, count, "training") for path in inside}
    for name, photos in found.items():
        if photos.black is None:
            raise ProcamError(f"{folder / name}: has no photo of black; add it as black.png")
    return found


def real_scenes(found: dict[str, Photographs], rig: RealRig) -> dict[str, Scene]:
    """Their targets are the estimates of ``nayar-25``. It refuses more pixels than the limit."""
    scenes, pixels = {}, 0
    for name, photos in found.items():
        shape = rig.homography.shape if rig.homography else read_frame(photos.frames[0]).shape[:2]
        if (pixels := pixels + shape[0] * shape[1]) > MAX_PIXELS:
            raise ProcamError(
                f"{photos.frames[0].parent}: brings the scenes over the limit of {MAX_PIXELS:,} "
                "projector pixels in all; use fewer scenes, or the top left part of the panel"
            )
        scenes[name] = _scene(photos, rig, shape)
    return scenes


def _scene(photos: Photographs, rig: RealRig, shape: Shape) -> Scene:
    def read(tiles: Sequence[Tensor]) -> tuple[Photographs, Iterator[Tensor]]:
        chosen = replace(photos, frames=tuple(map(partial(_photo_of, photos), tiles)))
        light = chosen.light(rig.response, rig.black_level)
        return chosen, map(rig.homography.warp, light) if rig.homography else light

    def light(tiles: Tensor) -> Tensor:
        lit = tiles.cpu().flatten(1).any(dim=1)
        chosen, frames = read(list(tiles.cpu()[lit]))
        found = torch.zeros(len(tiles), 3, *shape)
        for index, frame in zip(lit.nonzero()[:, 0], frames, strict=True):
            found[index] = frame
        warn_of_misplaced_patterns(found[lit], tiles.cpu()[lit], chosen.frames)
        return found.to(tiles.device)

    @cache
    def estimate() -> Tensor:
        chosen, frames = read(list(Nayar().patterns()))
        return torch.cat(Nayar().separate(chosen.evenly_lit(frames))).half()

    return Scene(
        name=str(photos.frames[0].parent),
        light=light,
        targets=lambda: Separated(*estimate().float().split(1)),
        calibration=registered_calibration(torch.empty(0, 3, *shape), torch.empty(0), None),
    )


def _photo_of(photos: Photographs, tile: Tensor) -> Path:
    for path, shown in zip(photos.frames, training_tiles(), strict=True):
        if torch.equal(shown[0], tile):
            return path
    raise ProcamError(
        f"{photos.frames[0].parent}: holds no photo of a pattern that these settings need; "
        'keep continuity = "periodic", and cells_px among 1, 2, 5 and 10'
    )
