"""A user's plain class as a compensator or a separator: seeded, checked and blamed by line."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.own.blame import blaming
from procam.baselines.own.outputs import as_images, require_unit_range
from procam.baselines.own.source import Source
from procam.baselines.separation.protocol import Calibration, Separated, SeparationScenes
from procam.errors import ProcamError
from procam.seeds import derive_seed


class _Adapter:
    def __init__(self, source: Source) -> None:
        self._source, self._kind, self._home = source, source.load(), source.home()
        self._seed = 0
        self.networks = nn.ModuleList()
        """The user's modules, where the count of parameters looks for them."""

    @cached_property
    def instance(self) -> Any:
        """Built at first use, so that a network's first weights come from the run's seed."""
        with _seeded(self._seed, "init"), blaming(self._named("__init__"), self._home):
            return self._kind(**dict(self._source.options))

    def _learn(self, name: str, argument: Any) -> None:
        with _seeded(self._seed, name), torch.enable_grad():
            self._call(name, argument)
        held = self.instance, *getattr(self.instance, "__dict__", {}).values()
        self.networks = nn.ModuleList(value for value in held if isinstance(value, nn.Module))

    def _call(self, name: str, *arguments: Any) -> Any:
        instance = self.instance
        with blaming(self._named(name), self._home):
            return getattr(instance, name)(*arguments)

    def _named(self, name: str) -> str:
        return f"{self._kind.__name__}.{name}"


class OwnCompensator(_Adapter):
    def fit(self, data: CompensationData) -> None:
        self._seed, self._input_size = data.training.seed, data.input_size
        self._learn("fit", data)

    def compensate(self, desired: Tensor) -> Tensor:
        what, shape = self._named("compensate"), (len(desired), 3, *self._input_size)
        inputs = as_images(self._call("compensate", desired), shape, what, desired.shape[2:])
        require_unit_range(inputs, what)
        return inputs.to(desired.device)


class OwnSeparator(_Adapter):
    def fit(self, scenes: SeparationScenes) -> None:
        self._seed = scenes.training.seed
        self._learn("fit", scenes)

    def patterns(self) -> Tensor:
        what = self._named("patterns")
        # Random tiles are the same for every scene, as those of a learned method are.
        with _seeded(self._seed, "patterns"):
            tiles = as_images(self._call("patterns"), (None, 3, None, None), what)
        low, high = map(float, tiles.aminmax())
        if low < -1e-3 or high > 1 + 1e-3:
            raise ProcamError(
                f"{what} returned values from {low:.3g} to {high:.3g}; "
                "a projector shows only 0..1, so scale or clamp them"
            )
        return tiles.clamp(0, 1)

    def separate(self, captures: Tensor) -> Separated:
        what, shape = self._named("separate"), (1, *captures.shape[1:])
        layers = self._call("separate", captures)
        if not isinstance(layers, tuple | list) or len(layers) != 2:
            found = "None" if layers is None else f"a {type(layers).__name__}"
            raise ProcamError(f"{what} returned {found}; return two layers: direct, global")
        found_layers = [as_images(layer, shape, what).to(captures.device) for layer in layers]
        require_unit_range(found_layers[0] + found_layers[1], what)
        return Separated(*found_layers)


class _Calibrating(OwnSeparator):
    def calibrate(self, calibration: Calibration) -> None:
        self._call("calibrate", calibration)


class _Storing(OwnSeparator):
    def save(self, folder: Path) -> None:
        self._call("save", folder)

    def load(self, folder: Path) -> None:
        self._learn("load", folder)


class _CalibratingAndStoring(_Calibrating, _Storing):
    pass


def own_separator(source: Source) -> OwnSeparator:
    """One that has ``calibrate``, and ``save`` and ``load``, only if the user's class has."""
    kind = source.load()
    if hasattr(kind, "save") and hasattr(kind, "load"):
        return (_CalibratingAndStoring if hasattr(kind, "calibrate") else _Storing)(source)
    return (_Calibrating if hasattr(kind, "calibrate") else OwnSeparator)(source)


@contextmanager
def _seeded(seed: int, stage: str) -> Iterator[None]:
    """The global generators of Python, NumPy and torch. The caller's states are kept."""
    seed = derive_seed(seed, "own method", stage)
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    in_use = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(devices=in_use):
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        torch.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002
