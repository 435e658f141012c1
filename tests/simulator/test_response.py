import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from procam.simulator.response import build_curve
from procam.simulator.setup.devices import ResponseCurve

TABLE = [(0, 0, 0), (0.1, 0.05, 0.2), (0.3, 0.4, 0.5), (0.9, 0.6, 0.7), (1, 1, 1)]
CURVES = {
    "srgb": "srgb",
    "linear": "linear",
    "gamma": ResponseCurve(gamma=(1.8, 2.2, 0.7)),
    "extreme gamma": ResponseCurve(gamma=(0.2, 1, 5)),
    "table": ResponseCurve(table=TABLE),
}
CODES = torch.linspace(0, 1, 256).expand(1, 3, 1, -1)


def test_gamma_is_a_power_law_per_channel():
    light = build_curve(CURVES["gamma"]).to_linear(CODES)

    for channel, gamma in enumerate((1.8, 2.2, 0.7)):
        assert light[0, channel, 0].numpy() == pytest.approx(
            np.linspace(0, 1, 256) ** gamma, abs=1e-6
        )


def test_a_table_is_interpolated_as_numpy_does():
    light = build_curve(CURVES["table"]).to_linear(CODES)

    for channel, column in enumerate(np.transpose(TABLE)):
        expected = np.interp(np.linspace(0, 1, 256), np.linspace(0, 1, 5), column)
        assert light[0, channel, 0].numpy() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", CURVES)
def test_encoding_undoes_decoding(name):
    curve = build_curve(CURVES[name])

    assert torch.allclose(curve.from_linear(curve.to_linear(CODES)), CODES, atol=1e-6)


@given(st.lists(st.sampled_from([0.0, 0.1, 0.5, 2.0]), min_size=1, max_size=12).filter(any))
def test_a_table_with_flat_stretches_still_finds_a_code_for_every_light(rises):
    levels = np.cumsum([0, *rises])
    curve = build_curve(ResponseCurve(table=(levels / levels[-1]).tolist()))

    assert torch.allclose(curve.to_linear(curve.from_linear(CODES)), CODES, atol=1e-5)


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("way", ["to_linear", "from_linear"])
def test_gradients_are_finite_at_both_ends(name, way):
    curve = build_curve(CURVES[name]).requires_grad_()
    ends = torch.tensor([0.0, 1.0]).repeat(1, 3, 1, 1).requires_grad_()

    gradients = torch.autograd.grad(getattr(curve, way)(ends).sum(), [ends, *curve.parameters()])

    assert all(gradient.isfinite().all() for gradient in gradients)
