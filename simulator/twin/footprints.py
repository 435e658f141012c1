"""The shapes from which a camera pixel's footprint on the panel is summed.

Six *sharp* ones are a Gaussian and its first and second derivatives, which shift, widen and skew
it. Four *halos* are ever coarser cells around it, for light that spreads in or near the surface.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from procam.simulator.pyramid import Pyramid
from procam.simulator.sparse import SparseMap
from procam.simulator.twin.evidence import Shape

SHARP, HALOS = 6, 4
SHAPES = SHARP + HALOS
MIN_SIGMA_CELLS, MAX_SIGMA_CELLS = 0.45, 1.5


@dataclass(frozen=True)
class Panel:
    """The projector's pyramid, and the cells of it in which the Gaussians are drawn."""

    pyramid: Pyramid
    level: int
    side_cells: int

    @classmethod
    def for_blur(cls, shape: Shape, sigma_px: float) -> Self:
        top = math.ceil(math.log2(max(shape)))
        level = min(max(0, math.ceil(math.log2(sigma_px / 1.3))), top)
        return cls(Pyramid(shape[1], shape[0], top + 1), level, 4 if sigma_px < 0.7 else 6)

    def clamped(self, sigma_px: Tensor) -> Tensor:
        widest = MAX_SIGMA_CELLS * self.side_cells / 6
        return sigma_px.clamp(MIN_SIGMA_CELLS * 2**self.level, widest * 2**self.level)


@dataclass(frozen=True)
class Footprints:
    """Those of P pixels. A cell beyond the panel's edge has no weight."""

    sharp_cells: Tensor
    """``(P, taps)``"""
    sharp: Tensor
    """``(P, SHARP, taps)``: the first sums to 1, and the others to 0."""
    halo_cells: Tensor
    """``(P, HALOS, 4)``"""
    halos: Tensor
    """``(P, HALOS, 4)``"""

    @classmethod
    def around(cls, xy: Tensor, sigma_px: Tensor, panel: Panel) -> Self:
        """Centred on ``(P, 2)`` projector pixels."""
        cells, offsets, inside = _window(xy, panel.pyramid, panel.level, panel.side_cells)
        offsets = offsets * (2**panel.level / sigma_px[:, None, None])
        bell = (-0.5 * offsets.square()).softmax(dim=2)
        # Orders 0, 1 and 2 along each axis; sampled, the last two need their means taken out.
        powers = torch.stack([offsets, offsets.square()], dim=2)
        powers = powers - (powers * bell[:, :, None]).sum(dim=3, keepdim=True)
        orders = torch.cat([torch.ones_like(powers[:, :, :1]), powers], dim=2)
        across, down = (orders * (bell * inside)[:, :, None]).unbind(1)
        sharp = down[:, [0, 0, 1, 0, 2, 1], :, None] * across[:, [0, 1, 0, 2, 0, 1], None]
        halo_cells, halos = [], []
        for level in range(panel.level + 1, panel.level + 1 + HALOS):
            # A small panel runs out of levels; the further ones are its last cell again.
            its_level = min(level, panel.pyramid.levels - 1)
            its_cells, offsets, inside = _window(xy, panel.pyramid, its_level, 2)
            across, down = ((1 - offsets.abs()) * inside).unbind(1)
            halo_cells.append(its_cells)
            halos.append((down[:, :, None] * across[:, None]).flatten(1))
        return cls(cells, sharp.flatten(2), torch.stack(halo_cells, 1), torch.stack(halos, 1))

    def light(self, cells: Tensor) -> Tensor:
        """What each shape gathers, ``(3, P, SHAPES, N)``, of the light ``(3, cells, N)``."""
        parts = (
            (self.sharp_cells[:, None].expand_as(self.sharp), self.sharp),
            (self.halo_cells, self.halos),
        )
        gathered = (
            even_rows(places.flatten(0, 1), weights.flatten(0, 1)[None])(cells).unflatten(
                1, weights.shape[:2]
            )
            for places, weights in parts
        )
        return torch.cat([*gathered], dim=2)

    def summed(self, amounts: Tensor) -> tuple[SparseMap, SparseMap]:
        """The sharp and the halo part of the operator, given ``(C, P, SHAPES)`` of each shape."""
        sharp = torch.einsum("cps,pst->cpt", amounts[..., :SHARP], self.sharp)
        halos = (amounts[..., SHARP:, None] * self.halos).flatten(2)
        return even_rows(self.sharp_cells, sharp), even_rows(self.halo_cells.flatten(1), halos)


def even_rows(columns: Tensor, weights: Tensor) -> SparseMap:
    """From ``(rows, entries)`` and ``(C, rows, entries)``."""
    starts = torch.arange(len(columns) + 1, device=columns.device) * columns.shape[1]
    return SparseMap(starts, columns.flatten(), weights.flatten(1))


def _window(xy: Tensor, pyramid: Pyramid, level: int, side: int) -> tuple[Tensor, Tensor, Tensor]:
    """The nearest ``side``² cells; and per axis, ``(P, 2, side)``, their offsets and presence."""
    sizes = xy.new_tensor([pyramid.widths[level], pyramid.heights[level]])[:, None]
    centre = ((xy + 0.5) / 2**level - 0.5)[:, :, None]
    places = centre.floor() + torch.arange(side, device=xy.device) - (side // 2 - 1)
    x, y = places.clamp(min=0).minimum(sizes - 1).int().unbind(1)
    cells = int(pyramid.starts[level]) + y[:, :, None] * int(sizes[0]) + x[:, None]
    return cells.flatten(1), places - centre, (places >= 0) & (places < sizes)
