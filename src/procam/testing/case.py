"""One rig or recorded setup, under the benchmark's own protocols."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self, cast

import torch
from torch import Tensor

from procam.baselines.compensation.protocol import CompensationData, Compensator
from procam.baselines.own.outputs import as_inputs, as_layers, as_tiles
from procam.baselines.separation.protocol import (
    Calibrated,
    Separated,
    SeparationScenes,
    Separator,
)
from procam.baselines.training import Training
from procam.benchmark.protocols import separation
from procam.benchmark.protocols.calibration import calibration_of, is_coaxial
from procam.benchmark.protocols.compensation import CompensationTask
from procam.benchmark.protocols.scenes import SceneLibrary
from procam.compute import torch_device
from procam.datasets.reader import Dataset, Recording
from procam.errors import ProcamError
from procam.metrics import Convention
from procam.simulator.rig import Rig
from procam.testing.comparison import EXAMPLES, Comparison
from procam.testing.recordings import COAXIAL, SIDE_BY_SIDE, find_recordings

Compensate = Compensator | Callable[[Tensor], Any]


class Case:
    """Gives a method what the benchmark would, and scores it as the benchmark would."""

    def __init__(self, recording: Recording, device: str | torch.device = "cpu") -> None:
        self.name = recording.name
        self.device = torch_device(device)
        self._recording = recording

    @classmethod
    def open(cls, source: str | PathLike[str], device: str | torch.device = "cpu") -> Self:
        """A built-in rig by name, a saved rig or twin, or a dataset's ``setups/NAME.h5``."""
        first, *others = find_recordings(source if isinstance(source, str) else Path(source))
        if others:
            raise ProcamError(f"{source}: holds several setups; name one, such as {first.path}")
        return cls(first, device)

    def rig(self) -> Rig:
        """A fresh copy of the rig. Changing it does not change this case."""
        if not self._recording.has_rig:
            raise ProcamError(
                f"{self._recording.path}: holds captures, and no rig to project through; "
                "use `surrogate`, or test on a twin from `procam fit`"
            )
        return self._recording.rig(self.device)

    def data(self, steps: int | None = None, seed: int = 0) -> CompensationData:
        """What a compensator's ``fit`` takes."""
        return self._task.data(Training(steps, seed, self.device))

    def desired(self, count: int = 1) -> Tensor:
        """The first test images as the camera should see them: ``(count, 3, Hc, Wc)``."""
        self._task.require_test_frames()
        return self._task.desired(torch.arange(min(count, self._task.test_count)))

    def surrogate(self, method: Compensate, convention: Convention = "standard") -> Comparison:
        """How well a fitted compensator, or a function, tells each test input from its capture."""
        watched = _Watched(method, self._task.input_size)
        scores = self._task.surrogate(watched, convention)
        wanted = self._recording.inputs("test")[:EXAMPLES]
        return Comparison.of(scores, "surrogate", convention, watched.first, wanted)

    def closed_loop(
        self, method: Compensate, convention: Convention = "standard", seed: int = 0
    ) -> Comparison:
        """How close the camera comes to the test images when its output is projected."""
        task, watched = self._task, _Watched(method, self._task.input_size)
        scores = task.closed_loop(watched, self._rig, convention, seed)
        seen = task.rectangle.crop(task.show(watched.first, self._rig, seed))
        wanted = task.rectangle.crop(self.desired(EXAMPLES))
        return Comparison.of(scores, "closed-loop", convention, seen, wanted)

    def scenes(self, steps: int | None = None, seed: int = 0) -> SeparationScenes:
        """What a separator's ``fit`` takes: the other built-in rigs, coaxial if this one is."""
        names = COAXIAL if is_coaxial(self._rig.setup) else SIDE_BY_SIDE
        others = {name: find_recordings(name)[0] for name in names}
        train = [name for name in names if others[name].path != self._recording.path]
        library = SceneLibrary(cast(Dataset, others), "truth", self.device)
        return SeparationScenes(library.scenes(train), (), Training(steps, seed, self.device))

    def separation(
        self, method: Separator, convention: Convention = "standard", seed: int = 0
    ) -> tuple[Comparison, Comparison]:
        """A fitted separator's direct and global light against the true layers."""
        found = self.separate(method, seed)
        truth = separation.true_layers(self._rig)
        scores = separation.score_layers(found, truth, convention)
        direct, global_ = (
            Comparison.of(scores[name], name, convention, layer, true, "linear")
            for name, layer, true in zip(separation.PROTOCOLS, found, truth, strict=True)
        )
        return direct, global_

    def separate(self, method: Separator, seed: int = 0) -> Separated:
        """A fitted separator's layers, from noisy captures of its patterns."""
        checked = _Checked(method, as_tiles(method.patterns(), "patterns"))
        if isinstance(method, Calibrated):
            method.calibrate(calibration_of(self._rig.setup, self.device, checked.tiles))
        return separation.separate_through(self._rig, checked, seed)

    @cached_property
    def _rig(self) -> Rig:
        return self.rig()

    @cached_property
    def _task(self) -> CompensationTask:
        return CompensationTask(self._recording, self.device, lambda: self._rig)


class _Watched:
    """Checks what a compensator returns, and keeps the first few frames."""

    def __init__(self, method: Compensate, input_size: tuple[int, int]) -> None:
        self._call: Any = getattr(method, "compensate", method)
        self._input_size = input_size
        self._first: list[Tensor] = []

    def fit(self, data: CompensationData) -> None:
        """The test has fitted it."""

    def compensate(self, desired: Tensor) -> Tensor:
        inputs = as_inputs(self._call(desired), desired, self._input_size, "compensate")
        self._first += inputs[: EXAMPLES - len(self._first)].clone()
        return inputs

    @property
    def first(self) -> Tensor:
        return torch.stack(self._first)


@dataclass
class _Checked:
    method: Separator
    tiles: Tensor

    def fit(self, scenes: SeparationScenes) -> None:
        """The test has fitted it."""

    def patterns(self) -> Tensor:
        return self.tiles

    def separate(self, captures: Tensor) -> Separated:
        return as_layers(self.method.separate(captures), captures, "separate")
