"""Between a separator's linear world and the codes of real devices."""

import torch
from torch import Tensor

from procam.simulator.response import Curve


def pattern_codes(tiles: Tensor, panel_size: tuple[int, int], response: Curve) -> Tensor:
    """The uint8 frames ``(N, 3, Hp, Wp)`` that make a projector emit the repeated ``tiles``."""
    codes = (response.from_linear(tiles.clamp(0, 1)) * 255).round().to(torch.uint8)
    height, width = panel_size
    repeats = -(-height // tiles.shape[2]), -(-width // tiles.shape[3])
    return codes.tile(repeats)[..., :height, :width]


def pattern_light(captures: Tensor, black: Tensor, response: Curve, black_level: float) -> Tensor:
    """What the captures would be with a linear camera, a dark room and a perfect black.

    Subtracting the capture of ``black`` removes the ambient light and what the projector leaks.
    The leak is also part of full white, which the division restores (Nayar et al. 2006).

    Args:
        response: The camera's.
        black_level: The projector's black over its white, in linear light.
    """
    return (response.to_linear(captures) - response.to_linear(black)) / (1 - black_level)
