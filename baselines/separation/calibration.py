"""Between a separator's linear world and the codes of real devices."""

from pathlib import Path

import torch
from torch import Tensor

from procam.descriptions import read_toml, validate
from procam.errors import ProcamError
from procam.simulator.response import Curve
from procam.simulator.setup.devices import MAX_GAMMA, MIN_GAMMA, Response, ResponseCurve


def parse_response(text: str, option: str = "--response") -> Response:
    """``srgb``, ``linear``, a gamma, or a TOML file with the ``gamma`` or ``table`` of a setup."""
    match text.lower():
        case "srgb":
            return "srgb"
        case "linear":
            return "linear"
    try:
        gamma = float(text)
    except ValueError:
        if Path(text).is_file():
            return validate(ResponseCurve, read_toml(Path(text)), Path(text))
        raise ProcamError(
            f"{option}: {text!r} is not srgb, linear, a gamma such as 2.2, or an existing TOML file"
        ) from None
    if not MIN_GAMMA <= gamma <= MAX_GAMMA:
        raise ProcamError(f"{option}: a gamma must be from {MIN_GAMMA} to {MAX_GAMMA}; got {text}")
    return ResponseCurve(gamma=(gamma, gamma, gamma))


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


def without_leak(direct: Tensor, global_: Tensor, black_level: float) -> tuple[Tensor, Tensor]:
    """Correct the layers of half-lit patterns whose captures still held the projector's black.

    It replaces ``pattern_light`` where there is no capture of black (Nayar et al. 2006).
    """
    direct = direct / (1 - black_level)
    return direct, global_.sub(direct, alpha=2 * black_level).div_(1 + black_level).clamp_(min=0)
