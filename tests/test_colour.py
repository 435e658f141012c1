import pytest
import torch
from skimage import color

from procam.colour import linear_to_lab, linear_to_srgb, srgb_to_linear


def test_srgb_curve_has_the_published_values():
    # Mid gray, and a code on the linear toe (IEC 61966-2-1).
    linear = srgb_to_linear(torch.tensor([0.0, 0.02, 0.5, 1.0]))

    assert linear.tolist() == pytest.approx([0, 0.02 / 12.92, 0.21404, 1], rel=2e-5)


@pytest.mark.parametrize("curve", [srgb_to_linear, linear_to_srgb])
def test_black_and_white_stay_exact(curve):
    assert curve(torch.tensor([0.0, 1.0])).tolist() == [0, 1]


def test_the_curves_have_their_toes_where_the_standard_puts_them():
    srgb = torch.linspace(-0.1, 1.2, 1302, dtype=torch.float64)
    linear = torch.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)

    torch.testing.assert_close(srgb_to_linear(srgb), linear, atol=1e-12, rtol=0)
    torch.testing.assert_close(linear_to_srgb(linear), srgb, atol=1e-12, rtol=0)


def test_every_8_bit_code_survives_decoding_and_encoding():
    codes = torch.arange(256.0)

    assert torch.equal((linear_to_srgb(srgb_to_linear(codes / 255)) * 255).round(), codes)


@pytest.mark.parametrize("curve", [srgb_to_linear, linear_to_srgb])
def test_gradients_are_finite_at_and_beyond_both_ends(curve):
    values = torch.tensor([-0.1, 0.0, 1.0, 1.5], requires_grad=True)

    curve(values).sum().backward()

    assert values.grad.isfinite().all()
    assert (values.grad > 0).all()


def test_lab_agrees_with_scikit_image():
    srgb = torch.rand(3, 16, 16, generator=torch.Generator().manual_seed(0)) ** 3

    lab = linear_to_lab(srgb_to_linear(srgb)).permute(1, 2, 0).numpy()

    # float32 rounding, times the 500 in a*.
    assert lab == pytest.approx(color.rgb2lab(srgb.permute(1, 2, 0).double().numpy()), abs=1e-3)
