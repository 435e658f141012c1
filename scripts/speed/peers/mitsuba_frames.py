"""Per-frame Mitsuba: the product's error against it, and what it costs to match that error.

It is charged only for the samples of the projector's light. Its ambient light is free and has no
noise, as if rendered once with unlimited samples, and its camera model and writing are free.
"""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from procam import Rig
from procam.simulator.mitsuba.scene import SAMPLER, Stage
from procam.simulator.scene.build import build_scene
from procam.simulator.verification.estimates import displayed
from speed import equal_error
from speed.measuring import Figures, timed
from speed.options import Options
from speed.peers.subject import Subject
from speed.peers.tiles import SIDE_PX, Tiles, Window, room, tiled

FEW, MANY, AMBIENT_SAMPLES = 36, 400, 196
TILES_PER_ROUND = 32
LEAST_ROUNDS = 4
ENOUGH = 0.06
"""The uncertainty at which the rounds end, unless the budget ends them first."""
BUDGET_S = 10.0
"""It and the tiles per round are for the small size; both grow with the side."""
WINDOW_TILES = 384


class Round(NamedTuple):
    """One image on one set of tiles, exposed. The last axis of each tensor counts the tiles."""

    ours: Tensor
    reference: Tensor
    few: Tensor
    many: Tensor
    sample_s: float
    """For one more sample in one pixel."""


@torch.no_grad()
def measure(options: Options, dataset: Path) -> Figures:
    subject = Subject.open(dataset, options)
    peer, rounds, spent_s = TiledMitsuba(subject.rig, options), [], 0.0
    for image in itertools.cycle(subject.images.split(1)):
        round_s, found = timed(options, peer.round, image)
        # The first round also compiles the kernels.
        spent_s += round_s * bool(rounds)
        rounds.append(found)
        ours, reference, few, many = (
            torch.cat([each[field] for each in rounds], dim=-1) for field in range(4)
        )
        match = equal_error.match(ours, reference, {FEW: few, MANY: many}, displayed)
        is_sure = match.uncertainty < ENOUGH and len(rounds) >= 2 * LEAST_ROUNDS
        is_spent = spent_s > BUDGET_S * peer.scale * options.effort
        if is_sure or (is_spent and len(rounds) >= LEAST_ROUNDS):
            break
    sample_s = float(np.mean([each.sample_s for each in rounds]))
    in_window = torch.cat([*peer.draws_in(subject.window, subject.collage)], dim=-1)
    return match._asdict() | {
        "frame_s": sample_s * match.samples * math.prod(subject.rig.camera.shape),
        "sample_s": sample_s,
        "tiles": ours.shape[-1],
        "window_hardness": equal_error.noise(in_window, displayed)
        / equal_error.noise(few, displayed),
    }


class TiledMitsuba:
    def __init__(self, rig: Rig, options: Options) -> None:
        self.rig, self.options = rig, options
        self.rng = np.random.default_rng(options.seed)
        self.frame = (slice(0, rig.camera.shape[0]), slice(0, rig.camera.shape[1]))
        self.scale = rig.projector.shape[0] // options.side_px
        self.count = min(TILES_PER_ROUND * self.scale, room((slice(0, options.side_px),) * 2))
        self.stage = Stage(rig.setup, build_scene(rig.setup))
        self.stage.camera = tiled(self.stage.camera, self.count, SAMPLER)
        self.integrator = self.stage.integrator()

    def round(self, image: Tensor) -> Round:
        ours, tiles = self._show(image), self._aim(self.frame)
        (few_s, few), (many_s, many) = (self._draws(self.stage.projected, n) for n in (FEW, MANY))
        ambient = self._draws(self.stage.ambient, AMBIENT_SAMPLES)[1]
        films = many + ambient, few + ambient.mean(0), many + ambient.mean(0)
        return Round(
            tiles.cut(self.rig.camera.expose(ours)),
            *(self._exposed(draws, tiles, ours) for draws in films),
            (many_s - few_s) / (MANY - FEW) / (self.count * SIDE_PX**2),
        )

    def draws_in(self, window: Window, image: Tensor) -> Iterator[Tensor]:
        """Like a round's ``few``. Its noise says how hard the window is, beside all the frames."""
        ours = self._show(image)
        for _ in range(math.ceil(WINDOW_TILES * min(1, self.options.effort) / self.count)):
            tiles = self._aim(window)
            draws = self._draws(self.stage.projected, FEW)[1]
            ambient = tiles.film(self.rig.transport.ambient[None])
            yield self._exposed(draws + ambient, tiles, ours)

    def _show(self, image: Tensor) -> Tensor:
        """Returns the operator's radiance."""
        self.stage.show(self.rig.projector(image)[0])
        return self.rig.radiance(image)

    def _aim(self, window: Window) -> Tiles:
        tiles = Tiles.within(window, self.count, self.rng)
        self.stage.camera.aim(tiles)
        return tiles

    def _draws(self, scene: object, samples: int) -> tuple[float, Tensor]:
        """Two, and the time of the faster."""
        if scene is None:
            return 0.0, torch.zeros(2, 1, 1, 1)
        times_s, films = zip(
            *(
                timed(self.options, self.stage.render, scene, self.integrator, samples, int(seed))
                for seed in self.rng.integers(2**31, size=2)
            ),
            strict=True,
        )
        return min(times_s), torch.stack(films).cpu()

    def _exposed(self, draws: Tensor, tiles: Tiles, ours: Tensor) -> Tensor:
        expose = self.rig.camera.expose
        return torch.stack([tiles.cut(expose(tiles.pasted(film, ours))) for film in draws])
