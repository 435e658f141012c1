"""From pairs to a twin's parts, by turns: footprints, their places, the far light, the curves."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from procam.allocator import reusing_memory
from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.simulator.transport import pool
from procam.simulator.twin.curves import KNOTS, SATURATED, Curves
from procam.simulator.twin.evidence import TOP_LEVEL, Evidence
from procam.simulator.twin.far_light import FarLight
from procam.simulator.twin.footprints import SHAPES, SHARP, Footprints, Panel
from procam.simulator.twin.matching import Matches, match, smoothed
from procam.simulator.twin.regression import BLOCK_PX, TERMS, solve

EARLY_PAIRS = 48
CURVE_PIXELS = 1000
CHUNK_SAMPLES = 2**16
"""Pixels times frames, at a time."""
CLIPPED_WEIGHT = 0.06
"""A clipped value is only a lower bound, but steadies a pixel that has little else."""
REACH_PX = 3
"""So far from a match, a pixel may still get some direct light."""


@dataclass(frozen=True)
class Round:
    early: bool = False
    """Whether a few of the pairs will do."""
    shift_spread: float = 0.2
    moves: bool = False
    fits_curves: bool = False


ROUNDS = (
    Round(early=True, shift_spread=0.5, moves=True, fits_curves=True),
    Round(early=True, shift_spread=0.4, moves=True),
    Round(early=True, shift_spread=0.3, moves=True, fits_curves=True),
    Round(),
    Round(),
)


class Fit:
    """All that is known of the rig so far. Pixels are numbered row by row."""

    def __init__(self, evidence: Evidence, matches: Matches, curves: Curves) -> None:
        self.curves, self.found = curves, matches.found
        self.camera_shape = evidence.camera_shape
        self.xy = matches.projector_xy.flatten(0, 1).float()
        sigma_px = max(0.6, 0.7 * matches.projector_px_per_pixel())
        self.sigma_px = torch.full_like(self.xy[:, 0], sigma_px)
        self.panel = Panel.for_blur(evidence.input_shape, sigma_px)
        self.far = FarLight.uniform(self.panel.pyramid, self.camera_shape, self.xy.device)
        self.reached = _widened(self.found, REACH_PX).flatten()
        self.amounts = self.xy.new_zeros(3, len(self.xy), TERMS)
        self.ambient = self.xy.new_zeros(3, len(self.xy))
        self._proportions = self.xy.new_zeros(len(self.xy), TERMS)
        # Masked captures are constant over much of the frame.
        varies = (evidence.levels.amax(dim=2) > evidence.levels.amin(dim=2)).any(dim=0)
        if not varies.any():
            raise ProcamError("the captures are all the same; check the projector and the exposure")
        blocks = _blocks(self.camera_shape, self.xy.device)
        self._blocks = blocks[varies[blocks].any(dim=1)]

    def footprints(self, pixels: Tensor) -> Footprints:
        return Footprints.around(self.xy[pixels], self.sigma_px[pixels], self.panel)

    def regress(self, evidence: Evidence, shift_spread: float, refits_far: bool) -> None:
        cells = self._cells(evidence.codes, self.curves.projector_table(), self.curves.mixing())
        far = self.far.at_nodes(cells)
        tables = self.curves.camera_table(), self.curves.camera_weights(clipped=CLIPPED_WEIGHT)
        # What stands for the blocks that never vary, by the curves as they are now.
        self.ambient = tables[0].gather(1, evidence.levels[..., 0].long())
        far_sums, far_counts = torch.zeros_like(far), far.new_zeros(far.shape[1])
        for blocks in self._blocks.split(max(1, CHUNK_SAMPLES // (BLOCK_PX**2 * len(evidence)))):
            pixels = blocks.flatten()
            near = self.footprints(pixels).light(cells).mul_(self.reached[pixels, None, None])
            terms = torch.cat([near, self.far.spreading(pixels)(far)[:, :, None]], dim=2)
            levels = evidence.levels[:, pixels].long()
            light, weights = (
                table.gather(1, levels.flatten(1)).view_as(levels) for table in tables
            )
            by_block = partial(torch.unflatten, dim=1, sizes=blocks.shape)
            found = solve(by_block(terms), by_block(light), by_block(weights), shift_spread)
            amounts, ambient = found.amounts.flatten(1, 2), found.ambient.flatten(1)
            self.amounts[:, pixels], self.ambient[:, pixels] = amounts, ambient
            self._proportions[blocks] = found.proportions[:, None]
            if refits_far:
                rest = light - ambient[..., None] - (amounts[:, :, None, :-1] @ near)[:, :, 0]
                rest = rest.where(
                    levels < SATURATED * TOP_LEVEL, amounts[..., -1:] * terms[:, :, -1]
                )
                nodes = self.far.node_of(pixels)
                far_sums.index_add_(1, nodes, rest)
                far_counts += nodes.bincount(minlength=len(far_counts))
        if refits_far:
            self.far = self.far.refitted(cells, far_sums / far_counts.clamp(min=1)[:, None])

    def move(self) -> None:
        """Centre and size each Gaussian as its derivatives ask."""
        gain, shifts = self.amounts[..., :1], self.amounts[..., 1:3]
        total = gain + self.amounts[..., SHARP:SHAPES].sum(dim=2, keepdim=True)
        steps = (gain * shifts).sum(dim=0) / (gain.square() + 0.01 * total.square() + 1e-8).sum(0)
        xy = (self.xy + steps.clamp(-1, 1) * self.sigma_px[:, None]).view(*self.camera_shape, 2)
        self.xy = smoothed(xy, self.found, 0.5 * 2**self.panel.level).flatten(0, 1)
        own = self._proportions
        growth = ((own[:, 3] + own[:, 4]) / own[:, 0].clamp(min=0.2)).clamp(-0.5, 1)
        sigma_px = self.sigma_px * (1 + growth).sqrt()
        shape = self.panel.pyramid.height_px, self.panel.pyramid.width_px
        self.panel = Panel.for_blur(shape, float(sigma_px[self.found.flatten()].median()))
        self.sigma_px = self.panel.clamped(sigma_px)

    def fit_curves(self, evidence: Evidence) -> None:
        pixels = self.sample(CURVE_PIXELS)
        parts = self.footprints(pixels).summed(self.amounts[:, pixels, :SHAPES].mean(0, True))
        by_knot = []
        for knot in range(KNOTS):
            cells = self._cells(evidence.codes, self.curves.hats[:, knot].expand(3, -1))
            by_knot.append(torch.stack([part(cells) for part in parts], dim=2))
        cells = self._cells(evidence.codes, self.curves.projector_table(), self.curves.mixing())
        far = self.far.spreading(pixels)(self.far.at_nodes(cells))[:, :, None]
        self.curves.fit(torch.stack(by_knot, dim=1), far, evidence.levels[:, pixels])

    def sample(self, count: int) -> Tensor:
        """Matched pixels from all over the frame."""
        matched = self.found.flatten().nonzero()[:, 0]
        order = torch.randperm(len(matched), generator=torch.Generator().manual_seed(0))
        return matched[order[:count].to(matched.device)].sort().values

    def _cells(self, codes: Tensor, table: Tensor, mixing: Tensor | None = None) -> Tensor:
        """The light of the whole pyramid: ``(3, cells, N)``."""
        count = int(self.panel.pyramid.starts[-1])
        cells = table.new_empty(3, count, len(codes))
        for start in range(0, len(codes), 16):
            few = codes[start : start + 16].flatten(2).long()
            light = table.expand(len(few), -1, -1).gather(2, few)
            light = (light if mixing is None else mixing @ light).unflatten(2, codes.shape[2:])
            cells[..., start : start + 16] = pool(light, count)
        return cells


@torch.no_grad()
def fit_parts(
    evidence: Evidence,
    given: Matches | None = None,
    camera_is_known: bool = False,
    progress: Progress = silent,
) -> Fit:
    with reusing_memory():
        progress("fitting the twin", 0, len(ROUNDS) + 1)
        curves = Curves(camera_is_known).to(evidence.codes.device)
        fit = Fit(evidence, given or match(evidence), curves)
        for number, round_ in enumerate(ROUNDS, start=1):
            progress("fitting the twin", number, len(ROUNDS) + 1)
            pairs = evidence.first(EARLY_PAIRS) if round_.early else evidence
            fit.regress(pairs, round_.shift_spread, refits_far=number < len(ROUNDS))
            if round_.fits_curves:
                fit.fit_curves(pairs)
            if round_.moves:
                fit.move()
        progress("fitting the twin", len(ROUNDS) + 1, len(ROUNDS) + 1)
    return fit


def _blocks(shape: tuple[int, int], device: torch.device) -> Tensor:
    """The pixels of each block, ``(blocks, BLOCK_PX²)``. At the far edges some are repeated."""
    rows, columns = (
        torch.arange(-(-side // BLOCK_PX) * BLOCK_PX, device=device)
        .clamp(max=side - 1)
        .view(-1, BLOCK_PX)
        for side in shape
    )
    return (rows[:, None, :, None] * shape[1] + columns[None, :, None]).reshape(-1, BLOCK_PX**2)


def _widened(mask: Tensor, reach_px: int) -> Tensor:
    return functional.max_pool2d(mask[None].float(), 2 * reach_px + 1, 1, reach_px)[0] > 0
