"""What a compensator is given, and what it must do."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import torch
from torch import Tensor

from procam.baselines.training import Training
from procam.errors import ProcamError

PIXELS_PER_BATCH = 2**19


class Pairs(Protocol):
    """Projector inputs and their captures."""

    def __len__(self) -> int: ...

    def __getitem__(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        """Inputs ``(B, 3, Hp, Wp)`` and captures ``(B, 3, Hc, Wc)``."""


def _no_rig(inputs: Tensor) -> Tensor:
    raise ProcamError("this method projects patterns of its own, and the data comes without a rig")


@dataclass(frozen=True)
class CompensationData:
    """What one could record of a real rig.

    Images are display-encoded floats in 0..1 on ``training.device``, whatever the camera's bit
    depth. Captures are zero outside ``mask``.
    """

    train: Pairs
    validation: Pairs
    """May be empty."""
    surface: Tensor
    """The capture of a flat gray input: ``(1, 3, Hc, Wc)``."""
    mask: Tensor
    """Where the camera sees the projection: ``(Hc, Wc)`` bool."""
    input_size: tuple[int, int]
    """The height and width of a projector input."""
    training: Training = field(default_factory=Training)
    capture: Callable[[Tensor], Tensor] = _no_rig
    """Projects ``(N, 3, Hp, Wp)`` as 8-bit frames, and returns their captures. Each is counted."""

    def batches(self, count: int) -> tuple[Tensor, ...]:
        """The numbers below ``count``, in batches that suit the size of this setup's frames."""
        pixels = max(self.mask.numel(), math.prod(self.input_size))
        return batch_indices(count, pixels) if count else ()


class Compensator(Protocol):
    """Finds the projector input that makes the camera see a desired image.

    Its reported parameters are those of the ``nn.Module``s among its attributes.
    """

    def fit(self, data: CompensationData) -> None:
        """Learn one setup."""

    def compensate(self, desired: Tensor) -> Tensor:
        """From camera frames ``(B, 3, Hc, Wc)`` to projector inputs ``(B, 3, Hp, Wp)`` in 0..1."""


def batch_indices(count: int, pixels_per_frame: int) -> tuple[Tensor, ...]:
    """The numbers below ``count``, in batches whose memory does not depend on the frames' size."""
    return torch.arange(count).split(max(1, PIXELS_PER_BATCH // pixels_per_frame))
