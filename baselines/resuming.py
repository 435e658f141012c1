"""The state of a training loop on disk, so that a stopped run goes on as if it had not stopped."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from procam.baselines import checkpoints
from procam.errors import ProcamError

SAVE_EVERY_S = 60.0
KIND = "training state"


@dataclass
class LoopState:
    """All that the remaining steps depend on."""

    network: nn.Module
    optimiser: Optimizer
    generators: list[torch.Generator]
    path: Path | None
    """None keeps nothing."""
    step: int = 0
    best_loss: float = math.inf
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    _earlier_s: float = 0.0
    _started_s: float = field(default_factory=time.perf_counter)
    _saved_s: float = field(default_factory=time.perf_counter)

    @property
    def elapsed_s(self) -> float:
        """With the time of earlier runs, up to their last save."""
        return self._earlier_s + time.perf_counter() - self._started_s

    @property
    def is_due(self) -> bool:
        return self.path is not None and time.perf_counter() - self._saved_s >= SAVE_EVERY_S

    def save(self) -> None:
        if self.path is None:
            return
        groups = {
            "network": self.network.state_dict(),
            "best": self.best_weights,
            "generators": {str(n): each.get_state() for n, each in enumerate(self.generators)},
        }
        for number, moments in self.optimiser.state_dict()["state"].items():
            groups[f"adam-{number}"] = moments
        tensors = {f"{name}/{key}": t for name, of in groups.items() for key, t in of.items()}
        about = {"step": self.step, "best_loss": self.best_loss, "elapsed_s": self.elapsed_s}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        checkpoints.save(self.path, KIND, tensors, about)
        self._saved_s = time.perf_counter()

    def restore(self) -> None:
        """Go back to the last save, if there is one."""
        if self.path is None or not self.path.exists():
            return
        try:
            saved = checkpoints.Checkpoint.read(self.path)
        except ProcamError:
            raise ProcamError(f"{self.path}: cannot be resumed; delete it to start again") from None
        groups: dict[str, dict[str, Tensor]] = {"best": {}}
        for path, tensor in saved.tensors.items():
            name, key = path.split("/", 1)
            groups.setdefault(name, {})[key] = tensor
        self.network.load_state_dict(groups.pop("network"))
        self.best_weights = groups.pop("best")
        for each, state in zip(self.generators, groups.pop("generators").values(), strict=True):
            each.set_state(state)
        moments = {int(name.removeprefix("adam-")): of for name, of in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        self.step, self.best_loss = saved.about["step"], saved.about["best_loss"]
        self._earlier_s = saved.about["elapsed_s"]
