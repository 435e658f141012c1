"""What there is to show of one setup: fresh from a quick trace, or as a dataset stored it."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Self

import numpy as np
import torch
from PIL import ImageOps
from torch import Tensor

from procam.datasets.photos import read_photo
from procam.datasets.reader import Recording
from procam.simulator.frames import to_tensor
from procam.simulator.geometry import Geometry
from procam.simulator.light import Layers
from procam.simulator.rig import Rig
from procam.simulator.setup import Setup

# Public-domain and CC0 photos in scikit-image's wheel; None is full white.
# Their number is prime, so that a column of a sheet seldom shows one slide throughout.
_SLIDES = ("astronaut.png", None, "coffee.png", None, "chelsea.png", "astronaut.png", None)


@dataclass(frozen=True)
class Shots:
    """Images are ``(1, 3, H, W)``."""

    name: str
    setup: Setup
    geometry: Geometry
    projected: Tensor
    capture: Tensor
    white: Tensor
    """The capture of full white."""
    layers: Layers
    """Under full white."""

    @classmethod
    def of_rig(cls, name: str, rig: Rig, photo: Path | None, seed: int = 0) -> Self:
        """``photo`` is cropped to the projector's shape. Without one it shows white."""
        white = projected = rig.projector.flat(1.0)
        if photo:
            size = (rig.setup.projector.width_px, rig.setup.projector.height_px)
            cropped = ImageOps.fit(read_photo(photo, max(size)), size)
            projected = to_tensor(np.asarray(cropped)[None])
        capture, lit = rig.capture(torch.cat([projected, white]), seed).split(1)
        return cls(name, rig.setup, rig.geometry, projected, capture, lit, rig.layers(white))

    @classmethod
    def of_recording(cls, recording: Recording) -> Self:
        """Its first test frame, or failing that a training frame or white."""
        white = recording.reference("white")
        projected, capture = torch.ones(1, 3, 2, 2), white
        for split in ("train", "test"):
            if len(captures := recording.captures(split)):
                projected, capture = recording.inputs(split)[:1], captures[:1]
        geometry, layers = recording.geometry(), recording.truth()
        return cls(recording.name, recording.setup, geometry, projected, capture, white, layers)


def stock_slide(index: int) -> Path | None:
    """Something to project in picture number ``index``."""
    name = _SLIDES[index % len(_SLIDES)]
    return Path(str(files("skimage") / "data" / name)) if name else None
