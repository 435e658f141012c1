"""A differentiable projector-camera simulator and benchmark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from procam.errors import ProcamError

if TYPE_CHECKING:
    from procam import metrics
    from procam.datasets.loader import PairDataset
    from procam.datasets.reader import Dataset
    from procam.datasets.stream import PairStream
    from procam.simulator.rig import Rig
    from procam.simulator.setup import Setup

__all__ = ["Dataset", "PairDataset", "PairStream", "ProcamError", "Rig", "Setup", "metrics"]

_HOMES = {
    "Dataset": "procam.datasets.reader",
    "PairDataset": "procam.datasets.loader",
    "PairStream": "procam.datasets.stream",
    "Rig": "procam.simulator.rig",
    "Setup": "procam.simulator.setup",
}


def __getattr__(name: str) -> Any:
    # Resolved on first use, so that `import procam` loads neither torch nor a renderer.
    if name == "metrics":
        return import_module("procam.metrics")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'procam' has no attribute {name!r}")
