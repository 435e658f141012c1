"""Training a photometric network on many setups at once, without a warp."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor, nn

from procam.baselines.compensation.compennest import CompenNeSt
from procam.baselines.compensation.crops import FRAMES_PER_CROP, Crop, CropReader, RegisteredSetup
from procam.baselines.compensation.loss import compensation_loss
from procam.baselines.compensation.panet import PANet
from procam.baselines.compensation.photometric import PhotometricNet
from procam.baselines.training import Schedule, Training, train
from procam.compute import mixed_precision
from procam.datasets.options import Split
from procam.datasets.recapture import Recapturer
from procam.seeds import derive_seed

NETWORKS: Mapping[str, Callable[[], PhotometricNet]] = {"panet": PANet, "compennest": CompenNeSt}
SCHEDULE = Schedule(
    steps=20_000,
    batch_size=8,
    learning_rate=1.5e-3,
    drops_at=tuple(tenth / 10 for tenth in range(1, 10)),
    drop_factor=0.8,
    weight_decay=1e-4,
)
"""CompenNeSt++'s pre-training. A sample is a crop: at half the frame's side, the 8 of a batch hold
as many pixels as CompenHR's 4 frames."""
VALIDATION_BATCHES = 8
BATCHES_AHEAD = 4
BATCHES_PER_OPERATOR = 16
"""When operators take turns in memory, another is loaded this often."""

Batch = list[Crop]


def pretrain_network(
    network: PhotometricNet, setups: Sequence[RegisteredSetup], crop_px: int, training: Training
) -> float | None:
    """Train on crops of all the setups, and keep the state that validates best.

    Returns its PSNR on the validation crops, or None if there are no validation frames.
    """
    network.to(training.device)
    counted = _Counted(network)
    validating = [setup for setup in setups if len(setup.recording.inputs("validation"))]
    recordings = [setup.recording for setup in setups]
    recapturer = None
    if not recordings[0].has_captures:
        recapturer = Recapturer(recordings, SCHEDULE.batch_size, training.device)

    @cache
    def reader(setup: RegisteredSetup, split: Split) -> CropReader:
        captures = recapturer.captures(setup.recording, split) if recapturer else None
        return CropReader(setup, split, captures)

    def in_turn(number: int) -> Sequence[RegisteredSetup]:
        """All the setups, or a moving window of those whose operators are in memory."""
        if not recapturer or recapturer.held >= len(setups):
            return setups
        steps = training.steps or SCHEDULE.steps
        first = number // max(1, min(BATCHES_PER_OPERATOR, steps // len(setups)))
        return [setups[(first + later) % len(setups)] for later in range(recapturer.held)]

    def draw(pool: Sequence[RegisteredSetup], split: Split, number: int) -> Batch:
        rng = np.random.default_rng(derive_seed(training.seed, "crops", split, number))
        chosen = np.resize(rng.permutation(len(pool)), SCHEDULE.batch_size).tolist()
        return [reader(pool[i], split).crop(crop_px, rng, split == "train") for i in chosen]

    held_out: Callable[[int], Batch] = partial(draw, validating, "validation")
    held_out = cache(held_out) if recapturer else held_out

    def validated(measure: Callable[[Tensor, Tensor], Tensor]) -> float:
        batches = map(held_out, range(VALIDATION_BATCHES))
        pairs = (_predict(network, batch, training.device) for batch in batches)
        return sum(measure(*pair).item() for pair in pairs) / VALIDATION_BATCHES

    with ThreadPoolExecutor(BATCHES_AHEAD) as threads:
        batches = _ReadAhead(lambda number: draw(in_turn(number), "train", number), threads)

        def batch_loss(_: Tensor) -> Tensor:
            batch = batches.take(int(counted.batches_taken))
            counted.batches_taken += 1
            return compensation_loss(*_predict(network, batch, training.device))

        validate = (lambda: validated(compensation_loss)) if validating else None
        train(counted, batch_loss, len(setups), validate, SCHEDULE, training)
    with torch.no_grad():
        return -10 * math.log10(validated(nn.MSELoss())) if validating else None


class _Counted(nn.Module):
    """A network with a count of its batches, which checkpoints then hold too.

    A batch depends on its number alone, so it can be read before its step and after a resume.
    """

    batches_taken: Tensor

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("batches_taken", torch.tensor(0))


class _ReadAhead:
    def __init__(self, read: Callable[[int], Batch], threads: Executor) -> None:
        self._read, self._threads = read, threads
        self._coming: dict[int, Future[Batch]] = {}

    def take(self, number: int) -> Batch:
        self._coming = {
            later: self._coming.get(later) or self._threads.submit(self._read, later)
            for later in range(number, number + BATCHES_AHEAD + 1)
        }
        return self._coming.pop(number).result()


def _predict(network: PhotometricNet, batch: Batch, device: torch.device) -> tuple[Tensor, Tensor]:
    """The predicted and the true inputs. They are equal where the camera sees nothing of them."""
    inputs, warped, seen = zip(*(crop.tensors(device) for crop in batch), strict=True)
    # Frame by frame, so that the surfaces come last and repeat in step with the frames.
    true, images = (torch.stack(crops, dim=1).flatten(0, 1) for crops in (inputs, warped))
    with mixed_precision(device, network.training):
        features = [scale.split([len(true), len(batch)]) for scale in network.encode(images)]
        predicted = network.decode(
            [of_images for of_images, _ in features],
            [torch.cat([of_surfaces] * FRAMES_PER_CROP) for _, of_surfaces in features],
        )
    return predicted.float().where(torch.cat(seen * FRAMES_PER_CROP), true), true
