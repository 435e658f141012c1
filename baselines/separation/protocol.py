"""What a separator is given, and what it must do.

*Tiles* are ``(N, 3, h, w)`` of linear light in 0..1, repeated from the panel's top left pixel.
*Light* is ``(N, 3, Hc, Wc)`` from ``pattern_light``: linear, without ambient light and black
level, and with 1 at saturation. That of white is the sum of the two layers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, NoReturn, Protocol, runtime_checkable

import torch
from torch import Tensor

from procam.baselines.training import Training
from procam.errors import ProcamError
from procam.simulator.rig import Rig

MAX_MISALIGNMENT_PX = 0.25


class Separated(NamedTuple):
    """Linear light under full white, without ambient light. Each is ``(1, 3, Hc, Wc)``."""

    direct: Tensor
    global_: Tensor


def _no_rig() -> NoReturn:
    raise ProcamError("this method learns through a rig, and only simulated scenes have one")


def _no_mapping() -> NoReturn:
    raise ProcamError("this method needs a coaxial rig, with a known mapping between its pixels")


def _no_white_plane() -> NoReturn:
    raise ProcamError("this method needs captures of its patterns on a white plane")


@dataclass(frozen=True)
class Calibration:
    """What one can measure of a rig before a scene is put in front of it.

    Each part is found when it is called, and raises a ``ProcamError`` if the rig has none.
    """

    projector_xy: Callable[[], Tensor] = _no_mapping
    """The projector position that each camera pixel of a coaxial rig sees: ``(Hc, Wc, 2)``."""
    on_white: Callable[[], Tensor] = _no_white_plane
    """The method's patterns on a white plane, blurred by both lenses, over the light of white:
    ``(N, 3, Hc, Wc)`` in about 0..1. It is 0 where the projector does not reach."""

    def require_aligned(self) -> None:
        """Refuse a rig on which camera pixel (x, y) does not see projector pixel (x, y)."""
        xy = self.projector_xy()
        y, x = torch.meshgrid(*map(torch.arange, xy.shape[:2]), indexing="ij")
        if not ((xy - torch.stack([x, y], dim=-1).to(xy)).abs() <= MAX_MISALIGNMENT_PX).all():
            raise ProcamError(
                "this method needs a coaxial rig with one camera pixel per projector pixel; "
                "give both devices the same size, pose and lens"
            )


@dataclass(frozen=True, kw_only=True)
class Scene:
    """A scene to learn from, simulated or real.

    Nothing is read until it is called for, and nothing is kept. The harness notes which of the
    true layers and the rig a method calls for.
    """

    name: str
    light: Callable[[Tensor], Tensor]
    """From tiles, such as the basis or a fixed pattern, to their light, without gradients.

    A simulated scene shows any tiles, free of noise and clipping. A real one has only those that
    were photographed.
    """
    targets: Callable[[], Separated]
    """The true layers. It is the estimate of ``nayar-25`` for a real scene, and in a run that
    scores against that estimate only."""
    calibration: Calibration = field(default_factory=Calibration)
    rig: Callable[[], Rig] = _no_rig


@dataclass(frozen=True)
class SeparationScenes:
    """Scenes to learn from, with tensors on ``training.device``. None of them is ever scored."""

    train: Sequence[Scene] = ()
    validation: Sequence[Scene] = ()
    """May be empty."""
    training: Training = field(default_factory=Training)


class Separator(Protocol):
    """Splits what a camera sees into direct and global light."""

    def fit(self, scenes: SeparationScenes) -> None:
        """Learn, once for all the scenes that will be scored."""

    def patterns(self) -> Tensor:
        """The tiles to project."""

    def separate(self, captures: Tensor) -> Separated:
        """Split one scene, given the light of each pattern."""


@runtime_checkable
class Calibrated(Protocol):
    """A separator that must know the rig."""

    def calibrate(self, calibration: Calibration) -> None:
        """Called after ``fit``, and before each scene is separated."""


@runtime_checkable
class Storable(Protocol):
    """A separator whose training is worth keeping."""

    def save(self, folder: Path) -> None:
        """Write the trained model and its tiles into an existing folder."""

    def load(self, folder: Path) -> None:
        """Read what ``save`` wrote, in place of ``fit``."""
