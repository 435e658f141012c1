"""Compensation through a digital twin: its inverse, a small network, and a few steps of descent."""

import time
from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from procam.allocator import reusing_memory
from procam.baselines.compensation.inverse import GUESS_CHANNELS, Inverse
from procam.baselines.compensation.loss import compensation_loss
from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.compensation.restorer import Restorer
from procam.baselines.training import Schedule, seeded_weights, train
from procam.datasets.content import recolour
from procam.datasets.stream import shifted
from procam.errors import ProcamError
from procam.seeds import derive_seed
from procam.simulator import storage
from procam.simulator.frames import to_array, to_tensor
from procam.simulator.rig import Rig
from procam.simulator.twin.build import fit_rig
from procam.simulator.twin.evidence import Evidence, pairs_to_use
from procam.simulator.twin.held_out import prediction_db

SCHEDULE = Schedule(
    steps=2000, batch_size=8, learning_rate=2e-3, drops_at=(0.6, 0.85), drop_factor=0.3
)
ITERATIONS = 4
TWIN_PAIRS = 128
FRAMES = 96
PATCHES_PER_FRAME = 16
PATCH_PX = 48
PIXELS_AT_ONCE = 2**18
CHECKED_PAIRS = 8
TRUSTED_DB = 36.0
"""A twin that predicts worse lacks something: its captures would mislead the network, and descent
would chase its errors. Where this was chosen, noise alone left 38 dB, and misfit under 34."""
DEAD_ZONE = 0.015
"""A smaller error in the picture is put down to noise, and is not chased."""
DEAD_ZONE_MISFITS = 2.0
"""The same for a twin that is not trusted, in its own root-mean-square errors."""


class TwinCompensator:
    """It learns from the pairs alone, and projects no pattern of its own."""

    def __init__(self, iterations: int = ITERATIONS) -> None:
        """With no ``iterations``, a frame takes a single pass."""
        self._iterations = iterations

    def fit(self, data: CompensationData) -> None:
        training = data.training
        rig, rig_s = _fitted_rig(data)
        began_s = time.perf_counter()
        self.inverse = Inverse(rig, data.mask)
        checks = data.validation if len(data.validation) else data.train
        batches = data.batches(min(len(checks), CHECKED_PAIRS))
        self.likeness_db = prediction_db(rig, (checks[few] for few in batches))
        with seeded_weights(training.seed):
            self.network = Restorer().to(training.device)
        prepared_s = rig_s + time.perf_counter() - began_s
        # Made by the first step, so a checkpoint that has none left to take spares them.
        patches = cache(partial(self._patches, data))

        def batch_loss(indices: Tensor) -> Tensor:
            inputs, guesses = patches()[indices].float().split([3, GUESS_CHANNELS], dim=1)
            return compensation_loss(self.network(guesses, fast=True), inputs)

        self.fit_s = prepared_s + train(
            self.network, batch_loss, FRAMES * PATCHES_PER_FRAME, None, SCHEDULE, training
        )

    @property
    def trusts_twin(self) -> bool:
        return self.likeness_db >= TRUSTED_DB

    @torch.no_grad()
    def compensate(self, desired: Tensor) -> Tensor:
        at_once = max(1, PIXELS_AT_ONCE // desired[0, 0].numel())
        with reusing_memory():
            return torch.cat([self._compensate(few) for few in desired.split(at_once)])

    def _compensate(self, desired: Tensor) -> Tensor:
        inputs = self.network(self.inverse.guesses(desired), fast=True).clamp_(0, 1)
        if not self._iterations:
            return inputs
        misfit = 10 ** (-self.likeness_db / 20)
        dead_zone = DEAD_ZONE if self.trusts_twin else DEAD_ZONE_MISFITS * misfit
        return self.inverse.refined(inputs, desired, self._iterations, dead_zone)

    def _lessons(self, data: CompensationData) -> Iterator[tuple[Tensor, Tensor]]:
        """The last real pairs; where they run short, a trusted twin's captures of others."""
        real = min(len(data.train), FRAMES) if self.trusts_twin else FRAMES
        for few in data.batches(real):
            yield data.train[(-1 - few) % len(data.train)]
        seed = derive_seed(data.training.seed, "lessons")
        rng = np.random.default_rng(seed)
        for few in data.batches(FRAMES - real):
            images = to_array(data.train[few % len(data.train)][0], np.uint8)
            varied = np.stack([recolour(shifted(image, rng), rng) for image in images])
            inputs = to_tensor(varied, data.training.device)
            yield inputs, self.inverse.rig.capture(inputs, seed, int(few[0])) * data.mask

    @torch.no_grad()
    def _patches(self, data: CompensationData) -> Tensor:
        """Pieces of the inputs, each over its guesses, so that a step's cost ignores the size."""
        generator = torch.Generator().manual_seed(derive_seed(data.training.seed, "twin"))
        patches = []
        for inputs, captures in self._lessons(data):
            frames = torch.cat([inputs, self.inverse.guesses(captures)], dim=1)
            sides = [min(PATCH_PX, side) for side in frames.shape[2:]]
            spare = torch.tensor(frames.shape[2:]) - torch.tensor(sides)
            for frame in frames:
                # Some are pushed against the edges, which would otherwise hardly be seen.
                places = torch.rand(PATCHES_PER_FRAME, 2, generator=generator) * 1.2 - 0.1
                for top, left in (places.clamp(0, 1) * spare).long().tolist():
                    patches.append(frame[:, top : top + sides[0], left : left + sides[1]].half())
        return torch.stack(patches)


def _fitted_rig(data: CompensationData) -> tuple[Rig, float]:
    """With the seconds that it took. It is kept with the checkpoints, which both methods share."""
    began_s, training = time.perf_counter(), data.training
    height, width = data.mask.shape
    count = pairs_to_use(min(len(data.train), TWIN_PAIRS), data.input_size, (height, width))
    path = training.checkpoints / f"twin-{count}.h5" if training.checkpoints else None
    if path and path.exists():
        try:
            with storage.reading(path) as file:
                return Rig.load(path, training.device), float(file.attrs["fit_s"])
        except ProcamError:
            raise ProcamError(f"{path}: cannot be resumed; delete it to start again") from None
    pairs = (data.train[few] for few in data.batches(count))
    rig = fit_rig(Evidence.gather(pairs, count), progress=training.progress)
    fit_s = time.perf_counter() - began_s
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        with storage.creating(path, "rig") as file:
            rig.write(file)
            file.attrs["fit_s"] = fit_s
    return rig, fit_s
