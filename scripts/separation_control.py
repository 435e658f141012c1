"""A control: the network, loss and schedule of through-rig-N, on the patterns of learned-N.

procam bench data --method scripts/separation_control.py:Control --steps 4000 --out control

Like learned-N, it trains sums of the 16 gray DCT functions from their images, and uses no rig.
"""

from functools import partial

import torch
from torch import Tensor, nn

from procam.baselines.separation import basis
from procam.baselines.separation.examples import Example, as_captured, draw_patches, recoloured
from procam.baselines.separation.learned import LearnedSettings
from procam.baselines.separation.protocol import SeparationScenes
from procam.baselines.separation.share_net import ShareNet
from procam.baselines.separation.through_rig import SCHEDULE, ThroughRigSettings, log_error
from procam.baselines.separation.tiles import LearnedTiles, repeated
from procam.baselines.separation.trainable import Trainable
from procam.baselines.training import seeded_weights
from procam.compute import has_bfloat16

PENALTY_WEIGHT = 150
"""The logarithm multiplies an error's gradient by about this much."""
NOISE_STD = LearnedSettings().noise_std


class _Joint(nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.tiles, self.network = LearnedTiles(count), ShareNet(count)

    def colour_tiles(self) -> Tensor:
        return self.tiles()[:, None].repeat(1, 3, 1, 1)

    def loss(self, examples: list[Example]) -> Tensor:
        side_px, tiles = ThroughRigSettings().patch_px, self.colour_tiles()
        patches = draw_patches(examples, side_px, 1)
        light, targets = recoloured(self.tiles.light(patches.images), patches.targets)
        light = as_captured(light, NOISE_STD) / patches.levels
        patterns = torch.stack([repeated(tiles, (side_px, side_px), o) for o in patches.origins_px])
        means = tiles.mean(dim=(2, 3), keepdim=True)
        layers = self.network(light, patterns, means, has_bfloat16(light.device)) * patches.levels
        return log_error(layers, targets) + PENALTY_WEIGHT * self.tiles.range_penalty()

    def validation_loss(self, examples: list[Example]) -> float:
        total, noise = 0.0, torch.Generator(examples[0].images.device).manual_seed(0)
        for one in examples:
            light = as_captured(self.tiles.light(one.images[None].float())[0], NOISE_STD, noise)
            layers = self.network.in_blocks(light, self.colour_tiles(), one.level)
            total += float(log_error(layers, one.targets.float()))
        return total


class Control(Trainable):
    needs_coaxial_rig = True

    def __init__(self, count: int = 2) -> None:
        super().__init__(f"control-{count}")
        self.count, self.settings = count, ThroughRigSettings()

    def fit(self, scenes: SeparationScenes) -> None:
        training = scenes.training
        patterns = basis.basis_patterns().to(training.device)
        learning, validating = (
            [Example.of(scene, basis.signed_images(scene.light(patterns))) for scene in split]
            for split in (scenes.train, scenes.validation)
        )
        with seeded_weights(training.seed):
            joint = _Joint(self.count).to(training.device)
        self._train_on_patches(
            joint,
            joint.loss,
            learning,
            partial(joint.validation_loss, validating) if validating else None,
            SCHEDULE,
            training,
        )
        steps = training.steps or SCHEDULE.steps
        self._keep(joint.colour_tiles(), joint.network, "", steps, training.seed)
