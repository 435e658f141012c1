import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from procam.simulator.verification.estimates import displayed, mean_difference, squared_error

PIXELS = 5_000


def noisy_pair(truth, deviation, generator):
    return truth + deviation * torch.randn(2, *truth.shape, generator=generator)


@given(st.floats(0, 0.02), st.floats(0.001, 0.03), st.integers(0, 99))
def test_the_references_noise_is_subtracted(error, noise, seed):
    generator = torch.Generator().manual_seed(seed)
    truth = 0.3 + 0.4 * torch.rand(3, PIXELS, generator=generator)
    subject = truth + error * torch.randn(truth.shape, generator=generator)

    found = squared_error(subject[None], noisy_pair(truth, noise, generator), displayed)

    exact = float((displayed(subject) - displayed(truth)).square().mean())
    assert found.converged.value == pytest.approx(exact, abs=4 * found.converged.standard_error)


def test_two_noisy_renderers_that_agree_sit_on_their_noise_floor():
    generator, truth = torch.Generator().manual_seed(0), torch.zeros(3, PIXELS)

    found = squared_error(noisy_pair(truth, 0.3, generator), noisy_pair(truth, 0.4, generator))

    # Each mean of two draws has half a draw's variance. 15,000 values give it to 1.2%.
    assert found.noise == pytest.approx((0.3**2 + 0.4**2) / 2, rel=0.03)
    assert found.measured == pytest.approx(found.noise, rel=0.05)


def test_the_standard_error_is_the_spread_between_repeats():
    generator, truth = torch.Generator().manual_seed(0), torch.zeros(3, 100)

    repeats = [mean_difference(truth[None], noisy_pair(truth, 1, generator)) for _ in range(400)]

    values, claimed = torch.tensor(repeats).T
    assert float(values.std()) == pytest.approx(float(claimed.mean()), rel=0.1)
