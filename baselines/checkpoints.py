"""Weights in a file: our own, or the checkpoints of the papers' code."""

import hashlib
import io
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from procam.errors import ProcamError
from procam.files import replacing

FORMAT_VERSION = 1
MAX_FILE_MIB = 256
"""The largest network here takes 13 MiB, and four times that while it trains."""


@dataclass(frozen=True)
class Checkpoint:
    """A saved state dictionary, without the ``module.`` that ``DataParallel`` puts in its keys."""

    path: Path
    sha256: str
    tensors: Mapping[str, Tensor]
    kind: str = ""
    """What procam saved it as. Empty for a bare state dictionary."""
    about: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        """Reads tensors, to the CPU, and plain values only: the file cannot run code."""
        path = Path(path)
        if not path.is_file():
            raise ProcamError(f"{path}: no such file; name a .pth checkpoint")
        if path.stat().st_size > MAX_FILE_MIB * 2**20:
            raise ProcamError(f"{path}: is over {MAX_FILE_MIB} MiB; name one network's weights")
        content = path.read_bytes()
        fix = "name a complete file from torch.save(network.state_dict(), ...)"
        try:
            with warnings.catch_warnings(action="ignore"):
                state = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        except Exception as error:  # A damaged pickle can raise nearly anything.
            raise ProcamError(f"{path}: is damaged, or holds more than tensors; {fix}") from error
        kind, about = "", dict[str, Any]()
        if isinstance(state, Mapping) and "format_version" in state:
            kind, about, state = _unpacked(state, path)
        if not isinstance(state, Mapping) or not all(isinstance(t, Tensor) for t in state.values()):
            raise ProcamError(f"{path}: is not a state dictionary; {fix}")
        tensors = {str(key).removeprefix("module."): tensor for key, tensor in state.items()}
        return cls(path, hashlib.sha256(content).hexdigest(), tensors, kind, about)

    @property
    def label(self) -> str:
        return f"{self.path.name} (SHA-256 {self.sha256[:12]})"

    def load_into(self, network: nn.Module) -> None:
        """Set every weight of ``network``, or refuse and set none."""
        if fault := self._fault(network.state_dict()):
            name = type(network).__name__
            raise ProcamError(f"{self.path}: {fault}; name a checkpoint of {name}")
        network.load_state_dict(self.tensors)

    def _fault(self, wanted: Mapping[str, Tensor]) -> str | None:
        for key, like in wanted.items():
            if key not in self.tensors:
                return f"has no {key}"
            found = self.tensors[key]
            if found.shape != like.shape:
                return f"{key} has the shape {tuple(found.shape)}, not {tuple(like.shape)}"
            if like.is_floating_point() and not (
                found.is_floating_point() and found.isfinite().all()
            ):
                return f"{key} does not hold finite floats"
        return next((f"also holds {key!r}" for key in self.tensors if key not in wanted), None)


def save(path: Path, kind: str, state: Mapping[str, Tensor], about: Mapping[str, Any]) -> None:
    """Write what ``Checkpoint.read`` reads, whole or not at all. ``about`` holds plain values."""
    tensors = {key: tensor.detach().cpu() for key, tensor in state.items()}
    saved = {"format_version": FORMAT_VERSION, "kind": kind, "about": dict(about), "state": tensors}
    # Through memory, because torch's own writer hides a full disk behind a RuntimeError.
    content = io.BytesIO()
    torch.save(saved, content)
    with replacing(path) as partial:
        partial.write_bytes(content.getbuffer())


def _unpacked(saved: Mapping[str, Any], path: Path) -> tuple[str, dict[str, Any], object]:
    match saved:
        case {"format_version": int(found)} if found > FORMAT_VERSION:
            raise ProcamError(f"{path}: has the newer format version {found}; upgrade procam")
        case {"kind": str(kind), "about": dict(about), "state": state}:
            return kind, about, state
    raise ProcamError(f"{path}: is neither procam's nor a state dictionary; name one of those")
