"""Colour tiles and a network that are trained together, through the training scenes' rigs."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import Annotated, Self

import torch
from pydantic import Field
from torch import Tensor, nn

from procam.baselines.entry import Settings
from procam.baselines.separation.examples import draw_origins, require_patch
from procam.baselines.separation.learned import SCHEDULE as UEDA
from procam.baselines.separation.period import pattern_period_px
from procam.baselines.separation.protocol import MAX_MISALIGNMENT_PX, Scene, SeparationScenes
from procam.baselines.separation.share_net import ShareDesign, ShareNet
from procam.baselines.separation.tiled_rig import BYTES_PER_VALUE, TiledRig, crops, exposed
from procam.baselines.separation.trainable import Trainable
from procam.baselines.separation.trained import light_level
from procam.baselines.training import Schedule, seeded_weights
from procam.compute import has_bfloat16
from procam.errors import ProcamError
from procam.seeds import derive_seed

MAX_IMAGES_GIB = 16
"""Of all scenes' ``TiledRig``s, and of one step's crops."""
TILE_RATE = 5.0
"""How many times as fast as the network's weights the tiles move."""
ERROR_FLOOR = 3e-4
"""35 dB. Patches that are better than this count for less and less."""


@dataclass(frozen=True)
class Ramped(Schedule):
    """The rate rises over the first 4% of the run, and falls to nothing over the last 60%."""

    def rate_at(self, step: int, steps: int) -> float:
        done = (step - 0.5) / steps
        return self.learning_rate * min(1, done / 0.04, (1 - done) / 0.6)


SCHEDULE = Ramped(steps=UEDA.steps, batch_size=8, learning_rate=3e-3, drops_at=(), drop_factor=1)


class ThroughRigSettings(Settings):
    tile_px: int = Field(4, ge=2, le=32)
    widths: tuple[Annotated[int, Field(ge=1, le=256)], ...] = Field(
        ShareDesign().widths, min_length=1, max_length=3
    )
    knows_phase: bool | None = None
    """By default, it does if every scene has one camera pixel per projector pixel."""
    jitter_px: float = Field(MAX_MISALIGNMENT_PX, ge=0, le=0.5)
    """How far training moves and spreads the patterns at most, as a real rig's errors would."""
    batch_size: int = Field(SCHEDULE.batch_size, ge=1, le=256)
    patch_px: int = Field(32, ge=16, le=256)
    mixed_precision: bool = True


@dataclass(frozen=True)
class _Example:
    rig: TiledRig
    targets: Tensor
    level: float

    @classmethod
    def of(cls, scene: Scene, settings: ThroughRigSettings, scene_count: int) -> Self:
        rig = scene.rig()
        require_patch(scene.name, rig.camera.shape, settings.patch_px)
        pixels = scene_count * math.prod(rig.camera.shape)
        pixels += 2 * settings.batch_size * settings.patch_px**2
        gib = 3 * pixels * (settings.tile_px**2 + 1) * BYTES_PER_VALUE / 2**30
        if gib > MAX_IMAGES_GIB:
            raise ProcamError(
                f"{scene.name}: {scene_count} scenes of its size would take {gib:.0f} GiB, over "
                f"the limit of {MAX_IMAGES_GIB}; lower tile_px, or use fewer or smaller scenes"
            )
        targets = torch.cat(scene.targets())
        if not targets.amax() > 0:
            raise ProcamError(f"{scene.name}: shows none of the projector's light; leave it out")
        level = light_level(targets.sum(dim=0, keepdim=True).clamp(max=1), 1.0)
        return cls(TiledRig.of(rig, settings.tile_px), targets, level)


class FreeTiles(nn.Module):
    """Every pixel and channel is its own parameter. A sine keeps it in 0..1, yet never stuck."""

    def __init__(self, count: int, side_px: int) -> None:
        super().__init__()
        self.angles = nn.Parameter(_first_angles(count, side_px) / TILE_RATE)

    def forward(self) -> Tensor:
        return 0.5 + 0.5 * torch.sin(TILE_RATE * self.angles)


