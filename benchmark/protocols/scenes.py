"""A dataset's training and validation scenes, as a separator meets them."""

from collections.abc import Sequence
from functools import lru_cache

import torch

from procam.baselines.separation.protocol import Scene, Separated
from procam.benchmark.protocols.calibration import calibration_of
from procam.benchmark.protocols.compensation import stored_rig
from procam.benchmark.protocols.sealing import with_seals
from procam.benchmark.protocols.separation import Reference, clean_light, reference_layers
from procam.benchmark.results.row import NAYAR_LAYERS, RIGS, TRUE_LAYERS
from procam.datasets.reader import Dataset
from procam.simulator.rig import Rig


class SceneLibrary:
    """Lends scenes, and notes what was taken from them. It holds one rig at a time."""

    def __init__(self, dataset: Dataset, targets: Reference, device: torch.device) -> None:
        self.used: set[str] = set()
        self._dataset, self._targets, self._device = dataset, targets, device
        self._rig = lru_cache(maxsize=1)(lambda name: stored_rig(dataset[name], device))

    def scenes(self, names: Sequence[str]) -> list[Scene]:
        return [with_seals(self._scene(name)) for name in names]

    def close(self) -> None:
        self._rig.cache_clear()

    def _scene(self, name: str) -> Scene:
        def targets() -> Separated:
            self.used.add(TRUE_LAYERS if self._targets == "truth" else NAYAR_LAYERS)
            return reference_layers(self._rig(name), self._targets, name)

        def rig() -> Rig:
            self.used.add(RIGS)
            # Its own copy, which the method may change.
            return stored_rig(self._dataset[name], self._device)

        return Scene(
            name=name,
            light=lambda tiles: clean_light(self._rig(name), tiles),
            targets=targets,
            calibration=with_seals(calibration_of(self._dataset[name].setup, self._device)),
            rig=rig,
        )
