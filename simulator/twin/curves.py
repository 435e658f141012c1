"""The devices of a twin: both response curves, and the colour mixing."""

import math

import torch
from torch import Tensor, nn

from procam.simulator.response import codes_for
from procam.simulator.twin.evidence import TOP_LEVEL, USUAL_GAMMA

KNOTS = 12
WAVES = 6
ITERATIONS = 25
SATURATED = 0.985
DARKEST_SLOPE_CODE = 0.06
"""Darker codes count as much as this one, or noise there would decide the fit."""
STIFFNESS = 0.01
_TABLE_STEPS = 64


class Curves(nn.Module):
    """Each response is a power law whose slope is bent by a few cosines, so it always rises."""

    hats: Tensor
    """``(256, KNOTS)``: the projector's light is these, weighted by that of the knots."""

    def __init__(self, camera_is_known: bool = False) -> None:
        """A known camera has the ``USUAL_GAMMA``."""
        super().__init__()
        self.projector = nn.Parameter(torch.zeros(4, 1 + WAVES))
        """What the channels share, then each one's own."""
        self.camera = nn.Parameter(torch.zeros(4, 1 + WAVES), requires_grad=not camera_is_known)
        self.crosstalk = nn.Parameter(torch.zeros(3, 3))
        light = torch.linspace(0, 1, 256)[:, None] ** USUAL_GAMMA
        knots = torch.linspace(0, 1, KNOTS + 1) ** USUAL_GAMMA
        ramps = ((light - knots[:-1]) / knots.diff()).clamp(0, 1)
        self.register_buffer("hats", ramps - nn.functional.pad(ramps[:, 1:], (0, 1)))

    def knots(self) -> Tensor:
        """``(3, KNOTS)``"""
        return _rising(self.projector, 20 * KNOTS)[:, 20::20]

    def projector_table(self) -> Tensor:
        """The light of each code: ``(3, 256)``."""
        return self.knots() @ self.hats.T

    def camera_table(self, top: int = TOP_LEVEL) -> Tensor:
        """``(3, top + 1)``"""
        return _rising(self.camera, top)

    def camera_weights(self, top: int = TOP_LEVEL, clipped: float = 0.0) -> Tensor:
        """What turns an error in light into one in the picture, times ``clipped`` at saturation."""
        slopes = torch.gradient(self.camera_table(top), spacing=1 / top, dim=1)[0]
        codes = torch.arange(top + 1, device=slopes.device)
        shares = torch.where(codes < SATURATED * top, 1.0, clipped)
        return shares / slopes[:, codes.clamp(min=int(DARKEST_SLOPE_CODE * top))]

    def mixing(self) -> Tensor:
        """Its rows sum to 1."""
        identity = torch.eye(3, device=self.crosstalk.device)
        return identity + self.crosstalk - identity * self.crosstalk.sum(dim=1)

    @torch.enable_grad()
    def fit(self, by_knot: Tensor, others: Tensor, levels: Tensor) -> None:
        """To some pixels, whose own gains and ambient light are solved for at every trial.

        Args:
            by_knot: ``(3, KNOTS, S, parts, N)``: what each part of a footprint gathers of ``hats``.
            others: ``(3, S, 1, N)``: light that is taken not to change with the curves.
            levels: ``(3, S, N)``: the captures.
        """
        pictures, usable = levels / TOP_LEVEL, levels < SATURATED * TOP_LEVEL
        entries = levels.long().flatten(1)
        free = [parameter for parameter in self.parameters() if parameter.requires_grad]
        optimiser = torch.optim.LBFGS(free, max_iter=ITERATIONS, line_search_fn="strong_wolfe")
        fixed = torch.cat([others, torch.ones_like(others)], dim=2)
        ridge = torch.eye(by_knot.shape[3] + 2, device=levels.device) * 1e-4

        def loss() -> Tensor:
            optimiser.zero_grad()
            shares = (self.mixing()[:, :, None] * self.knots()).flatten(1)
            parts = (shares @ by_knot.flatten(0, 1).flatten(1)).view(3, *by_knot.shape[2:])
            terms = torch.cat([parts, fixed], dim=2)
            light, weights = (
                table.gather(1, entries).view_as(levels)
                for table in (self.camera_table(), self.camera_weights())
            )
            weighted = terms * weights[:, :, None]
            target = weighted @ (light * weights)[..., None]
            gains = torch.linalg.solve(weighted @ weighted.mT + ridge, target)
            # Compared as pictures: an error in light could be shrunk by bending the curve.
            table = self.camera_table(_TABLE_STEPS)
            predicted = (gains * terms).sum(dim=2).clamp(max=1).maximum(table[:, 2, None, None])
            errors = codes_for(table.T.contiguous(), predicted) - pictures.clamp(
                min=2 / _TABLE_STEPS
            )
            # In logarithms, a pixel that the model does not fit has no more say than another.
            total = ((errors * usable).square().mean(dim=2) + 1e-6).log().mean() + self._strain()
            total.backward()
            return total

        optimiser.step(loss)

    def _strain(self) -> Tensor:
        """Holds what the pairs cannot tell, such as a response between a pattern's two levels."""
        orders = torch.arange(1 + WAVES, device=self.camera.device)
        bends = ((self.projector.square() + self.camera.square()) * (0.02 + orders**2)).sum()
        return STIFFNESS * (bends + self.crosstalk.square().sum())


def _rising(parameters: Tensor, steps: int) -> Tensor:
    """Three curves from 0 to 1, at evenly spaced codes."""
    own = parameters[:1] + 0.3 * parameters[1:]
    codes = (torch.arange(steps, device=own.device) + 0.5) / steps
    waves = torch.cos(math.pi * torch.arange(1, WAVES + 1, device=own.device)[:, None] * codes)
    slopes = ((USUAL_GAMMA - 1 + own[:, :1]) * codes.log() + 0.3 * own[:, 1:] @ waves).softmax(
        dim=1
    )
    return nn.functional.pad(slopes.cumsum(dim=1), (1, 0))
