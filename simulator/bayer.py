"""A Bayer colour filter, and bilinear demosaicing."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad


class Bayer(nn.Module):
    """Keeps one channel of each pixel, and fills in the other two from its neighbours."""

    mask: Tensor

    def __init__(self, pattern: str, shape: tuple[int, int]) -> None:
        """``pattern`` names the top left 2×2 pixels row by row, such as ``"RGGB"``."""
        super().__init__()
        mask = torch.zeros(3, *shape)
        for position, colour in enumerate(pattern):
            mask["RGB".index(colour), position // 2 :: 2, position % 2 :: 2] = 1
        self.register_buffer("mask", mask, persistent=False)

    def forward(self, linear: Tensor) -> Tensor:
        """Whole images, or a band of them that begins on an even row."""
        # Reflection continues the pattern of colours past the border.
        mosaic = pad(linear * self.mask[:, : linear.shape[-2]], (1, 1, 1, 1), mode="reflect")
        red_blue, green = mosaic[:, ::2], mosaic[:, 1]
        rows = red_blue[..., 1:-1, :].add(red_blue[..., :-2, :] + red_blue[..., 2:, :], alpha=0.5)
        red_blue = rows[..., 1:-1].add(rows[..., :-2] + rows[..., 2:], alpha=0.5)
        cross = green[:, :-2, 1:-1] + green[:, 2:, 1:-1] + green[:, 1:-1, :-2] + green[:, 1:-1, 2:]
        green = green[:, 1:-1, 1:-1].add(cross, alpha=0.25)
        return torch.stack([red_blue[:, 0], green, red_blue[:, 1]], dim=1)
