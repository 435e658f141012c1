"""From what a user names (presets, setup files, datasets, saved rigs) to shots."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from procam.datasets.reader import Dataset, Recording
from procam.errors import ProcamError
from procam.pictures.shots import Shots, stock_slide
from procam.progress import Progress, silent
from procam.simulator.presets import find_setup, preset_names
from procam.simulator.rig import Rig
from procam.simulator.setup import Setup
from procam.simulator.tracing.settings import TraceSettings

_RIG_SUFFIXES = (".h5", ".hdf5")

Shoot = Callable[[int], Shots]
"""Does the work, given the picture's place on its sheet."""


def is_stored(source: str) -> bool:
    """Whether it is a dataset or a saved rig, which needs no trace."""
    path = Path(source)
    return source not in preset_names() and (path.is_dir() or path.suffix.lower() in _RIG_SUFFIXES)


@dataclass(frozen=True)
class Photographer:
    """Takes quick shots. A camera wider or taller than ``width_px`` is traced scaled down."""

    width_px: int
    quality: float
    seed: int
    photo: Path | None = None
    """What to project; by default a stock photo, or in a dataset a stored frame."""
    progress: Progress = silent

    def find(self, source: str) -> dict[str, Shoot]:
        """The setups in ``source``, by name. Nothing is traced yet, so a mistake shows at once."""
        if not is_stored(source):
            name, setup = find_setup(source)
            return {name: partial(self.trace, source, name, setup)}
        if (path := Path(source)).is_dir():
            return {name: partial(self._recording, r) for name, r in Dataset.open(path).items()}
        return {path.stem: lambda place: self._rig(path.stem, Rig.load(path), place)}

    def trace(self, source: str, name: str, setup: Setup, place: int) -> Shots:
        longest_px = max(setup.camera.width_px, setup.camera.height_px)
        if longest_px > self.width_px:
            setup = setup.rescaled(self.width_px / longest_px)
        settings = TraceSettings(quality=self.quality)
        try:
            rig = Rig.trace(setup, self.seed, settings, progress=self.progress)
        except ProcamError as error:
            raise ProcamError(f"{source}: {error}") from None
        return self._rig(name, rig, place)

    def _recording(self, recording: Recording, place: int) -> Shots:
        if self.photo or not recording.has_captures:
            return self._rig(recording.name, recording.rig(), place)
        return Shots.of_recording(recording)

    def _rig(self, name: str, rig: Rig, place: int) -> Shots:
        return Shots.of_rig(name, rig, self.photo or stock_slide(place), self.seed)
