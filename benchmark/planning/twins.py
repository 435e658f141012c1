"""The fitted twins that stand in for real rigs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from procam.datasets.reader import Recording
from procam.datasets.twins import predicted_db
from procam.errors import ProcamError
from procam.files import sha256
from procam.simulator.rig import Rig

MARGIN_DB = 3.0
"""For a later recording of the same rig. On its own, a twin does no worse than its worst."""
_FIX = "name the --out of `procam fit` on this dataset"


@dataclass(frozen=True)
class Twin:
    path: Path
    sha256: str

    @property
    def columns(self) -> dict[str, Any]:
        """Those of a row that went through it."""
        return {"origin": "twin", "data_hash": self.sha256}


def find_twins(folder: Path, recordings: Sequence[Recording]) -> dict[str, Twin]:
    """They are checked now, since a run binds its folder to them."""
    paths = {recording.name: folder / f"{recording.name}.h5" for recording in recordings}
    if missing := [path for path in paths.values() if not path.is_file()]:
        raise ProcamError(f"--twins: there is no {missing[0]}; {_FIX}, or choose with --setup")
    for recording in recordings:
        _require_twin(paths[recording.name], recording)
    return {name: Twin(path.resolve(), sha256(path)) for name, path in paths.items()}


def _require_twin(path: Path, recording: Recording) -> None:
    twin, fault = Rig.load(path, "cpu"), f"{path}: is no twin of {recording.name}"
    sizes = recording.camera_size, recording.input_size
    if twin.held_out is None or (twin.camera.shape, twin.projector.shape) != sizes:
        raise ProcamError(f"{fault}; {_FIX}")
    if (found_db := predicted_db(twin, recording)) < twin.held_out.worst_db - MARGIN_DB:
        raise ProcamError(
            f"{fault}: it predicts its captures at {found_db:.1f} dB, and those of its own rig "
            f"at {twin.held_out.psnr_db:.1f} dB; {_FIX}"
        )
