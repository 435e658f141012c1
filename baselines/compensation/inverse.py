"""Inverting a rig: from the picture that the camera should see to the light that makes it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from procam.datasets.correspondence import camera_positions
from procam.datasets.registration import warp
from procam.simulator.rig import Rig

GUESS_CHANNELS = 13
FAINT_GAIN = 0.01
"""Where white adds less light than this, the picture says little about the input."""
DAMPING = 0.05
RELAXATION = 1.6
TABLE_ENTRIES = 4096


class Inverse(nn.Module):
    """Works in the light of the primaries, before mixing, where the gamut is the unit cube."""

    grid: Tensor
    gain: Tensor
    black: Tensor
    surface: Tensor
    projector_codes: Tensor
    camera_codes: Tensor

    @torch.no_grad()
    def __init__(self, rig: Rig, mask: Tensor) -> None:
        """``rig`` is a twin. ``mask`` is where its pictures mean something."""
        super().__init__()
        self.rig = rig
        white = rig.projector.flat(1.0)
        black = rig.transport.radiance(0 * white)
        gain = (rig.transport.radiance(white) - black).clamp(min=0)
        layers = rig.transport.layers(white)
        positions = camera_positions(
            rig.geometry.projector_xy.astype(float),
            layers.direct[0].mean(dim=0).cpu().double().numpy(),
            mask.cpu().numpy(),
            rig.projector.shape,
        )
        grid = torch.from_numpy((2 * positions + 1) / mask.shape[::-1] - 1).to(white)
        self.register_buffer("grid", grid[None])
        lights = torch.linspace(0, 1, TABLE_ENTRIES).square().to(white).expand(1, 3, 1, -1)
        for name, device in ("projector", rig.projector), ("camera", rig.camera):
            self.register_buffer(f"{name}_codes", device.response.from_linear(lights)[:, :, 0])
        self.register_buffer("gain", gain)
        self.register_buffer("black", black)
        seen = self._back(white, (mask / (gain + FAINT_GAIN)))
        sharp = self._warp(layers.direct.mean(1, keepdim=True) / (gain.mean(1, True) + FAINT_GAIN))
        surface = [self._warp(gain).sqrt(), seen.mean(1, keepdim=True).clamp(0, 2), sharp]
        self.register_buffer("surface", torch.cat(surface, dim=1))

    def guesses(self, desired: Tensor) -> Tensor:
        """``(B, GUESS_CHANNELS, Hp, Wp)``. The first three are the best input that physics gives.

        The next are a smoother one, where the camera clips, and what the surface is like.
        """
        wanted = self.rig.camera.response.to_linear(desired)
        first = self._step(wanted - self.black).clamp_(0, 1)
        # Clipped light is what falls on the rest of the scene, so this corrects for the real spill.
        second = (first + self._step(wanted - self._radiance(first))).clamp_(0, 1)
        clipped = self._warp(
            torch.cat(
                [desired.amax(1, keepdim=True) > 0.98, desired.amin(1, True) < 0.01], 1
            ).float()
        )
        surface = self.surface.expand(len(desired), -1, -1, -1)
        return torch.cat([self._codes(second), self._codes(first), clipped, surface], dim=1)

    def refined(self, inputs: Tensor, desired: Tensor, iterations: int, dead_zone: float) -> Tensor:
        """Projected descent on the picture's squared error, each pixel at its own safe rate.

        Errors within ``dead_zone`` are not chased.
        """
        response = self.rig.camera.response
        light = self.rig.projector.response.to_linear(inputs)
        # Pure black asks for no light, which the inputs already give; it cannot undo a spill.
        counts = desired.amax(dim=1, keepdim=True) > 0
        for number in range(iterations):
            with torch.enable_grad():
                radiance = self._radiance(light.requires_grad_())
            picture = _looked_up(self.camera_codes, radiance.detach().clamp(0, 1))
            if number == 0:
                code = ((picture + desired) / 2).clamp(0.1, 0.95)
                slope = 0.05 / (response.to_linear(code + 0.05) - response.to_linear(code))
                weights = slope.square() * self.gain
                (curvature,) = torch.autograd.grad(radiance, light, weights, retain_graph=True)
                curvature.clamp_(min=0)
                rate = RELAXATION / (
                    curvature + DAMPING * curvature.mean(dim=(1, 2, 3), keepdim=True)
                )
            pull = functional.softshrink(picture - desired, dead_zone) * slope * counts
            (gradient,) = torch.autograd.grad(radiance, light, pull)
            light = (light.detach() - rate * gradient).clamp_(0, 1)
        return self._codes(light)

    def _codes(self, light: Tensor) -> Tensor:
        return _looked_up(self.projector_codes, light)

    def _radiance(self, light: Tensor) -> Tensor:
        mixed = self.rig.projector.colour_mixing @ light.flatten(2)
        return self.rig.transport.radiance(mixed.view_as(light))

    @torch.enable_grad()
    def _back(self, like: Tensor, picture: Tensor) -> Tensor:
        """The adjoint of ``_radiance``."""
        light = torch.zeros_like(like, requires_grad=True)
        return torch.autograd.grad(self._radiance(light), light, picture)[0]

    def _step(self, missing: Tensor) -> Tensor:
        """The light that would make up ``missing``, if it were the same all around."""
        share = self._warp(missing * self.gain / (self.gain.square() + FAINT_GAIN**2))
        return (self.rig.projector.colour_mixing.inverse() @ share.flatten(2)).view_as(share)

    def _warp(self, frames: Tensor) -> Tensor:
        return warp(frames, self.grid)


def _looked_up(table: Tensor, light: Tensor) -> Tensor:
    """A tabled curve's ``from_linear`` without its search. The entries are even in √light."""
    entries = light.sqrt().mul_(TABLE_ENTRIES - 1).add_(0.5).long().flatten(2)
    return table.expand(len(light), -1, -1).gather(2, entries).view_as(light)
