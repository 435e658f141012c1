"""Reading a dataset. It needs no renderer, and holds no file open between calls."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from procam.datasets.manifest import INPUTS, SUITE, Manifest, setup_path
from procam.datasets.options import Split
from procam.errors import ProcamError
from procam.simulator import storage
from procam.simulator.frames import to_tensor
from procam.simulator.geometry import Geometry
from procam.simulator.light import PROJECTED_LAYERS, Layers
from procam.simulator.rig import Rig
from procam.simulator.setup import Setup
from procam.text import choices

Index = int | slice | Sequence[int] | NDArray[np.integer] | Tensor
Origin = Literal["synthetic", "real"]
Size = tuple[int, int]
GRAY = 128
"""The code of the gray reference in the datasets that we make."""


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


class _Summary(NamedTuple):
    """What one opening of a recording's file tells."""

    attributes: dict[str, Any]
    groups: frozenset[str]
    references: frozenset[str]
    has_captures: bool
    camera_size: Size
    input_size: Size | None


@dataclass(frozen=True)
class Recording:
    """One setup of a dataset."""

    name: str
    path: Path
    sha256: str

    @property
    def origin(self) -> Origin:
        """A real recording comes from ``procam import``, and has no setup, rig or truth."""
        return "real" if self._summary.attributes["origin"] == "real" else "synthetic"

    @property
    def has_rig(self) -> bool:
        """Whether new images can be projected."""
        return "transport" in self._summary.groups

    @property
    def has_truth(self) -> bool:
        """Whether there are true layers and geometry."""
        return "truth" in self._summary.groups

    @property
    def has_captures(self) -> bool:
        """False for separation, and where only the operator was stored."""
        return self._summary.has_captures

    @property
    def camera_size(self) -> Size:
        """The height and width of a capture."""
        return self._summary.camera_size

    @property
    def input_size(self) -> Size:
        """The height and width of the projected images; where there are none, the panel's."""
        if size := self._summary.input_size:
            return size
        return self.setup.projector.height_px, self.setup.projector.width_px

    @property
    def is_linear(self) -> bool:
        """Whether the captures are in linear light, and not display-encoded."""
        if self.origin == "real":
            return bool(self._summary.attributes["encoding"] == "linear")
        return self.setup.camera.is_linear

    @property
    def renderer(self) -> str:
        """What made the captures and the truth: transport, mitsuba or cycles. Empty if real."""
        return str(self._summary.attributes.get("renderer", ""))

    @property
    def gray_code(self) -> int | None:
        """What was projected for the gray reference. None if an imported layout did not say."""
        code = self._summary.attributes.get("gray_code", None if self.origin == "real" else GRAY)
        return None if code is None else int(code)

    @property
    def estimated_references(self) -> list[str]:
        """The levels that an import made up from the training captures, for want of their own."""
        return str(self._summary.attributes.get("estimated_references", "")).split()

    @cached_property
    def setup(self) -> Setup:
        self._require_synthetic("setup")
        with storage.reading(self.path) as file:
            return storage.read_setup(file)

    def inputs(self, split: Split) -> Frames:
        return self.frames(split, "input")

    def captures(self, split: Split) -> Frames:
        return self.frames(split, "capture")

    def frames(self, split: Split, field: str) -> Frames:
        """``field`` is input, capture, or with ``--layers`` the name of a layer."""
        if field == "capture" and not self.has_captures and "patterns" not in self._summary.groups:
            raise ProcamError(
                f"{self.path}: holds an operator and no captures; "
                "stream pairs from it, or generate the dataset with its frames"
            )
        if field in ("input", "capture"):
            return self._stack(f"{split}/{field}", "generate a dataset for compensation")
        return self._stack(f"{split}/{field}", "frames get layers from --layers")

    def patterns(self, name: str, field: str) -> Frames:
        """One set of a separation dataset. ``field`` is tile, input, capture or linear."""
        return self._stack(f"patterns/{name}/{field}", "--task separation stores patterns")

    def reference(self, level: Literal["black", "gray", "white"]) -> Tensor:
        """The capture of a flat input: ``(1, 3, Hc, Wc)`` in 0..1."""
        return self._image(f"reference/{level}")

    def outlines(self) -> Tensor | None:
        """A real recording's captures of the four outline patterns, if it has them."""
        if "outlines" not in self._summary.references:
            return None
        return self._stack("reference/outlines", "")[:]

    def flat_colours(self) -> tuple[NDArray[np.uint8], Frames] | None:
        """The codes ``(N, 3)`` and captures of a real recording's flat colours, if it has any."""
        if "colours" not in self._summary.references:
            return None
        with storage.reading(self.path) as file:
            codes = storage.read_array(file["reference/colours/input"])
        return codes, self._stack("reference/colours/capture", "")

    def truth(self) -> Layers:
        """The linear layers under full white, each ``(1, 3, Hc, Wc)``."""
        self._require_synthetic("true layers")
        return Layers(*(self._image(f"truth/{name}") for name in (*PROJECTED_LAYERS, "ambient")))

    def truth_noise(self) -> dict[str, float]:
        """The RMS Monte Carlo error of each true layer, and of ``"global"``."""
        self._require_synthetic("true layers")
        with storage.reading(self.path) as file:
            noise = {name: layer.attrs.get("noise_rms") for name, layer in file["truth"].items()}
        return {name: float(rms) for name, rms in noise.items() if rms is not None}

    def geometry(self) -> Geometry:
        self._require_synthetic("true geometry")
        with storage.reading(self.path) as file:
            return storage.read_geometry(file)

    def rig(self, device: str | torch.device | None = None) -> Rig:
        """The stored operator and devices, whichever renderer made the frames."""
        self._require_synthetic("rig")
        return Rig.load(self.path, device)

    @cached_property
    def _summary(self) -> "_Summary":
        with storage.reading(self.path) as file:
            inputs = file["train/input"].shape[1:3] if "train/input" in file else None
            return _Summary(
                {"origin": file.attrs["origin"], **file.attrs},
                frozenset(file),
                frozenset(file["reference"]),
                "train/capture" in file,
                file["reference/gray"].shape[:2],
                inputs,
            )

    def _require_synthetic(self, what: str) -> None:
        if self.origin == "real":
            raise ProcamError(
                f"{self.path}: holds real captures, which come with no {what}; "
                "use a dataset from `procam generate`"
            )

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
    """A folder from ``procam generate`` or ``procam import``: its recordings by name."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: str | PathLike[str]) -> Self:
        """Refuses a dataset that is unfinished or lacks a file.

        Setups that failed are left out, with a warning. A suite must be whole.
        """
        folder = Path(folder)
        manifest = Manifest.read(folder)
        made = {name: entry for name, entry in manifest.setups.items() if entry.state != "failed"}
        if failed := [name for name in manifest.setups if name not in made]:
            cause = f"{failed[0]} failed ({manifest.setups[failed[0]].error})"
            if not made or (folder / SUITE).exists():
                raise ProcamError(f"{folder}: {cause}; run the same `procam generate` again")
            left_out = f"leaving out {len(failed)} of {len(manifest.setups)} setups"
            warnings.warn(f"{folder}: {left_out}; {cause}", stacklevel=2)
            manifest = manifest.model_copy(update={"setups": made})
        dataset = cls(folder, manifest)
        files = {setup_path(folder, name): entry for name, entry in manifest.setups.items()}
        for path, entry in ({folder / INPUTS: manifest.inputs} | files).items():
            if entry.state != "complete" or not path.is_file():
                command = "import" if dataset.origin == "real" else "generate"
                raise ProcamError(
                    f"{path}: is missing or unfinished; run the same `procam {command}` again"
                )
        return dataset

    @property
    def origin(self) -> Origin:
        """That of all its recordings."""
        return "real" if self.manifest.options.get("origin") == "real" else "synthetic"

    def choose(self, name: str | None, option: str = "--setup") -> Recording:
        """The recording that a user named with ``option``, or else the only one."""
        if name is None and len(self) == 1:
            return next(iter(self.values()))
        if name is None or name not in self:
            fault = f"has no setup {name!r}" if name else f"holds {len(self)} setups"
            raise ProcamError(f"{self.folder}: {fault}; give {option} one of {choices(self)}")
        return self[name]

    def __getitem__(self, name: str) -> Recording:
        checksum = self.manifest.setups[name].sha256
        return Recording(name, setup_path(self.folder, name), str(checksum))

    def __iter__(self) -> Iterator[str]:
        return iter(self.manifest.setups)

    def __len__(self) -> int:
        return len(self.manifest.setups)
