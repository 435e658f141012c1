"""What the separation networks share: a frame of any size, in bounded memory."""

from itertools import product

import torch
from torch import Tensor, nn

STRIDE_PX = 8
"""A multiple of every network's coarsest cell."""
REACH_PX = 72
"""No output depends on an input that is farther away."""
BLOCK_PX = 512


class LayerNet(nn.Module):
    """A network from the light of repeated tiles to the two layers."""

    def on_tiles(self, light: Tensor, tiles: Tensor, origin_px: tuple[int, int]) -> Tensor:
        """``(B, 2, 3, H, W)``, of light whose top left is that projector pixel (x, y)."""
        raise NotImplementedError

    @torch.no_grad()
    def in_blocks(
        self,
        light: Tensor,
        tiles: Tensor,
        level: float,
        block_px: int = BLOCK_PX,
        origin_px: tuple[int, int] = (0, 0),
    ) -> Tensor:
        """``on_tiles`` for one frame, with working memory that does not depend on its size.

        The light is divided by ``level`` on its way in, and the layers multiplied by it.
        """
        height, width = light.shape[-2:]
        layers = light.new_empty(2, 3, height, width)
        for top, left in product(range(0, height, block_px), range(0, width, block_px)):
            y, x = min(top, REACH_PX), min(left, REACH_PX)
            rows = slice(top - y, top + block_px + REACH_PX)
            columns = slice(left - x, left + block_px + REACH_PX)
            corner_px = (origin_px[0] + left - x, origin_px[1] + top - y)
            found = self.on_tiles(light[None, ..., rows, columns] / level, tiles, corner_px)
            block = found[0, ..., y : y + block_px, x : x + block_px]
            layers[..., top : top + block_px, left : left + block_px] = block * level
        return layers
