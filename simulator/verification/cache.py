"""Per-frame renders kept on disk, under a name made of everything in the setup that shaped them."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from procam.files import replacing
from procam.simulator.scene.build import build_scene
from procam.simulator.setup import Setup


class RenderCache:
    """Without a folder, it keeps nothing. It cannot tell that a renderer's code has changed."""

    def __init__(self, folder: Path | None, setup: Setup) -> None:
        self._folder = folder
        self._digest = hashlib.sha256(setup.model_dump_json().encode())
        # The parts as well as the setup: a texture or mesh file may have been edited.
        for part in build_scene(setup) if folder else ():
            self._digest.update(part.material.model_dump_json().encode())
            for array in (*vars(part.triangles).values(), part.albedo):
                self._digest.update(array.tobytes())

    def fetch(self, render: Callable[[], Tensor], emitted: Tensor, *settings: int | str) -> Tensor:
        """What ``render`` returns, or did return for the same light and settings."""
        if self._folder is None:
            return render()
        digest = self._digest.copy()
        digest.update(json.dumps(settings).encode() + emitted.numpy().tobytes())
        path = self._folder / f"{digest.hexdigest()[:24]}.npy"
        if not path.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            values = render().numpy()
            with replacing(path) as unfinished, unfinished.open("wb") as file:
                np.save(file, values)
        return torch.from_numpy(np.load(path))
