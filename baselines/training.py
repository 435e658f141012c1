"""The one training loop, which every network uses."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from procam.allocator import reusing_memory
from procam.baselines.resuming import LoopState
from procam.baselines.shared import Shared, model_key
from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.seeds import derive_seed

VALIDATIONS = 20
MIN_STEPS_BETWEEN_VALIDATIONS = 50


@dataclass(frozen=True)
class Training:
    """What the harness decides about a fit. The rest is the method's."""

    steps: int | None = None
    """None asks for the schedule of the method's paper."""
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    progress: Progress = silent
    shared: Shared = field(default_factory=Shared)
    """Give every fit of a run the same one, and they train no network twice."""
    checkpoints: Path | None = None
    """A folder for this fit of this data alone. A stopped fit goes on from what it holds."""


@dataclass(frozen=True)
class Schedule:
    """Adam, with coupled weight decay and a learning rate that falls in stages."""

    steps: int
    batch_size: int
    learning_rate: float
    drops_at: tuple[float, ...]
    """Shares of the run, so that a shorter run keeps the schedule's shape."""
    drop_factor: float
    weight_decay: float = 0.0
    warm_up: float = 0.0
    """The share of the run that has a simpler loss."""

    def rate_at(self, step: int, steps: int) -> float:
        """For the step of that number, counted from 1, in a run of so many."""
        drops = sum(step > math.ceil(share * steps) for share in self.drops_at)
        return self.learning_rate * self.drop_factor**drops


@contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Layers built inside draw their weights from ``seed``. The caller's generator is kept."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(seed, "weights"))
        yield


def train(
    network: nn.Module,
    batch_loss: Callable[[Tensor], Tensor],
    sample_count: int,
    validation_loss: Callable[[], float] | None,
    schedule: Schedule,
    training: Training,
    warm_up_loss: Callable[[Tensor], Tensor] | None = None,
) -> float:
    """Fit ``network``, and leave it in evaluation mode in the state that validated best.

    Args:
        batch_loss: The loss of the training samples with the given indices. It may draw from
            torch's default generators, which are seeded here, and saved with the checkpoints.
        validation_loss: Checked about 20 times in a long run. Without it the last state is kept.
        warm_up_loss: Replaces ``batch_loss`` for the schedule's ``warm_up``.

    Returns:
        The seconds that it took, with those of the runs that it resumed.
    """
    steps = training.steps or schedule.steps
    optimiser = torch.optim.Adam(
        network.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    batches = torch.Generator().manual_seed(derive_seed(training.seed, "batches"))
    interval = max(MIN_STEPS_BETWEEN_VALIDATIONS, steps // VALIDATIONS)
    path = _checkpoint_path(network, sample_count, schedule, training)

    with _seeded_generators(training) as generators, reusing_memory():
        state = LoopState(network, optimiser, [batches, *generators], path)
        state.restore()
        for step in range(state.step + 1, steps + 1):
            state.step = step
            optimiser.param_groups[0]["lr"] = schedule.rate_at(step, steps)
            network.train()
            warms_up = step <= schedule.warm_up * steps
            loss_of = warm_up_loss if warm_up_loss and warms_up else batch_loss
            loss = loss_of(torch.randperm(sample_count, generator=batches)[: schedule.batch_size])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            validates, saves = step == steps or step % interval == 0, step == steps or state.is_due
            # Checked only now and then, because reading a value makes a GPU wait.
            if (validates or saves) and not loss.isfinite():
                raise ProcamError(f"training diverged by step {step}; try another seed")
            if validates and validation_loss:
                _keep_if_best(state, validation_loss)
            if saves:
                state.save()
            training.progress("training", step, steps)

    optimiser.zero_grad()
    network.eval()
    if state.best_weights:
        network.load_state_dict(state.best_weights)
    return round(state.elapsed_s, 3)


@torch.no_grad()
def _keep_if_best(state: LoopState, validation_loss: Callable[[], float]) -> None:
    state.network.eval()
    if (found := validation_loss()) < state.best_loss:
        state.best_loss, state.best_weights = found, copy.deepcopy(state.network.state_dict())


def _checkpoint_path(
    network: nn.Module, sample_count: int, schedule: Schedule, training: Training
) -> Path | None:
    """Named after how the loop starts, which keeps apart the several loops of one fit."""
    if training.checkpoints is None:
        return None
    settings = sample_count, schedule, training.steps, training.seed, training.device.type
    key = model_key(type(network).__name__, settings, network.state_dict().values())
    return training.checkpoints / f"{key}.pth"


@contextmanager
def _seeded_generators(training: Training) -> Iterator[list[torch.Generator]]:
    """The default ones of the CPU and of the device. The caller's states are kept."""
    generators = [torch.default_generator]
    if training.device.type == "cuda":
        index = torch.empty(0, device=training.device).device.index
        generators.append(torch.cuda.default_generators[index])
    before = [generator.get_state() for generator in generators]
    try:
        yield [each.manual_seed(derive_seed(training.seed, "steps")) for each in generators]
    finally:
        for generator, state in zip(generators, before, strict=True):
            generator.set_state(state)
