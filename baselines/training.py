"""The one training loop, which every network uses."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from procam.baselines.shared import Shared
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
) -> None:
    """Fit ``network``, and leave it in evaluation mode in the state that validated best.

    Args:
        batch_loss: The loss of the training samples with the given indices.
        validation_loss: Checked about 20 times in a long run. Without it the last state is kept.
    """
    steps = training.steps or schedule.steps
    optimiser = torch.optim.Adam(
        network.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    drops = [math.ceil(share * steps) for share in schedule.drops_at]
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimiser, drops, schedule.drop_factor)
    batches = torch.Generator().manual_seed(derive_seed(training.seed, "batches"))
    interval = max(MIN_STEPS_BETWEEN_VALIDATIONS, steps // VALIDATIONS)
    best_loss, best_state = math.inf, None

    for step in range(1, steps + 1):
        network.train()
        loss = batch_loss(torch.randperm(sample_count, generator=batches)[: schedule.batch_size])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        scheduler.step()
        if step == steps or step % interval == 0:
            # Checked only here, because reading a value makes a GPU wait.
            if not loss.isfinite():
                raise ProcamError(f"training diverged by step {step}; try another seed")
            network.eval()
            with torch.no_grad():
                if validation_loss is not None and (found := validation_loss()) < best_loss:
                    best_loss, best_state = found, copy.deepcopy(network.state_dict())
        training.progress("training", step, steps)

    if best_state is not None:
        network.load_state_dict(best_state)
