"""A user's plain class as a compensator or a separator: seeded, checked and blamed by line."""

from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.own.blame import blaming
from procam.baselines.own.outputs import as_inputs, as_layers, as_tiles
from procam.baselines.own.seeding import seeded
from procam.baselines.own.source import Source
from procam.baselines.separation.protocol import Calibration, Separated, SeparationScenes


def networks_of(method: object) -> nn.ModuleList:
    """The method itself and those of its attributes that are modules."""
    held = method, *getattr(method, "__dict__", {}).values()
    return nn.ModuleList(value for value in held if isinstance(value, nn.Module))


class _Adapter:
    def __init__(self, source: Source) -> None:
        self._source, self._kind, self._home = source, source.load(), source.home()
        self._seed = 0
        self.networks = nn.ModuleList()
        """The user's modules, where the count of parameters looks for them."""

    @cached_property
    def instance(self) -> Any:
        """Built at first use, so that a network's first weights come from the run's seed."""
        with seeded(self._seed, "init"), blaming(self._named("__init__"), self._home):
            return self._kind(**dict(self._source.options))

    def _learn(self, name: str, argument: Any) -> None:
        with seeded(self._seed, name), torch.enable_grad():
            self._call(name, argument)
        self.networks = networks_of(self.instance)

    def _call(self, name: str, *arguments: Any) -> Any:
        self._source.enter()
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
        output = self._call("compensate", desired)
        return as_inputs(output, desired, self._input_size, self._named("compensate"))


class OwnSeparator(_Adapter):
    def fit(self, scenes: SeparationScenes) -> None:
        self._seed = scenes.training.seed
        self._learn("fit", scenes)

    def patterns(self) -> Tensor:
        # Random tiles are the same for every scene, as those of a learned method are.
        with seeded(self._seed, "patterns"):
            return as_tiles(self._call("patterns"), self._named("patterns"))

    def separate(self, captures: Tensor) -> Separated:
        return as_layers(self._call("separate", captures), captures, self._named("separate"))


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
