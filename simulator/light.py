"""The linear stage between projector and camera: what it returns, and what provides it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

PROJECTED_LAYERS = ("direct", "interreflection", "subsurface")


@dataclass(frozen=True)
class Layers:
    """Linear light at the camera, split by path. Each is ``(B, 3, Hc, Wc)`` and unclipped."""

    direct: Tensor
    """Projector light that scattered once, at a surface."""
    interreflection: Tensor
    """Projector light that scattered more than once and entered no medium."""
    subsurface: Tensor
    """Projector light that entered a medium."""
    ambient: Tensor
    """All light that does not come from the projector."""

    @property
    def global_(self) -> Tensor:
        return self.interreflection + self.subsurface

    @property
    def total(self) -> Tensor:
        return self.direct + self.global_ + self.ambient

    def map(self, stage: Callable[[Tensor], Tensor]) -> "Layers":
        """Pass every layer through a linear ``stage``."""
        return Layers(**{name: stage(layer) for name, layer in vars(self).items()})


class Renderer(Protocol):
    """Carries ``emitted`` light, ``(B, 3, Hp, Wp)`` linear with 1 as full white, to the camera.

    It accounts for both lenses, pixel gaps and the projector's brightness. A camera pixel is
    the mean radiance over its square. Everything else about the devices is the rig's.
    """

    def radiance(self, emitted: Tensor) -> Tensor:
        """All the light, ambient included: ``(B, 3, Hc, Wc)``."""

    def layers(self, emitted: Tensor) -> Layers:
        """The same light, kept apart."""
