"""Reading a dataset. It needs no renderer, and holds no file open between calls."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from procam.datasets.manifest import INPUTS, Manifest, setup_path
from procam.datasets.options import Split
from procam.errors import ProcamError
from procam.simulator import storage
from procam.simulator.frames import to_tensor
from procam.simulator.geometry import Geometry
from procam.simulator.light import PROJECTED_LAYERS, Layers
from procam.simulator.rig import Rig
from procam.simulator.setup import Setup

Index = int | slice | Sequence[int] | NDArray[np.integer] | Tensor


@dataclass(frozen=True)
class Frames:
    """A stack of stored frames, read when it is indexed."""

    path: Path
    name: str
    shape: tuple[int, ...]
    """``(N, H, W, 3)``"""

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Index) -> Tensor:
        """Float32 ``(B, 3, H, W)``, or ``(3, H, W)`` for one index. 1 is full scale."""
        return to_tensor(self.array(index))

    def array(self, index: Index = slice(None)) -> NDArray[Any]:
        """The frames as they are stored, channels last. Indices may repeat, in any order."""
        rows = np.arange(len(self))[index.tolist() if isinstance(index, Tensor) else index]
        with storage.reading(self.path) as file:
            stack = file[self.name]
            frames = np.empty((*rows.shape, *self.shape[1:]), stack.dtype)
            for place, row in np.ndenumerate(rows):
                frames[place] = stack[row]
        return frames


@dataclass(frozen=True)
class Recording:
    """One setup of a dataset."""

    name: str
    path: Path
    sha256: str

    @cached_property
    def setup(self) -> Setup:
        with storage.reading(self.path) as file:
            return storage.read_setup(file)

    @cached_property
    def renderer(self) -> str:
        """What made the captures and the truth: transport, mitsuba or cycles."""
        with storage.reading(self.path) as file:
            return str(file.attrs["renderer"])

    def inputs(self, split: Split) -> Frames:
        return self.frames(split, "input")

    def captures(self, split: Split) -> Frames:
        return self.frames(split, "capture")

    def frames(self, split: Split, field: str) -> Frames:
        """``field`` is input, capture, or with ``--layers`` the name of a layer."""
        if field in ("input", "capture"):
            return self._stack(f"{split}/{field}", "generate a dataset for compensation")
        return self._stack(f"{split}/{field}", "frames get layers from --layers")

    def patterns(self, name: str, field: str) -> Frames:
        """One set of a separation dataset. ``field`` is tile, input, capture or linear."""
        return self._stack(f"patterns/{name}/{field}", "--task separation stores patterns")

    def reference(self, level: Literal["black", "gray", "white"]) -> Tensor:
        """The capture of a flat input: ``(1, 3, Hc, Wc)`` in 0..1."""
        return self._image(f"reference/{level}")

    def truth(self) -> Layers:
        """The linear layers under full white, each ``(1, 3, Hc, Wc)``."""
        return Layers(*(self._image(f"truth/{name}") for name in (*PROJECTED_LAYERS, "ambient")))

    def truth_noise(self) -> dict[str, float]:
        """The RMS Monte Carlo error of each true layer, and of ``"global"``."""
        with storage.reading(self.path) as file:
            noise = {name: layer.attrs.get("noise_rms") for name, layer in file["truth"].items()}
        return {name: float(rms) for name, rms in noise.items() if rms is not None}

    def geometry(self) -> Geometry:
        with storage.reading(self.path) as file:
            return storage.read_geometry(file)

    def rig(self, device: str | torch.device | None = None) -> Rig:
        """The stored operator and devices, whichever renderer made the frames."""
        return Rig.load(self.path, device)

    def _stack(self, name: str, fix: str) -> Frames:
        with storage.reading(self.path) as file:
            if name not in file:
                raise ProcamError(f"{self.path}: has no /{name}; {fix}")
            return Frames(self.path, name, file[name].shape)

    def _image(self, name: str) -> Tensor:
        with storage.reading(self.path) as file:
            return to_tensor(storage.read_array(file[name]))[None]


@dataclass(frozen=True)
class Dataset(Mapping[str, Recording]):
    """A folder from ``procam generate``: its recordings by name."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: str | PathLike[str]) -> Self:
        """Refuses a dataset that is unfinished or lacks a file."""
        folder = Path(folder)
        manifest = Manifest.read(folder)
        files = {setup_path(folder, name): entry for name, entry in manifest.setups.items()}
        for path, entry in ({folder / INPUTS: manifest.inputs} | files).items():
            if entry.state != "complete" or not path.is_file():
                raise ProcamError(
                    f"{path}: is missing or unfinished; run the same `procam generate` again"
                )
        return cls(folder, manifest)

    def __getitem__(self, name: str) -> Recording:
        checksum = self.manifest.setups[name].sha256
        return Recording(name, setup_path(self.folder, name), str(checksum))

    def __iter__(self) -> Iterator[str]:
        return iter(self.manifest.setups)

    def __len__(self) -> int:
        return len(self.manifest.setups)
