"""What the fits of one run have in common, so that no network is trained twice."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from procam import files
from procam.baselines.checkpoints import Checkpoint, save
from procam.errors import ProcamError

MODELS_HELD = 8
"""A run goes setup by setup, so only the most recently used models are asked for again."""


@dataclass(frozen=True)
class Stage:
    """Where weights that a method does not learn from a setup come from."""

    source: str
    shortfall: str = ""
    """How the stage falls short of the paper's. Empty if it does not."""


@dataclass(frozen=True)
class Shared:
    """Trained networks, each under a key that is made of everything that shaped it."""

    seed: int = 0
    """For the stages that serve all setups, which no one setup's seed may decide."""
    weights: Mapping[str, Checkpoint] = field(default_factory=dict)
    """The user's files, which replace those stages."""
    folder: Path | None = None
    """Where those stages are kept between runs."""
    _held: dict[str, tuple[dict[str, Tensor], float]] = field(
        default_factory=dict, init=False, repr=False
    )

    def once_per_run(self, key: str, network: nn.Module, fit: Callable[[], float]) -> float:
        """Give ``network`` the weights that ``fit`` gave under this key, calling it if need be.

        Returns what ``fit`` returned, whenever that was: the seconds that it took.
        """
        if held := self._held.pop(key, None):
            network.load_state_dict(held[0])
        else:
            fit_s = fit()
            held = _state_on_cpu(network), fit_s
        self._held[key] = held
        if len(self._held) > MODELS_HELD:
            del self._held[next(iter(self._held))]
        network.eval()
        return held[1]

    def once(self, key: str, network: nn.Module, fit: Callable[[], float]) -> None:
        """``once_per_run``, and with a ``folder`` once for all runs."""

        def load_or_fit() -> float:
            if self.folder is None:
                return fit()
            path = self.folder / f"{key}.pth"
            # A cache that is damaged or cannot be written costs time, and nothing else.
            with suppress(ProcamError, OSError):
                Checkpoint.read(path).load_into(network)
                return 0.0
            fit_s = fit()
            with suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
                save(path, "cached stage", network.state_dict(), {})
            return fit_s

        self.once_per_run(key, network, load_or_fit)


def model_key(name: str, settings: Iterable[object], tensors: Iterable[Tensor]) -> str:
    """A key for ``Shared``, from the ``repr`` of each setting and the values of each tensor."""
    digest = hashlib.sha256(repr([torch.__version__, *settings]).encode())
    for tensor in tensors:
        digest.update(repr(tensor.shape).encode())
        digest.update(tensor.detach().cpu().contiguous().numpy().data)
    return f"{name}-{digest.hexdigest()[:24]}"


def cache_folder() -> Path:
    return files.cache_folder("networks")


def _state_on_cpu(network: nn.Module) -> dict[str, Tensor]:
    return {key: tensor.to("cpu", copy=True) for key, tensor in network.state_dict().items()}
