"""Gray tiles as weighted sums of functions, and the imaging module that follows from that.

Light adds, so a scene under a sum of functions is the same sum of its images under each
(Ueda, Kawahara and Okabe, VISAPP 2024).
"""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from procam.baselines.separation.basis import BASIS_SIZE, Continuity, dct_basis

Start = Literal["gray", "he"]
"""Random about mid gray, just within 0..1; or the paper's He initialisation, far outside it."""


class Tiles(nn.Module):
    """Fixed ones: each function is a tile."""

    functions: Tensor

    def __init__(self, functions: Tensor) -> None:
        """``functions`` is ``(M, h, w)``."""
        super().__init__()
        self.register_buffer("functions", functions)

    def weights(self) -> Tensor:
        """``(N, M)``."""
        return torch.eye(len(self.functions), device=self.functions.device)

    def forward(self) -> Tensor:
        """The tiles ``(N, h, w)``, which may leave 0..1."""
        return torch.einsum("nm,mhw->nhw", self.weights(), self.functions)

    def light(self, images: Tensor) -> Tensor:
        """The imaging module: from the scene under each function, ``(B, M, 3, H, W)``, to the
        scene under each tile, ``(B, N, 3, H, W)``."""
        return (self.weights() @ images.flatten(2)).unflatten(2, images.shape[2:])

    def overshoot(self) -> Tensor:
        """How far each value lies outside what a projector can show."""
        tiles = self()
        return (tiles - tiles.clamp(0, 1)).abs()

    def range_penalty(self) -> Tensor:
        return self.overshoot().square().sum()


class LearnedTiles(Tiles):
    projection: Tensor

    def __init__(
        self, count: int, continuity: Continuity = "periodic", start: Start = "gray"
    ) -> None:
        super().__init__(dct_basis(continuity))
        matched = continuity == "matched"
        self.register_buffer(
            "projection", _onto_matched_borders(self.functions) if matched else super().weights()
        )
        draws = torch.randn(count, BASIS_SIZE)
        if start == "he":
            draws *= math.sqrt(2 / BASIS_SIZE)
        else:
            draws[:, 0] = 0
            swings = (draws @ self.projection @ self.functions.flatten(1)).abs().amax(dim=1)
            draws *= 0.5 / swings[:, None]
            draws[:, 0] = 0.5
        self.free = nn.Parameter(draws)

    def weights(self) -> Tensor:
        return self.free @ self.projection


def repeated(tiles: Tensor, shape: tuple[int, int], origin_px: tuple[int, int] = (0, 0)) -> Tensor:
    """``(..., *shape)`` of the panel that the tiles fill, from the pixel (x, y) = ``origin_px``."""
    rows = (torch.arange(shape[0], device=tiles.device) + origin_px[1]) % tiles.shape[-2]
    columns = (torch.arange(shape[1], device=tiles.device) + origin_px[0]) % tiles.shape[-1]
    return tiles.index_select(-2, rows).index_select(-1, columns)


def _onto_matched_borders(functions: Tensor) -> Tensor:
    """The projection onto the weights whose tile ends, in x and in y, as it begins."""
    jumps = [functions.select(axis, 0) - functions.select(axis, -1) for axis in (1, 2)]
    seams = torch.cat(jumps, dim=1).double()
    return (torch.eye(len(seams)) - seams @ torch.linalg.pinv(seams, rtol=1e-5)).float()
