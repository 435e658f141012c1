"""What the per-frame peers are to match: a generated dataset's operator, on its test images."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from procam import Dataset, Rig
from procam.simulator.scene.build import build_scene
from procam.simulator.tracing.settings import TraceSettings
from speed.options import Options
from speed.peers.tiles import Window

IMAGES = 16
CELLS_PER_SIDE = 4


@dataclass(frozen=True)
class Subject:
    rig: Rig
    images: Tensor
    window: Window
    """A square on the middle of the lit area: all of a small frame."""
    collage: Tensor
    """One image with a part of each, for a peer that can afford only one frame."""

    @classmethod
    def open(cls, dataset: Path, options: Options) -> Self:
        (recording,) = Dataset.open(dataset).values()
        rig, images = recording.rig(), recording.inputs("test")[:IMAGES]
        if any(part.material.is_mirror for part in build_scene(rig.setup)):
            # The peers lack the light that a mirror throws on a surface, which is not our error.
            rig = Rig.trace(rig.setup, options.seed, TraceSettings(mirror_caustics=False))
        collage = _collage(images, options.side_px // CELLS_PER_SIDE)
        return cls(rig, images, _window(rig.geometry.lit, options.side_px), collage)


def _window(lit: np.ndarray, side_px: int) -> Window:
    middle = np.argwhere(lit).mean(axis=0).astype(int)
    top, left = np.clip(middle - side_px // 2, 0, np.subtract(lit.shape, side_px)).tolist()
    return slice(top, top + side_px), slice(left, left + side_px)


def _collage(images: Tensor, cell_px: int) -> Tensor:
    rows, columns = (torch.arange(side) // cell_px for side in images.shape[2:])
    chosen = (rows[:, None] * CELLS_PER_SIDE + columns) % len(images)
    return images.gather(0, chosen.expand_as(images[:1]))
