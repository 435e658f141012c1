"""The patterns that the trained separators start from: a DCT basis, and a Duan-style tile."""

import math
from typing import Literal

import torch
from torch import Tensor

TILE_PX = 20
BASIS_SIZE = 16

Continuity = Literal["periodic", "matched", "none"]
"""How a tile meets its neighbours. Ueda et al. (2024) do not say how they make it continuous.

``periodic`` uses the even frequencies 0, 2, 4 and 6, which repeat by construction. ``matched``
uses 0 to 3 and makes opposite borders equal, which leaves 9 free weights. ``none`` uses 0 to 3
and jumps at the seams.
"""

DUAN_LEVELS = ((1.0, 0.25), (0.5, 0.75))
DUAN_CELLS_PX = (1, 2, 5, 10)
"""The cell sizes among which validation chooses. Each gives a period that divides ``TILE_PX``."""


def dct_basis(continuity: Continuity = "periodic") -> Tensor:
    """Unnormalised DCT-II functions ``(16, 20, 20)``. The first is 1; x varies before y does."""
    frequencies = torch.arange(4, dtype=torch.float64) * (2 if continuity == "periodic" else 1)
    waves = torch.cos(math.pi * frequencies[:, None] * (torch.arange(TILE_PX) + 0.5) / TILE_PX)
    return torch.einsum("vy,ux->vuyx", waves, waves).flatten(0, 1).float()


def basis_patterns(continuity: Continuity = "periodic") -> Tensor:
    """The tiles to project, ``(17, 3, 20, 20)`` of linear light: black, then each (1 + B) / 2.

    The second is white.
    """
    lifted = (1 + dct_basis(continuity)) / 2
    return _gray(torch.cat([torch.zeros_like(lifted[:1]), lifted]))


def signed_images(captures: Tensor) -> Tensor:
    """The scene ``(16, ...)`` under the basis functions themselves, which no projector can show.

    Args:
        captures: Linear ``(17, ...)``, of ``basis_patterns``. Whatever they all hold, such as
            ambient light, cancels.
    """
    lit = captures[1:] - captures[0]
    return 2 * lit - lit[0]


def duan_tile(cell_px: int) -> Tensor:
    """2×2 cells of four levels: ``(1, 3, 2·cell_px, 2·cell_px)`` of linear light.

    Duan et al. (2020) use four levels too; these values and their layout are ours.
    """
    return _gray(torch.kron(torch.tensor([DUAN_LEVELS]), torch.ones(1, cell_px, cell_px)))


def _gray(tiles: Tensor) -> Tensor:
    return tiles[:, None].repeat(1, 3, 1, 1)
