"""A thin-plate spline per pixel (Grundhöfer 2013; Grundhöfer and Iwai 2015)."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.compensation.registration import GrayCodeWarp, capture_flat
from procam.progress import Progress, silent

LEVELS = (0, 64, 128, 191, 255)
SMOOTHING = 0.1
"""Added to the kernel's diagonal, against noise and clipped captures. Set on validation data."""
SLOPE_RIDGE = 1e-3
"""Keeps the affine part finite at a pixel that does not respond to some primary."""
TILE_VALUES = {"cpu": 2**18, "cuda": 2**26}


class PixelSplines(nn.Module):
    """At each pixel, f(c) = Σ wᵢ·φ(‖c − qᵢ‖) + a + B·c with φ(d) = d²·ln d, so that f(qᵢ) ≈ xᵢ."""

    def __init__(self, centres: Tensor, values: Tensor, progress: Progress = silent) -> None:
        """Fit ``centres`` q, ``(pixels, 3, N)``, to the ``values`` x that all share, ``(N, 3)``."""
        super().__init__()
        pixels, _, count = centres.shape
        weights = centres.new_empty(pixels, 3, count + 4)
        wanted = torch.cat([values, values.new_zeros(4, 3)])
        diagonal = centres.new_tensor([SMOOTHING] * count + [0] + [-SLOPE_RIDGE] * 3)
        for tile in _tiles(pixels, count**2, centres.device):
            q = centres[tile]
            system = q.new_zeros(len(q), count + 4, count + 4)
            system[:, :count, :count] = _kernel(q, q)
            system[:, count:, :count] = _affine(q)
            system[:, :count, count:] = _affine(q).mT
            system.diagonal(dim1=1, dim2=2).add_(diagonal)
            weights[tile] = torch.linalg.solve(system.mT, wanted.expand(len(q), -1, -1)).mT
            progress("fitting", min(tile.stop, pixels), pixels)
        self.centres = nn.Parameter(centres, requires_grad=False)
        self.weights = nn.Parameter(weights, requires_grad=False)

    def forward(self, colours: Tensor) -> Tensor:
        """``(pixels, 3, B)`` to the same shape."""
        pixels, _, count = self.centres.shape
        mapped = torch.empty_like(colours)
        for tile in _tiles(pixels, count * colours.shape[2], colours.device):
            radial, affine = self.weights[tile].split([count, 4], dim=2)
            c = colours[tile]
            mapped[tile] = radial @ _kernel(c, self.centres[tile]).mT + affine @ _affine(c)
        return mapped


def _kernel(a: Tensor, b: Tensor) -> Tensor:
    """φ between ``(pixels, 3, M)`` and ``(pixels, 3, N)``: ``(pixels, M, N)``."""
    squared = (a[:, 0, :, None] - b[:, 0, None]).square_()
    for channel in (1, 2):
        difference = a[:, channel, :, None] - b[:, channel, None]
        squared.addcmul_(difference, difference)
    return squared.clamp_(min=1e-20).log().mul_(squared).mul_(0.5)


def _affine(colours: Tensor) -> Tensor:
    return torch.cat([torch.ones_like(colours[:, :1]), colours], dim=1)


def _tiles(pixels: int, values_per_pixel: int, device: torch.device) -> Iterator[slice]:
    step = max(1, TILE_VALUES[device.type] // values_per_pixel)
    return (slice(start, start + step) for start in range(0, pixels, step))


class Tps:
    """Maps the camera's colour straight to the projector's, so neither needs calibrating.

    It is fitted to flat colours, so it takes light from other pixels for the pixel's own.
    """

    def fit(self, data: CompensationData) -> None:
        self.warp = GrayCodeWarp(data)
        levels = torch.tensor(LEVELS, device=data.training.device) / 255
        colours = torch.cartesian_prod(levels, levels, levels)
        centres = colours.new_empty(self.warp.grid[..., 0].numel(), 3, len(colours))
        captures = (one for few in capture_flat(data, colours) for one in self.warp(few))
        for index, capture in enumerate(captures):
            centres[..., index] = capture.flatten(1).T
        self.splines = PixelSplines(centres, colours, data.training.progress)

    def compensate(self, desired: Tensor) -> Tensor:
        warped = self.warp(desired)
        mapped = self.splines(warped.flatten(2).permute(2, 1, 0).contiguous())
        return mapped.permute(2, 1, 0).reshape(warped.shape).clamp(0, 1)
