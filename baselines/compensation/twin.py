"""Compensation through a digital twin: its inverse, a small network, and a few steps of descent."""

import math
import time
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from procam.baselines.compensation.inverse import GUESS_CHANNELS, Inverse
from procam.baselines.compensation.loss import compensation_loss
from procam.baselines.compensation.protocol import CompensationData, Pairs, batch_indices
from procam.baselines.training import Schedule, seeded_weights, train
from procam.compute import mixed_precision, reusing_memory
from procam.seeds import derive_seed
from procam.simulator.twin.build import fit_rig
from procam.simulator.twin.evidence import Evidence, pairs_to_use

SCHEDULE = Schedule(
    steps=2000, batch_size=8, learning_rate=2e-3, drops_at=(0.6, 0.85), drop_factor=0.3
)
ITERATIONS = 4
TWIN_PAIRS = 128
FRAMES = 96
PATCHES_PER_FRAME = 16
PATCH_PX = 48
PIXELS_AT_ONCE = 2**18


class Restorer(nn.Module):
    """Mends what physics cannot: noise, blur, and parts of the input that the camera misses."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.enter = nn.Conv2d(GUESS_CHANNELS, width, 4, 2, 1)
        self.fine = nn.Conv2d(width, width, 3, 1, 1)
        self.coarse = nn.Sequential(
            *(nn.Conv2d(width, 2 * width, 4, 2, 1), nn.ReLU(True)),
            *(nn.Conv2d(2 * width, 2 * width, 3, 1, 1), nn.ReLU(True)),
            *(nn.Conv2d(2 * width, 2 * width, 3, 1, 1), nn.ReLU(True)),
            nn.ConvTranspose2d(2 * width, width, 2, 2),
        )
        self.merge = nn.Conv2d(width, width, 3, 1, 1)
        self.leave = nn.Conv2d(width, 4 * 6, 3, 1, 1)
        nn.init.zeros_(self.leave.weight)
        nn.init.zeros_(self.leave.bias)  # type: ignore[arg-type]
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, guesses: Tensor, fast: bool = False) -> Tensor:
        height, width = guesses.shape[2:]
        padded, padding = guesses, (0, -width % 4, 0, -height % 4)
        if any(padding):
            padded = functional.pad(guesses, padding, mode="replicate")
        with mixed_precision(guesses.device, fast):
            centred = padded.clone(memory_format=torch.channels_last).mul_(2).sub_(1)
            entered = self.enter(centred).relu_()
            mixed = (self.fine(entered) + self.coarse(entered)).relu_()
            left = self.leave(self.merge(mixed).relu_() + entered)
        change, blend = functional.pixel_shuffle(left.float(), 2)[..., :height, :width].chunk(2, 1)
        return torch.lerp(guesses[:, :3], guesses[:, 3:6], blend + 0.3) + 0.5 * change


class TwinCompensator:
    """It learns from the pairs alone, and projects no pattern of its own."""

    def __init__(self, iterations: int = ITERATIONS) -> None:
        """With no ``iterations``, a frame takes a single pass."""
        self._iterations = iterations

    def fit(self, data: CompensationData) -> None:
        began_s, training = time.perf_counter(), data.training
        height, width = data.mask.shape
        count = pairs_to_use(min(len(data.train), TWIN_PAIRS), data.input_size, (height, width))
        pairs = (data.train[few] for few in _batches(count, data))
        rig = fit_rig(Evidence.gather(pairs, count), progress=training.progress)
        self.inverse = Inverse(rig, data.mask)
        with seeded_weights(training.seed):
            self.network = Restorer().to(training.device)
        generator = torch.Generator().manual_seed(derive_seed(training.seed, "twin"))
        patches = self._patches(self._lessons(data, generator), generator)
        prepared_s = time.perf_counter() - began_s

        def batch_loss(indices: Tensor) -> Tensor:
            inputs, guesses = patches[indices].float().split([3, GUESS_CHANNELS], dim=1)
            return compensation_loss(self.network(guesses, fast=True), inputs)

        self.fit_s = prepared_s + train(
            self.network, batch_loss, len(patches), None, SCHEDULE, training
        )

    @torch.no_grad()
    def compensate(self, desired: Tensor) -> Tensor:
        at_once = max(1, PIXELS_AT_ONCE // desired[0, 0].numel())
        with reusing_memory():
            return torch.cat([self._compensate(few) for few in desired.split(at_once)])

    def _compensate(self, desired: Tensor) -> Tensor:
        inputs = self.network(self.inverse.guesses(desired), fast=True).clamp_(0, 1)
        if not self._iterations:
            return inputs
        return self.inverse.refined(inputs, desired, self._iterations)

    def _lessons(
        self, data: CompensationData, generator: torch.Generator
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """The last real pairs; where they run short, the twin's captures of altered inputs."""
        real = min(len(data.train), FRAMES)
        for few in _batches(real, data):
            yield data.train[len(data.train) - 1 - few]
        for few in _batches(FRAMES - real, data):
            inputs = _altered(data.train, few, generator)
            seed = derive_seed(data.training.seed, "lessons")
            yield inputs, self.inverse.rig.capture(inputs, seed, int(few[0])) * data.mask

    @torch.no_grad()
    @reusing_memory()
    def _patches(
        self, lessons: Iterator[tuple[Tensor, Tensor]], generator: torch.Generator
    ) -> Tensor:
        """Pieces of the inputs, each over its guesses, so that a step's cost ignores the size."""
        patches = []
        for inputs, captures in lessons:
            frames = torch.cat([inputs, self.inverse.guesses(captures)], dim=1)
            sides = [min(PATCH_PX, side) for side in frames.shape[2:]]
            spare = torch.tensor(frames.shape[2:]) - torch.tensor(sides)
            for frame in frames:
                # Some are pushed against the edges, which would otherwise hardly be seen.
                places = torch.rand(PATCHES_PER_FRAME, 2, generator=generator) * 1.2 - 0.1
                for top, left in (places.clamp(0, 1) * spare).long().tolist():
                    patches.append(frame[:, top : top + sides[0], left : left + sides[1]].half())
        return torch.stack(patches)


def _batches(count: int, data: CompensationData) -> tuple[Tensor, ...]:
    return batch_indices(count, max(data.mask.numel(), math.prod(data.input_size))) if count else ()


def _altered(pairs: Pairs, numbers: Tensor, generator: torch.Generator) -> Tensor:
    """Training inputs, shifted, mirrored and with their channels swapped."""
    altered = []
    for image in pairs[numbers % len(pairs)][0]:
        shifts = [int(torch.randint(side, (), generator=generator)) for side in image.shape[1:]]
        mirrored = [axis for axis in (1, 2) if torch.rand((), generator=generator) < 0.5]
        swapped = image[torch.randperm(3, generator=generator)]
        altered.append(swapped.roll(shifts, (1, 2)).flip(mirrored))
    return torch.stack(altered)
