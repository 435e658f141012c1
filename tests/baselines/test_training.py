import math
from dataclasses import replace

import pytest
import torch
from torch import nn

from procam import ProcamError
from procam.baselines import resuming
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


def test_the_warm_up_has_its_own_loss():
    number = nn.ParameterList([nn.Parameter(torch.zeros(()))])
    used = []

    def loss(name):
        return lambda indices: used.append(name) or -number[0]

    train(number, loss("main"), 5, None, replace(SCHEDULE, warm_up=0.2), Training(), loss("warm"))

    assert used == 8 * ["warm"] + 32 * ["main"]


def noisy_fit(folder, stop_at=None, seed=0, best_at=120):
    """A fit that depends on its batches, fresh noise, Adam's moments and a batch norm."""
    with seeded_weights(0):
        network, points = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4)), torch.rand(5, 2)
    steps = []

    def progress(label, done, total):
        steps.append(done)
        if done == stop_at:
            raise KeyboardInterrupt

    def batch_loss(indices):
        return (network(points[indices]) - torch.randn(3, 4)).square().mean()

    training = Training(120, seed, progress=progress, checkpoints=folder)
    train(network, batch_loss, 5, lambda: abs(steps[-1] - best_at), SCHEDULE, training)
    return network.state_dict(), steps


@pytest.mark.parametrize("best_at", [50, 120])
def test_a_stopped_run_ends_as_an_undisturbed_one(tmp_path, monkeypatch, best_at):
    monkeypatch.setattr(resuming, "SAVE_EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        noisy_fit(tmp_path, stop_at=70, best_at=best_at)

    resumed, steps = noisy_fit(tmp_path, best_at=best_at)

    assert steps == list(range(71, 121))
    torch.testing.assert_close(resumed, noisy_fit(None, best_at=best_at)[0], rtol=0, atol=0)


def test_only_the_same_loop_takes_up_a_checkpoint(tmp_path):
    first, _ = noisy_fit(tmp_path)

    again, steps = noisy_fit(tmp_path)

    assert steps == []
    torch.testing.assert_close(again, first, rtol=0, atol=0)
    assert len(noisy_fit(tmp_path, seed=1)[1]) == 120


def test_a_damaged_checkpoint_is_named(tmp_path):
    noisy_fit(tmp_path)
    (saved,) = tmp_path.iterdir()
    saved.write_bytes(saved.read_bytes()[:200])

    with pytest.raises(ProcamError, match=f"{saved.name}.*delete it"):
        noisy_fit(tmp_path)


def test_training_leaves_the_callers_generator_alone():
    before = torch.get_rng_state()

    noisy_fit(None)

    assert torch.equal(torch.get_rng_state(), before)
