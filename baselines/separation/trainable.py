"""What the separators that train have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from torch import Tensor, nn

from procam.baselines.entry import Settings
from procam.baselines.separation.protocol import Calibration, Separated, SeparationScenes
from procam.baselines.separation.trained import FILE_NAME, Network, TrainedSeparator
from procam.baselines.training import Schedule, Training, train
from procam.errors import ProcamError

PATCHES_PER_SCENE = 150
_Example = TypeVar("_Example")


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

    def _train_on_patches(
        self,
        joint: nn.Module,
        loss: Callable[[list[_Example]], Tensor],
        examples: Sequence[_Example],
        validation_loss: Callable[[], float] | None,
        schedule: Schedule,
        training: Training,
    ) -> None:
        """``loss`` is given a batch of examples, and draws a patch of each."""
        self.fit_s += train(
            joint,
            lambda patches: loss([examples[n % len(examples)] for n in patches.tolist()]),
            max(PATCHES_PER_SCENE, schedule.batch_size) * len(examples),
            validation_loss,
            schedule,
            training,
        )

    def _keep(self, tiles: Tensor, network: Network, notes: str, steps: int, seed: int) -> None:
        settings = self.settings.model_dump(mode="json") | {"steps": steps, "seed": seed}
        tiles = tiles.detach().clamp(0, 1).cpu()
        self._trained = TrainedSeparator(self.name, tiles, network, notes, settings)
        self.network = network
