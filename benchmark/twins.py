"""The fitted twins that stand in for real rigs."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from procam.datasets.reader import Recording
from procam.errors import ProcamError
from procam.files import sha256
from procam.simulator.rig import Rig

_FIX = "name the --out of `procam fit` on this dataset"


@dataclass(frozen=True)
class Twin:
    path: Path
    sha256: str

    @property
    def columns(self) -> dict[str, Any]:
        """Those of a row that went through it."""
        return {"origin": "twin", "data_hash": self.sha256}

    def rig(self, recording: Recording, device: torch.device) -> Rig:
        rig = Rig.load(self.path, device)
        if rig.origin != "twin" or tuple(rig.camera.shape) != tuple(recording.camera_size):
            raise ProcamError(f"{self.path}: is no twin of {recording.name}; {_FIX}")
        return rig


def find_twins(folder: Path, setups: Iterable[str]) -> dict[str, Twin]:
    paths = {name: folder / f"{name}.h5" for name in setups}
    if missing := [path for path in paths.values() if not path.is_file()]:
        raise ProcamError(f"--twins: there is no {missing[0]}; {_FIX}, or choose with --setup")
    return {name: Twin(path.resolve(), sha256(path)) for name, path in paths.items()}
