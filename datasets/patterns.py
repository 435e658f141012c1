"""What a separation dataset holds in place of frames: patterns, and their captures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from procam.simulator.rig import Rig


@dataclass(frozen=True)
class PatternSet:
    tiles: Tensor
    """``(N, 3, h, w)`` of linear light, repeated from the top left pixel."""
    codes: Tensor
    """The uint8 frames ``(N, 3, Hp, Wp)`` that make one projector emit them."""
    for_training: bool
    """Whether the linear captures are stored too."""


Patterns = Callable[[Rig], Mapping[str, PatternSet]]
"""The sets to show on a rig, by name."""


@torch.no_grad()
def linear_captures(rig: Rig, images: Tensor) -> Tensor:
    """What the camera would record with a linear response, and without noise or clipping."""
    batches = images.split(rig.batch_size)
    return torch.cat([rig.camera.bayer(rig.camera.expose(rig.radiance(few))) for few in batches])
