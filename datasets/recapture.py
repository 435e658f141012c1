"""The captures that an operators-only dataset leaves out, made when they are read."""

import json
import math
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import torch
from numpy.typing import NDArray

from procam.datasets.direct import WHOLE, DirectStack, Window
from procam.datasets.options import Split
from procam.datasets.reader import Recording
from procam.seeds import derive_seed
from procam.simulator import storage
from procam.simulator.rig import Rig

HELD_BYTES, RIG_BYTES_PER_PIXEL = 4e9, 300


class Recaptured:
    """With the noise that they would have been stored with. It reads as a ``DirectStack`` does."""

    def __init__(self, recording: Recording, split: Split, rig: Callable[[], Rig]) -> None:
        """``rig`` is called for each frame, so the caller decides how many stay in memory."""
        with storage.reading(recording.path) as file:
            self._inputs = DirectStack.of(file[f"{split}/input"])
            seed = json.loads(file.attrs["options"])["seed"]
        self._rig, self._seed = rig, derive_seed(derive_seed(seed, recording.name), split)

    def __len__(self) -> int:
        return len(self._inputs)

    def read(self, frame: int = 0, window: Window = WHOLE) -> NDArray[Any]:
        return self._rig().capture(self._inputs.read(frame), self._seed, frame)[window]


class Recapturer:
    """The captures of many setups, of whose operators the latest used stay in memory."""

    def __init__(self, recordings: Sequence[Recording], least: int, device: torch.device) -> None:
        pixels = max(math.prod(recording.camera_size) for recording in recordings)
        self.held = max(least, int(HELD_BYTES / (RIG_BYTES_PER_PIXEL * pixels)))
        """How many setups can be read in turn without loading one again."""
        self._load = lru_cache(self.held + 1)(partial(Rig.load, device=device))
        self._loading = threading.Lock()

    def captures(self, recording: Recording, split: Split) -> Recaptured:
        return Recaptured(recording, split, partial(self._rig, recording))

    def _rig(self, recording: Recording) -> Rig:
        with self._loading:  # Or each thread would load its own copy.
            return self._load(recording.path)
