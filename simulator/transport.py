"""The traced operator: projector light to camera radiance, as a few sparse products.

    radiance = D·e + F·U·(T_interreflection + T_subsurface)·P·e + ambient

P pools the emitted light e into a pyramid. T links its cells to *nodes*: pieces of visible
surface, one pixel large or pooled. U hands each level's light down to the next, and F gives
each pixel the light of its nodes, times their reflectance.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, Self, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from procam.compute import cache_pixels
from procam.simulator.light import Layers
from procam.simulator.sparse import SparseMap


def pool(emitted: Tensor, cell_count: int) -> Tensor:
    """P·e: ``(3, cells, B)``, numbered as by ``Pyramid``, up to the level that has so many."""
    return torch.stack([_pool_channel(plane, cell_count) for plane in emitted.unbind(1)])


def _pool_channel(plane: Tensor, cell_count: int) -> Tensor:
    levels = [_transposed([plane.flatten(1)], along=1)]
    # With the batch as channels, channels-last pooling keeps the layout the products need.
    level = levels[0].view(1, *plane.shape[1:], -1).permute(0, 3, 1, 2)
    while sum(map(len, levels)) < cell_count and len(levels[-1]) > 1:
        level = avg_pool2d(level, 2, ceil_mode=True)
        levels.append(level[0].flatten(1).T)
    return torch.cat(levels) if len(levels) > 1 else levels[0]


def _transposed(matrices: Sequence[Tensor], along: int) -> Tensor:
    """The matrices joined along their long side, and transposed block by block, in the cache."""
    step = max(1, cache_pixels(matrices[0].device) // 2 // matrices[0].shape[1 - along])
    blocks = [block.T for matrix in matrices for block in matrix.split(step, along)]
    return torch.cat(blocks, 1 - along)


class Unpooling(nn.Module):
    """F·U: from light at the nodes, ``(C, nodes, B)`` finest first, to ``(C, pixels, B)``."""

    def __init__(self, steps: Sequence[SparseMap]) -> None:
        """``steps[0]`` is F; ``steps[l]`` takes level l to level l − 1."""
        super().__init__()
        self.steps = nn.ModuleList(steps)
        self._level_sizes = [step.row_count for step in steps[1:]]

    def forward(self, nodes: Tensor) -> Tensor:
        return torch.stack([self.on_channel(plane, index) for index, plane in enumerate(nodes)])

    def on_channel(self, nodes: Tensor, channel: int) -> Tensor:
        """``(nodes, B)`` to ``(pixels, B)``."""
        steps = cast(Sequence[SparseMap], self.steps)
        *finer, light = nodes.split([*self._level_sizes, len(nodes) - sum(self._level_sizes)])
        for level in reversed(range(len(finer))):
            light = steps[level + 1].on_channel(light, channel).add_(finer[level])
        return steps[0].on_channel(light, channel)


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
        # A channel at a time, so that a third as much is in memory, and more of it in the cache.
        channels = []
        for channel, plane in enumerate(emitted.unbind(1)):
            cells = _pool_channel(plane, self._cell_count)
            channels.append(self.direct.on_channel(cells, channel))
            if self._links:
                nodes = reduce(
                    Tensor.add_, (each.on_channel(cells, channel) for each in self._links)
                )
                channels[-1].add_(self.unpooling.on_channel(nodes, channel))
        return self._as_images(channels).add_(self.ambient)

    def layers(self, emitted: Tensor) -> Layers:
        """The same light, kept apart."""
        cells = pool(emitted, self._cell_count)
        direct = self._as_images(self.direct(cells).unbind())
        interreflection, subsurface = (
            torch.zeros_like(direct)
            if links.is_empty
            else self._as_images(self.unpooling(links(cells)).unbind())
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

    def _as_images(self, channels: Sequence[Tensor]) -> Tensor:
        return _transposed(channels, along=0).unflatten(1, self.ambient.shape)
