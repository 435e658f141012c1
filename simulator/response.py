"""Response curves: linear light against a device's 0..1 code, per channel."""

import torch
from torch import Tensor, nn

from procam.colour import linear_to_srgb, power, srgb_to_linear
from procam.simulator.parameters import frozen, per_channel
from procam.simulator.setup.devices import Response

TOE_CODE = 2.0**-10
"""Below this code a power law is a straight line, since its slope at 0 is infinite one way."""


class Curve(nn.Module):
    """The linear response, and the base of the others. Images are ``(..., 3, H, W)`` in 0..1."""

    def to_linear(self, codes: Tensor) -> Tensor:
        return codes

    def from_linear(self, linear: Tensor) -> Tensor:
        return linear


class SrgbCurve(Curve):
    def to_linear(self, codes: Tensor) -> Tensor:
        return srgb_to_linear(codes)

    def from_linear(self, linear: Tensor) -> Tensor:
        return linear_to_srgb(linear)


class PowerCurve(Curve):
    """``linear = code ** gamma``"""

    def __init__(self, gamma: tuple[float, float, float]) -> None:
        super().__init__()
        self.gamma = frozen(gamma)

    def to_linear(self, codes: Tensor) -> Tensor:
        return codes * power(codes.clamp(min=TOE_CODE), per_channel(self.gamma) - 1)

    def from_linear(self, linear: Tensor) -> Tensor:
        gamma = per_channel(self.gamma)
        return linear * power(linear.clamp(min=TOE_CODE**gamma), 1 / gamma - 1)


class TableCurve(Curve):
    """Straight lines between measurements at evenly spaced codes."""

    def __init__(self, table: tuple[tuple[float, float, float], ...]) -> None:
        super().__init__()
        self.table = frozen(table)

    def to_linear(self, codes: Tensor) -> Tensor:
        steps = len(self.table) - 1
        position = codes * steps
        below = position.detach().long().clamp(0, steps - 1)
        low, high = _segment(self.table, below)
        return low + (position - below) * (high - low)

    def from_linear(self, linear: Tensor) -> Tensor:
        return codes_for(self.table, linear)


def codes_for(table: Tensor, linear: Tensor) -> Tensor:
    """The inverse of a ``(codes, 3)`` table. Where it is flat, the least code that will do."""
    steps = len(table) - 1
    by_channel = linear.detach().movedim(-3, 0).contiguous()
    above = torch.searchsorted(table.detach().T.contiguous(), by_channel.flatten(1))
    below = (above.view_as(by_channel).movedim(0, -3) - 1).clamp(0, steps - 1)
    low, high = _segment(table, below)
    rise = torch.where(high > low, high - low, 1.0)
    return (below + (linear - low) / rise) / steps


def _segment(table: Tensor, below: Tensor) -> tuple[Tensor, Tensor]:
    entry = 3 * below + per_channel(torch.arange(3, device=below.device))
    return table.take(entry), table.take(entry + 3)


def build_curve(response: Response) -> Curve:
    if isinstance(response, str):
        return SrgbCurve() if response == "srgb" else Curve()
    if response.gamma is not None:
        return PowerCurve(response.gamma)
    assert response.table is not None
    return TableCurve(response.table)
