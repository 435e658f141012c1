"""The traced operator: projector light to camera radiance, as a few sparse products.

    radiance = D·e + F·U·(T_interreflection + T_subsurface)·P·e + ambient

P pools the emitted light e into a pyramid. T links its cells to *nodes*: pieces of visible
surface, one pixel large or pooled. U hands each level's light down to the next, and F gives
each pixel the light of its nodes, times their reflectance.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from procam.simulator.light import Layers
from procam.simulator.sparse import SparseMap


def pool(emitted: Tensor, cell_count: int) -> Tensor:
    """P·e: ``(3, cells, B)``, numbered as by ``Pyramid``, up to the level that has so many."""
    # With the batch as channels, channels-last pooling keeps the layout the products need.
    level = emitted.transpose(0, 1).contiguous(memory_format=torch.channels_last)
    levels = [level.flatten(2).mT]
    while sum(cells.shape[1] for cells in levels) < cell_count and level[0, 0].numel() > 1:
        level = avg_pool2d(level, 2, ceil_mode=True)
        levels.append(level.flatten(2).mT)
    return torch.cat(levels, dim=1)


class Unpooling(nn.Module):
    """F·U: from light at the nodes, ``(C, nodes, B)`` finest first, to ``(C, pixels, B)``."""

    def __init__(self, steps: Sequence[SparseMap]) -> None:
        """``steps[0]`` is F; ``steps[l]`` takes level l to level l − 1."""
        super().__init__()
        self.steps = nn.ModuleList(steps)
        self._level_sizes = [step.row_count for step in steps[1:]]

    def forward(self, nodes: Tensor) -> Tensor:
        sizes = [*self._level_sizes, nodes.shape[1] - sum(self._level_sizes)]
        *finer, light = nodes.split(sizes, dim=1)
        for level in reversed(range(len(finer))):
            light = self.steps[level + 1](light).add_(finer[level])
        return self.steps[0](light)


class Transport(nn.Module):
    """A ``Renderer`` that is linear and differentiable in the emitted light.

    Geometry and materials were fixed by the trace, so no gradient reaches them.
    """

    ambient: Tensor
    """``(3, Hc, Wc)``"""

    def __init__(
        self,
        direct: SparseMap,
        interreflection: SparseMap,
        subsurface: SparseMap,
        unpooling: Unpooling,
        ambient: Tensor,
    ) -> None:
        super().__init__()
        self.direct = direct
        self.interreflection = interreflection
        self.subsurface = subsurface
        self.unpooling = unpooling
        self.register_buffer("ambient", ambient)
        self._links = [links for links in (interreflection, subsurface) if not links.is_empty]
        used = (links.columns.max() for links in (direct, *self._links) if not links.is_empty)
        self._cell_count = int(max(used, default=0)) + 1

    def radiance(self, emitted: Tensor) -> Tensor:
        """All the light at the camera, ``(B, 3, Hc, Wc)``, from ``emitted``, ``(B, 3, Hp, Wp)``."""
        cells = pool(emitted, self._cell_count)
        pixels = self.direct(cells)
        if self._links:
            first, *rest = (links(cells) for links in self._links)
            pixels.add_(self.unpooling(sum(rest, start=first)))
        return self._as_images(pixels).add_(self.ambient)

    def layers(self, emitted: Tensor) -> Layers:
        """The same light, kept apart."""
        cells = pool(emitted, self._cell_count)
        direct = self._as_images(self.direct(cells))
        interreflection, subsurface = (
            torch.zeros_like(direct)
            if links.is_empty
            else self._as_images(self.unpooling(links(cells)))
            for links in (self.interreflection, self.subsurface)
        )
        return Layers(
            direct, interreflection, subsurface, self.ambient.to(direct).expand_as(direct)
        )

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The operator as plain arrays, named like paths."""
        return {
            key.replace(".", "/"): held.cpu().numpy() for key, held in self.state_dict().items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The inverse of ``arrays``."""
        step_count = sum(key.startswith("unpooling/") and key.endswith("weights") for key in arrays)
        steps = [SparseMap.from_arrays(arrays, f"unpooling/steps/{n}") for n in range(step_count)]
        return cls(
            SparseMap.from_arrays(arrays, "direct"),
            SparseMap.from_arrays(arrays, "interreflection"),
            SparseMap.from_arrays(arrays, "subsurface"),
            Unpooling(steps),
            torch.from_numpy(np.asarray(arrays["ambient"])),
        )

    def _as_images(self, pixels: Tensor) -> Tensor:
        return pixels.flatten(0, 1).mT.contiguous().unflatten(1, self.ambient.shape)
