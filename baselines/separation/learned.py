"""Patterns and a network that are trained together (Ueda, Kawahara and Okabe, VISAPP 2024).

The same training with a fixed pattern is that paper's stand-in for Duan, Bieron and Peers (2020).
Both need a coaxial rig with one camera pixel per projector pixel, since the network is told what
the projector shows at each pixel.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from procam.baselines.entry import Settings
from procam.baselines.separation import basis
from procam.baselines.separation.examples import (
    Example,
    as_captured,
    draw_patches,
    recoloured,
    require_patch,
)
from procam.baselines.separation.protocol import Scene, SeparationScenes
from procam.baselines.separation.tiles import LearnedTiles, Start, Tiles, repeated
from procam.baselines.separation.trainable import Trainable
from procam.baselines.separation.unet import Design, SeparationNet
from procam.baselines.training import Schedule, Training, seeded_weights
from procam.compute import mixed_precision
from procam.seeds import derive_seed

SCHEDULE = Schedule(
    steps=200 * 104,  # 200 epochs of the paper's 3300 patches.
    batch_size=32,
    learning_rate=0.01,
    drops_at=(0.5, 0.75),
    drop_factor=0.1,
)
TRIAL_SHARE = 1 / 8
"""Of the steps, what each of Duan's cell sizes gets before one is chosen."""


class LearnedSettings(Settings, Design):
    batch_size: int = Field(SCHEDULE.batch_size, ge=1, le=256)
    patch_px: int = Field(80, ge=16, le=256)
    patch_grid_px: int = Field(basis.TILE_PX, ge=1)
    """Patches start at multiples of it."""
    recolour: bool = False
    """Whether to shuffle and dim each patch's channels. The paper does not."""
    noise_std: float = Field(0.005, ge=0, le=1)
    mixed_precision: bool = True
    continuity: basis.Continuity = "periodic"
    start: Start = "gray"
    """With ``he`` the network too is left as He's initialisation made it."""
    cells_px: tuple[Annotated[int, Field(ge=1, le=64)], ...] = Field(
        basis.DUAN_CELLS_PX, min_length=1
    )
    """Those of Duan's tile, among which validation chooses."""

    def shortfalls(self) -> tuple[str, ...]:
        full = LearnedSettings()
        sizes = {"width": "width", "depth": "depth", "batch_size": "batch", "patch_px": "patch"}
        smaller = tuple(
            f"{word} {getattr(self, key)} (full {getattr(full, key)})"
            for key, word in sizes.items()
            if getattr(self, key) < getattr(full, key)
        )
        aids = {
            "demodulate": "demodulated input",
            "recolour": "recoloured patches",
            "patch_grid_px": f"patch grid {self.patch_grid_px}",
        }
        return smaller + tuple(
            words for key, words in aids.items() if getattr(self, key) != getattr(full, key)
        )


class _Joint(nn.Module):
    """Tiles, the imaging module and the network, as the one thing that is trained."""

    def __init__(self, tiles: Tiles, settings: LearnedSettings) -> None:
        super().__init__()
        self.tiles, self.settings = tiles, settings
        design = Design(**settings.model_dump(include=set(Design.model_fields)))
        self.network = SeparationNet(len(tiles.weights()), design)
        if settings.start != "he":
            self.network.quieten()

    def loss(self, examples: Sequence[Example]) -> Tensor:
        settings, tiles = self.settings, self.tiles()
        patches = draw_patches(examples, settings.patch_px, settings.patch_grid_px)
        light, targets = self.tiles.light(patches.images), patches.targets
        if settings.recolour:
            light, targets = recoloured(light, targets)
        light = as_captured(light, settings.noise_std)
        shape = (settings.patch_px, settings.patch_px)
        patterns = torch.stack([repeated(tiles, shape, origin) for origin in patches.origins_px])
        with mixed_precision(light.device, settings.mixed_precision):
            layers = self.network(light / patches.levels, patterns)
        return self._loss(layers * patches.levels, targets)

    @torch.no_grad()
    def validation_loss(self, examples: Sequence[Example], seed: int) -> float:
        """On whole frames, with the same noise every time."""
        tiles, total = self.tiles(), 0.0
        noise = torch.Generator(tiles.device).manual_seed(derive_seed(seed, "validation"))
        for example in examples:
            light = self.tiles.light(example.images[None].float())[0]
            light = as_captured(light, self.settings.noise_std, noise)
            layers = self.network.in_blocks(light, tiles, example.level)
            total += float(self._loss(layers, example.targets.float()))
        return total / len(examples)

    def _loss(self, layers: Tensor, targets: Tensor) -> Tensor:
        # The sum of the two layers' means is twice their common mean.
        return 2 * functional.mse_loss(layers, targets) + self.tiles.range_penalty()


