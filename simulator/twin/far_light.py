"""Light from anywhere on the panel: coarse cells, linked to a coarse grid over the camera frame."""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from procam.simulator.pyramid import Pyramid
from procam.simulator.sparse import SparseMap
from procam.simulator.twin.evidence import Shape
from procam.simulator.twin.footprints import even_rows

CELLS_ACROSS = 16
NODES_ACROSS = 36
FIRST_SHARE = 0.1
"""Of the panel's mean light, before anything is known."""
RIDGES = torch.logspace(-4, 2, 13)


@dataclass(frozen=True)
class FarLight:
    cells: slice
    """One level of the pyramid."""
    closeness: Tensor
    """``(cells, cells)``: the prior covariance of a node's links, which favours smooth ones."""
    camera_shape: Shape
    pitch_px: int
    links: Tensor
    """``(3, nodes, cells)``"""
    memorised: Tensor
    """``(3, nodes, n)``: what each of the first n frames adds to its own light, if fitted."""

    @classmethod
    def uniform(cls, pyramid: Pyramid, camera_shape: Shape, device: torch.device) -> Self:
        level = Pyramid.down_to(CELLS_ACROSS, pyramid.width_px, pyramid.height_px).levels - 1
        start, stop = pyramid.starts[level : level + 2].tolist()
        sides = pyramid.heights[level], pyramid.widths[level]
        places = torch.cartesian_prod(*(torch.arange(float(side)) for side in sides)).to(device)
        closeness = torch.exp(-torch.cdist(places, places) / (CELLS_ACROSS / 4))
        pitch_px = max(2, round(math.sqrt(math.prod(camera_shape)) / NODES_ACROSS))
        nodes = math.prod(-(-side // pitch_px) for side in camera_shape)
        links = closeness.new_full((3, nodes, stop - start), FIRST_SHARE / (stop - start))
        return cls(slice(start, stop), closeness, camera_shape, pitch_px, links, links[..., :0])

    def at_nodes(self, cells: Tensor) -> Tensor:
        """``(3, nodes, N)`` for the fit's own frames, each as if it had been left out.

        Otherwise nodes that had learnt the frames by heart would take the direct light's place.
        """
        light = self.links @ cells[:, self.cells]
        light[..., : self.memorised.shape[2]] -= self.memorised[..., : light.shape[2]]
        return light

    def spreading(self, pixels: Tensor, amounts: Tensor | None = None) -> SparseMap:
        """From nodes to these pixels, bilinearly, and times ``(3, P)``."""
        height, width = self.camera_shape
        weights, places = [], []
        for place, side in (pixels // width, height), (pixels % width, width):
            last = -(-side // self.pitch_px) - 1
            at = ((place + 0.5) / self.pitch_px - 0.5).clamp(0, last)
            weights.append(torch.stack([1 - at.frac(), at.frac()], dim=1))
            places.append(torch.stack([at.long(), (at.long() + 1).clamp(max=last)], dim=1))
        nodes = (places[0][:, :, None] * (last + 1) + places[1][:, None]).flatten(1)
        shares = (weights[0][:, :, None] * weights[1][:, None]).flatten(1)[None]
        return even_rows(nodes, shares if amounts is None else shares * amounts[..., None])

    def node_of(self, pixels: Tensor) -> Tensor:
        width = self.camera_shape[1]
        row, column = pixels // width // self.pitch_px, pixels % width // self.pitch_px
        return row * -(-width // self.pitch_px) + column

    def refitted(self, cells: Tensor, wanted: Tensor) -> "FarLight":
        """With links that give the nodes ``(3, nodes, N)``, up to a constant.

        Each node's ridge is chosen by generalised cross-validation.
        """
        shown = cells[:, self.cells] - cells[:, self.cells].mean(dim=2, keepdim=True)
        wanted = wanted - wanted.mean(dim=2, keepdim=True)
        strengths, axes = torch.linalg.eigh((shown.mT @ self.closeness @ shown).double())
        strengths, axes = strengths.clamp(min=0).to(shown)[:, None], axes.to(shown)
        ridges = RIDGES.to(shown)[:, None] * strengths.mean(dim=2, keepdim=True).clamp(min=1e-12)
        left = ridges / (strengths + ridges)
        along = wanted @ axes
        # Centring took one degree of freedom, whose axis no ridge touches.
        freedom = (left.sum(dim=2) - 1).clamp(min=1e-3)
        errors = along.square() @ left.square().mT / freedom.square()[:, None]
        ridge = ridges[..., 0].gather(1, errors.argmin(dim=2))[..., None]
        links = along / (strengths + ridge) @ axes.mT @ shown.mT @ self.closeness
        kept = ridge / (strengths + ridge)
        residuals = along * kept @ axes.mT
        # One less the frame's leverage, of which 1/N belongs to the mean.
        free = (kept @ axes.square().mT - 1 / wanted.shape[2]).clamp(min=1e-4)
        return replace(self, links=links, memorised=residuals / free - residuals)