def _first_angles(count: int, side_px: int) -> Tensor:
    """Level stripes 4 pixels apart plus a 1-pixel checker, shifted by tile and by channel.

    Defocus takes from the two in another ratio than scattering does, which tells those apart.
    """
    y, x = torch.arange(side_px)[:, None], torch.arange(side_px)
    phases = torch.arange(count).view(-1, 1, 1, 1) / count + torch.arange(3).view(3, 1, 1) / 3
    cycles = (max(1, round(side_px / 4)) * y, side_px // 2 * (x + y))
    stripes, checker = (torch.cos(2 * math.pi * (n / side_px + phases + 1 / 16)) for n in cycles)
    waves = (stripes + checker) / (stripes + checker).abs().max()
    return torch.asin(0.9 * waves) + 0.05 * torch.randn(waves.shape)


def log_error(layers: Tensor, targets: Tensor) -> Tensor:
    """The mean, over patches and layers, of the logarithm of the squared error, as PSNR is.

    As in the scores, nothing counts beyond saturation.
    """
    errors = torch.where((targets >= 1) & (layers > 1), 0, layers - targets.clamp(max=1))
    return (errors.square().mean(dim=(-3, -2, -1)) + ERROR_FLOOR).log().mean()


class _Joint(nn.Module):
    def __init__(self, count: int, design: ShareDesign, settings: ThroughRigSettings) -> None:
        super().__init__()
        self.settings = settings
        self.tiles, self.network = FreeTiles(count, settings.tile_px), ShareNet(count, design)

    def loss(self, examples: Sequence[_Example]) -> Tensor:
        """Of a patch of each scene, made into another possible scene.

        Each is dimmed by up to a half in two channels. The batch has its channels in a new
        order, is mirrored half of the time, and is shown by the devices of its first scene.
        """
        side_px, tiles, devices = self.settings.patch_px, self.tiles(), examples[0].rig.devices
        origins_px = draw_origins([one.targets.shape[-2:] for one in examples], side_px)
        order, mirrored = torch.randperm(3), bool(torch.rand(()) < 0.5)
        gains = 0.5 + 0.5 * torch.rand(len(examples), 1, 3, 1, 1)
        gains = (gains / gains.amax(dim=2, keepdim=True)).to(tiles.device)

        def varied(images: Tensor) -> Tensor:
            return (images.flip(-1) if mirrored else images)[:, :, order] * gains

        emitted = devices.emitted(tiles)[:, order.argsort()]
        emitted = _starting_at(emitted, origins_px, side_px if mirrored else None)
        emitted = _jittered(emitted, self.settings.jitter_px)
        images = crops([one.rig for one in examples], origins_px, side_px)
        light = devices.light(varied(exposed(images, emitted)), int(torch.randint(2**62, ())))
        targets = [
            one.targets[..., y : y + side_px, x : x + side_px]
            for one, (x, y) in zip(examples, origins_px, strict=True)
        ]
        levels = light.new_tensor([one.level for one in examples]).view(-1, 1, 1, 1, 1)
        bfloat16 = self.settings.mixed_precision and has_bfloat16(light.device)
        layers = self.network.on_tiles(light / levels, tiles, (0, 0), bfloat16)
        return log_error(layers * levels, varied(torch.stack(targets)))

    @torch.no_grad()
    def validation_loss(self, examples: Sequence[_Example], seed: int) -> float:
        """On whole frames, with the same noise every time."""
        tiles, total = self.tiles(), 0.0
        for example in examples:
            light = example.rig.light(tiles, derive_seed(seed, "validation"))
            layers = self.network.in_blocks(light, tiles, example.level)
            total += float(log_error(layers, example.targets))
        return total / len(examples)


def _starting_at(
    tiles: Tensor, origins_px: Sequence[tuple[int, int]], mirrored_px: int | None
) -> Tensor:
    """For each patch, the tiles moved so that on an aligned rig one starts at its top left.

    Every pixel then meets every phase in time. ``mirrored_px`` is the side of patches that will
    be mirrored.
    """
    side_px = tiles.shape[-1]
    x, y = (torch.arange(side_px) - torch.tensor(origins_px)[..., None]).unbind(dim=1)
    x = x if mirrored_px is None else mirrored_px - 1 - x
    entries = (y[:, :, None] % side_px) * side_px + x[:, None] % side_px
    return tiles.flatten(2)[..., entries.to(tiles.device)].movedim(2, 0)


def _jittered(tiles: Tensor, most_px: float) -> Tensor:
    """Each patch's tiles ``(B, F, 3, h, w)``, slightly out of place and out of focus.

    Without this the network reads a fifth of a pixel's misregistration as global light.
    """
    strengths = most_px * torch.rand(len(tiles), 1)
    shifts = strengths * (2 * torch.rand(len(tiles), 2) - 1)
    spreads = strengths * (0.5 * torch.rand(len(tiles), 1) - 0.125)
    same = torch.eye(tiles.shape[-1])
    ahead, behind = ((spreads + s.clamp(min=0))[..., None, None] for s in (shifts, -shifts))
    filters = same + ahead * (same.roll(1, 0) - same) + behind * (same.roll(-1, 0) - same)
    down, across = filters.to(tiles.device)[:, :, None, None].unbind(dim=1)
    return down @ tiles @ across


class ThroughRig(Trainable):
    """``count`` colour tiles."""

    settings: ThroughRigSettings

    def __init__(self, count: int, settings: ThroughRigSettings | None = None) -> None:
        super().__init__(f"through-rig-{count}")
        self.count, self.settings = count, settings or ThroughRigSettings()

    def fit(self, scenes: SeparationScenes) -> None:
        self._require_scenes(scenes)
        started_s, settings, training = time.perf_counter(), self.settings, scenes.training
        every = [*scenes.train, *scenes.validation]
        design = ShareDesign(widths=settings.widths, knows_phase=self._knows_phase(every))
        examples = []
        for scene in every:
            examples.append(_Example.of(scene, settings, len(every)))
            training.progress("reading rigs", len(examples), len(every))
        learning, validating = examples[: len(scenes.train)], examples[len(scenes.train) :]
        with seeded_weights(training.seed):
            joint = _Joint(self.count, design, settings).to(training.device)
        self.fit_s = time.perf_counter() - started_s
        self._train_on_patches(
            joint,
            joint.loss,
            learning,
            partial(joint.validation_loss, validating, training.seed) if validating else None,
            replace(SCHEDULE, batch_size=settings.batch_size),
            training,
        )
        tiles, notes = joint.tiles().detach(), "it is told the patterns' phase"
        if not design.knows_phase:
            period_px = median(pattern_period_px(one.rig.light(tiles, 0)) for one in learning)
            joint.network.design = design.model_copy(update={"period_px": period_px})
            notes = f"it is not told the patterns' phase, and met a period of {period_px:.1f} px"
        self._keep(tiles, joint.network, notes, training.steps or SCHEDULE.steps, training.seed)

    def _knows_phase(self, scenes: Sequence[Scene]) -> bool:
        if self.settings.knows_phase is False:
            return False
        for scene in scenes:
            try:
                scene.calibration.require_aligned()
            except ProcamError as error:
                if self.settings.knows_phase:
                    raise ProcamError(f"{scene.name}: {error}, or remove knows_phase") from None
                return False
        return True
