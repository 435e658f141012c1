import math

import pytest
import torch
from torch import nn

from procam import ProcamError
from procam.baselines.training import Schedule, Training, seeded_weights, train

SCHEDULE = Schedule(steps=40, batch_size=3, learning_rate=0.1, drops_at=(0.75,), drop_factor=0.2)


def slide(training, validation=None, slope=1.0):
    """Train one number on a constant slope, where Adam moves by exactly its learning rate."""
    number = nn.ParameterList([nn.Parameter(torch.zeros(()))])
    batches = []

    def batch_loss(indices):
        batches.append(indices.tolist())
        return -slope * number[0]

    validate = validation and (lambda: validation(number[0].item()))
    train(number, batch_loss, 5, validate, SCHEDULE, training)
    return number[0].item(), batches


def test_the_rate_drops_at_the_same_share_of_any_budget():
    assert slide(Training())[0] == pytest.approx(30 * 0.1 + 10 * 0.02, rel=1e-4)
    assert slide(Training(steps=8))[0] == pytest.approx(6 * 0.1 + 2 * 0.02, rel=1e-4)


def test_the_state_that_validates_best_is_kept():
    assert slide(Training(steps=200), lambda value: abs(value - 9))[0] == pytest.approx(
        10, rel=1e-4
    )


def test_batches_follow_the_seed_and_repeat_no_sample():
    first, again, other = (slide(Training(seed=seed))[1] for seed in (0, 0, 1))

    assert first == again != other
    assert all(len(set(batch)) == 3 for batch in first)


def test_a_diverged_run_is_an_error():
    with pytest.raises(ProcamError, match="diverged"):
        slide(Training(), slope=math.nan)


def test_seeded_weights_leave_the_callers_generator_alone():
    before = torch.get_rng_state()
    weights = []
    for seed in 0, 0, 1:
        with seeded_weights(seed):
            weights.append(nn.Linear(4, 1).weight.tolist())

    assert weights[0] == weights[1] != weights[2]
    assert torch.equal(torch.get_rng_state(), before)
