"""A colour-mixing matrix per pixel (Nayar et al. 2003; Grossberg et al. 2004)."""

import torch
from torch import Tensor, nn

from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.compensation.registration import GrayCodeWarp, capture_flat
from procam.colour import linear_to_srgb, srgb_to_linear
from procam.simulator.response import Curve, PowerCurve, SrgbCurve, TableCurve

RAMP_STEPS = 17
"""Codes 0, 15, …, 255."""
HUES = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0))
HUE_STEPS = (6, 12, 17)
"""Each hue is shown at these steps of the ramp, so that a bright pixel keeps unsaturated ones."""
CAMERA_GAMMAS = tuple(tenths / 10 for tenths in range(10, 31))
SATURATED = 0.99
CALIBRATION_PIXELS = 400
CALIBRATION_ROUNDS = 12
RIDGE = 1e-6
TILE_PIXELS = 2**14


class ColourMatrix:
    """Per pixel, the camera's linear colour is c = V·P(x) + f, and the input P⁻¹(V⁻¹(c − f)).

    P is the projector's response, and f the ambient light and black level. It is fitted to flat
    colours, so it takes light from other pixels for the pixel's own.
    """

    def fit(self, data: CompensationData) -> None:
        self.warp = GrayCodeWarp(data)
        hues = torch.tensor(HUES) * torch.tensor(HUE_STEPS)[:, None, None]
        ramp = torch.arange(RAMP_STEPS + 1)[:, None].expand(-1, 3)
        steps = torch.cat([ramp, hues.flatten(0, 1)]).to(data.training.device)
        captures, usable = [], []
        for few in capture_flat(data, steps / RAMP_STEPS):
            captures.append(self.warp(few).flatten(2))
            # Found before the warp, which blends saturated pixels with their neighbours.
            usable.append(self.warp((few >= SATURATED).float()).flatten(2) < 0.01)
        self.model = PixelMatrices(torch.cat(captures), torch.cat(usable), steps)

    def compensate(self, desired: Tensor) -> Tensor:
        return self.model(self.warp(desired))


class PixelMatrices(nn.Module):
    """The inverse of the model, from camera colours in the projector's frame to inputs."""

    def __init__(self, captures: Tensor, usable: Tensor, steps: Tensor) -> None:
        """Fit to ``(N, 3, pixels)`` captures of flat colours, ``(N, 3)`` steps of the ramp."""
        super().__init__()
        pixels = captures.shape[2]
        picks = torch.linspace(0, pixels - 1, min(pixels, CALIBRATION_PIXELS)).long()
        self.camera, response = _calibrate(captures[..., picks], usable[..., picks], steps)
        # Encoded, the response is nearly straight, so its few steps interpolate well.
        self.projector = TableCurve(tuple(linear_to_srgb(response).tolist())).to(captures.device)
        inverses, offsets = [], []
        for tile in zip(captures.split(TILE_PIXELS, 2), usable.split(TILE_PIXELS, 2), strict=True):
            mixing, offset = _mixing(*_weighted(self.camera, *tile), response.gather(0, steps))
            inverses.append(_ridge_solve(mixing.mT @ mixing, mixing.mT).float())
            offsets.append(offset.float())
        self.inverse = nn.Parameter(torch.cat(inverses).permute(2, 1, 0).contiguous(), False)
        self.offset = nn.Parameter(torch.cat(offsets).T.contiguous(), False)

    def forward(self, colours: Tensor) -> Tensor:
        """``(B, 3, Hp, Wp)`` to the same shape."""
        own = self.camera.to_linear(colours).flatten(2) - self.offset
        light = (self.inverse * own[:, :, None]).sum(dim=1).view_as(colours)
        return self.projector.from_linear(linear_to_srgb(light.clamp(0, 1))).clamp(0, 1)


def _calibrate(captures: Tensor, usable: Tensor, steps: Tensor) -> tuple[Curve, Tensor]:
    """The camera's curve and the projector's response ``(steps, 3)`` that fit the captures best.

    Light adds up only under the right camera curve, which is how it shows.
    """
    fits = []
    for camera in (SrgbCurve(), *(PowerCurve((gamma,) * 3) for gamma in CAMERA_GAMMAS)):
        linear, weight = _weighted(camera.to(captures.device), captures, usable)
        ramp = torch.linspace(0, 1, RAMP_STEPS + 1).to(linear)
        response = srgb_to_linear(ramp)[:, None].expand(-1, 3)
        for _ in range(CALIBRATION_ROUNDS):
            mixing, offset = _mixing(linear, weight, response.gather(0, steps))
            response = _response(linear - offset[..., None], weight, mixing, response)
        mixing, offset = _mixing(linear, weight, response.gather(0, steps))
        modelled = (mixing @ response.gather(0, steps).T + offset[..., None]).permute(2, 1, 0)
        encoded = camera.from_linear(modelled.clamp(0, 1)[..., None])[..., 0]
        fits.append((float(((encoded - captures) * usable).square().sum()), camera, response))
    return min(fits, key=lambda fit: fit[0])[1:]


def _weighted(camera: Curve, captures: Tensor, usable: Tensor) -> tuple[Tensor, Tensor]:
    """Linear colours and their weights under shot noise, each ``(pixels, 3, N)`` float64."""
    linear = camera.to_linear(captures[..., None])[..., 0].double().permute(2, 1, 0).contiguous()
    return linear, usable.permute(2, 1, 0) / (linear + 0.01)


def _mixing(linear: Tensor, weight: Tensor, emitted: Tensor) -> tuple[Tensor, Tensor]:
    """V ``(pixels, 3, 3)`` and f ``(pixels, 3)``, given P(x) for each capture, ``(N, 3)``."""
    design = torch.cat([emitted, torch.ones_like(emitted[:, :1])], dim=1)
    normal = weight @ (design[:, :, None] * design[:, None]).flatten(1)
    fit = _ridge_solve(normal.unflatten(-1, (4, 4)), ((weight * linear) @ design)[..., None])
    return fit[..., :3, 0], fit[..., 3, 0]


def _response(own: Tensor, weight: Tensor, mixing: Tensor, before: Tensor) -> Tensor:
    """P from the gray ramp, given V and c − f. A step that saturates everywhere stays as it was."""
    rows = mixing.flatten(0, 1)
    own, weight = (values[..., : len(before)].flatten(0, 1) for values in (own, weight))
    normal = (weight.T @ (rows[:, :, None] * rows[:, None]).flatten(1)).unflatten(1, (3, 3))
    pull = (weight * (own - rows @ before.T)).T @ rows
    response = (before + _ridge_solve(normal, pull[..., None])[..., 0]).cummax(dim=0).values
    return (response - response[0]) / (response[-1] - response[0]).clamp(min=RIDGE)


def _ridge_solve(normal: Tensor, wanted: Tensor) -> Tensor:
    return torch.linalg.solve(normal + RIDGE * torch.eye(normal.shape[-1]).to(normal), wanted)
