"""What the separators that train have in common, once they are trained."""

from pathlib import Path

from torch import Tensor

from procam.baselines.entry import Settings
from procam.baselines.separation.protocol import Calibration, Separated, SeparationScenes
from procam.baselines.separation.trained import FILE_NAME, Network, TrainedSeparator
from procam.errors import ProcamError


class Trainable:
    """What is left to a subclass is ``fit``, which ends with ``_keep``."""

    settings: Settings

    def __init__(self, name: str) -> None:
        self.name = name
        self._trained: TrainedSeparator | None = None
        self.network: Network | None = None
        """Where the harness finds the parameters to count."""
        self.fit_s = 0.0
        """The time of its training, with that of the runs which it resumed."""

    @property
    def trained(self) -> TrainedSeparator:
        if self._trained is None:
            raise ProcamError(f"{self.name}: has not been trained; call fit or load first")
        return self._trained

    @property
    def notes(self) -> str:
        return self._trained.notes if self._trained else ""

    def calibrate(self, calibration: Calibration) -> None:
        self.trained.calibrate(calibration)

    def patterns(self) -> Tensor:
        return self.trained.patterns()

    def separate(self, captures: Tensor) -> Separated:
        return self.trained.separate(captures)

    def save(self, folder: Path) -> None:
        self.trained.save(folder / FILE_NAME)

    def load(self, folder: Path) -> None:
        self._trained = TrainedSeparator.load(folder)
        self.network = self._trained.network

    def _require_scenes(self, scenes: SeparationScenes) -> None:
        if not scenes.train:
            raise ProcamError(f"{self.name}: has no training scenes; give it at least one")

    def _keep(self, tiles: Tensor, network: Network, notes: str, steps: int, seed: int) -> None:
        settings = self.settings.model_dump(mode="json") | {"steps": steps, "seed": seed}
        tiles = tiles.detach().clamp(0, 1).cpu()
        self._trained = TrainedSeparator(self.name, tiles, network, notes, settings)
        self.network = network