class _OnBasis(Trainable):
    """Trains the paper's network, on tiles that are sums of functions."""

    settings: LearnedSettings

    def __init__(self, name: str, settings: LearnedSettings | None) -> None:
        super().__init__(name)
        self.settings = settings or LearnedSettings()

    def _train(
        self,
        make_tiles: Callable[[], Tiles],
        images: Callable[[Scene], Tensor],
        scenes: SeparationScenes,
        training: Training,
    ) -> tuple[_Joint, float]:
        """The model, and its loss on the validation scenes, or else on the training scenes."""
        self._require_scenes(scenes)
        learning, validating = (
            [self._example(scene, images) for scene in split]
            for split in (scenes.train, scenes.validation)
        )
        with seeded_weights(training.seed):
            joint = _Joint(make_tiles(), self.settings).to(training.device)
        judge = partial(joint.validation_loss, validating or learning, training.seed)
        self._train_on_patches(
            joint,
            joint.loss,
            learning,
            judge if validating else None,
            replace(SCHEDULE, batch_size=self.settings.batch_size),
            training,
        )
        return joint, judge()

    def _example(self, scene: Scene, images: Callable[[Scene], Tensor]) -> Example:
        scene.calibration.require_aligned()
        found = images(scene)
        require_patch(scene.name, found.shape[-2:], self.settings.patch_px)
        return Example.of(scene, found)

    def _finish(self, joint: _Joint, notes: str, training: Training) -> None:
        steps = training.steps or SCHEDULE.steps
        self._keep(joint.tiles(), joint.network, notes, steps, training.seed)


class Learned(_OnBasis):
    """``count`` tiles, each a sum of 16 DCT functions."""

    def __init__(self, count: int, settings: LearnedSettings | None = None) -> None:
        super().__init__(f"learned-{count}", settings)
        self.count = count

    def fit(self, scenes: SeparationScenes) -> None:
        continuity, training = self.settings.continuity, scenes.training
        patterns = basis.basis_patterns(continuity).to(training.device)
        joint, _ = self._train(
            partial(LearnedTiles, self.count, continuity, self.settings.start),
            lambda scene: basis.signed_images(scene.light(patterns)),
            scenes,
            training,
        )
        overshoot = joint.tiles.overshoot().max().item()
        self._finish(joint, f"its tiles overshot 0..1 by {overshoot:.4f} at most", training)


class Duan(_OnBasis):
    """One fixed tile of four levels. A short training with each cell size chooses among them."""

    def __init__(self, settings: LearnedSettings | None = None) -> None:
        super().__init__("duan", settings)

    def fit(self, scenes: SeparationScenes) -> None:
        cells_px, training = self.settings.cells_px, scenes.training
        best_px, reason = cells_px[0], ""
        if len(cells_px) > 1:
            steps = max(1, round(TRIAL_SHARE * (training.steps or SCHEDULE.steps)))
            trial = replace(training, steps=steps)
            losses = {cell: self._with_cell(cell, scenes, trial)[1] for cell in cells_px}
            best_px = min(losses, key=losses.__getitem__)
            listed = ", ".join(f"{cell} px {loss:.4f}" for cell, loss in losses.items())
            reason = f", by the loss after {steps} steps ({listed})"
        joint, _ = self._with_cell(best_px, scenes, training)
        self._finish(joint, f"cells of {best_px} px{reason}", training)

    def _with_cell(
        self, cell_px: int, scenes: SeparationScenes, training: Training
    ) -> tuple[_Joint, float]:
        tile = basis.duan_tile(cell_px).to(training.device)
        return self._train(
            partial(Tiles, tile[:, 0]), lambda scene: scene.light(tile), scenes, training
        )
