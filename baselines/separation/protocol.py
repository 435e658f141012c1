"""What a separator is given, and what it must do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from torch import Tensor

from procam.baselines.training import Training
from procam.simulator.rig import Rig


class Separated(NamedTuple):
    """Linear light under full white, without ambient light. Each is ``(1, 3, Hc, Wc)``."""

    direct: Tensor
    global_: Tensor


@dataclass(frozen=True)
class SeparationScenes:
    """Scenes to learn from. A scene that is scored is never among them."""

    train: Sequence[Rig] = ()
    validation: Sequence[Rig] = ()
    training: Training = field(default_factory=Training)


class Separator(Protocol):
    """Splits what a camera sees into direct and global light."""

    def fit(self, scenes: SeparationScenes) -> None:
        """Learn, once for all the scenes that will be scored."""

    def patterns(self) -> Tensor:
        """Tiles ``(N, 3, h, w)`` of linear light in 0..1, repeated from the top left pixel."""

    def separate(self, captures: Tensor) -> Separated:
        """Split one scene, given a frame per pattern from ``pattern_light``: ``(N, 3, Hc, Wc)``."""
