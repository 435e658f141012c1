"""Scores that a test keeps in its repository: a file each, so parallel tests never share one."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from procam.benchmark.records import Record
from procam.datasets.stacks import read_frame, write_frame
from procam.errors import ProcamError
from procam.metrics import Convention
from procam.simulator.frames import to_array, to_tensor
from procam.testing.comparison import Comparison
from procam.testing.picture import thumbnails

MAX_PSNR_DB = 80.0
"""Above it images differ by float rounding only, and JSON has no infinity."""


class StoredScores(Record):
    convention: Convention
    psnr: float
    ssim: float | None
    """None where no window fits."""
    delta_e: float

    @classmethod
    def of(cls, comparison: Comparison) -> Self:
        return cls(
            convention=comparison.convention,
            psnr=round(min(comparison.psnr, MAX_PSNR_DB), 4),
            ssim=None if math.isnan(comparison.ssim) else round(comparison.ssim, 6),
            delta_e=round(comparison.delta_e, 4),
        )


def store(comparison: Comparison, path: Path) -> None:
    """The scores, and beside them small copies of the images, to show later what has changed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    StoredScores.of(comparison).write(path)
    strip = torch.cat(list(thumbnails(comparison.found)), dim=2)
    write_frame(path.with_suffix(".png"), to_array(strip, np.uint8))


def stored_images(path: Path, count: int) -> Tensor | None:
    """They only illustrate, so a user may leave them out of the repository."""
    with suppress(ProcamError):
        strip = to_tensor(read_frame(path.with_suffix(".png")))
        if strip.shape[2] % count == 0:
            return torch.stack(strip.chunk(count, dim=2))
    return None
