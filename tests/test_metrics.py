import math
from dataclasses import astuple

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import color, data
from skimage import metrics as reference

from procam import ProcamError
from procam.metrics import ciede2000, delta_e, score, score_batches, ssim, ssim_map


def noise(seed, *shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


@pytest.fixture(scope="module")
def photos():
    """Two photos, and copies that are spoilt by different amounts: ``(2, H, W, 3)`` each."""
    clean = np.stack([data.astronaut()[:192:3, :240:3], data.coffee()[:192:3, :240:3]]) / 255
    grain = np.random.default_rng(0).normal(size=clean.shape)
    return clean, np.clip(0.9 * clean + grain * np.reshape([0.02, 0.1], (2, 1, 1, 1)), 0, 1)


def test_ciede2000_matches_all_34_published_pairs(shared_data):
    table = np.genfromtxt(shared_data / "colour" / "ciede2000_pairs.csv", delimiter=",")[1:, -7:]
    first, second, published = torch.from_numpy(table).split([3, 3, 1], dim=1)

    assert len(table) == 34
    # The table is rounded to four decimals.
    assert (ciede2000(first, second) - published[:, 0]).abs().max() <= 5e-5
    assert (ciede2000(second, first) - published[:, 0]).abs().max() <= 5e-5


def test_standard_metrics_are_scikit_images_averaged_over_images(photos):
    expected = np.mean(
        [
            (
                reference.peak_signal_noise_ratio(a, b, data_range=1),
                math.sqrt(reference.mean_squared_error(a, b)),
                reference.structural_similarity(
                    a,
                    b,
                    channel_axis=2,
                    data_range=1,
                    gaussian_weights=True,
                    use_sample_covariance=False,
                ),
                color.deltaE_ciede2000(color.rgb2lab(a), color.rgb2lab(b)).mean(),
            )
            for a, b in zip(*photos, strict=True)
        ],
        axis=0,
    )

    # scikit-image rounds the slope of the Lab curve's toe to 7.787.
    assert astuple(score(*photos)) == pytest.approx(expected, rel=1e-5)


def test_linear_images_skip_the_srgb_decoding(photos):
    linear = [np.where(x > 0.04045, ((x + 0.055) / 1.055) ** 2.4, x / 12.92) for x in photos]

    assert score(*linear, encoding="linear").delta_e == pytest.approx(score(*photos).delta_e)


def test_paper_convention_matches_the_official_code():
    i, j, k = np.indices((32, 32, 3))
    a = ((7 * i + 13 * j + 29 * k) % 32) / 31 * (i >= 8)
    b = 0.8 * a + 0.1 * ((i + j) % 2)

    # Outputs of the authors' evaluation, to the digits that were recorded.
    expected = (21.2029, 0.15080, 0.79597, 6.4621)
    assert astuple(score(a, b, "paper")) == pytest.approx(expected, rel=4e-5)
    assert score(a, b).delta_e == pytest.approx(5.3956, abs=1e-3)


def test_paper_convention_puts_black_far_from_almost_black():
    black = np.zeros((16, 16, 3), np.uint8)

    assert score(black, black + 1, "paper").delta_e == pytest.approx(8.72, abs=0.005)
    assert score(black, black + 1).delta_e == pytest.approx(0.16, abs=0.005)


def test_paper_convention_pools_the_error_before_the_logarithm():
    a = torch.zeros(2, 3, 16, 16)
    b = a + torch.tensor([0.1, 0.01]).view(2, 1, 1, 1)

    assert score(a, b).psnr == pytest.approx(30)
    assert score(a, b, "paper").psnr == pytest.approx(-10 * math.log10((1e-2 + 1e-4) / 2))


@given(st.integers(0, 10), st.integers(0, 10), st.integers(11, 20), st.integers(11, 20))
def test_a_rectangular_mask_scores_like_a_crop(top, left, height, width):
    a, b = noise(0, 2, 3, 30, 30), noise(1, 2, 3, 30, 30)
    crop = np.s_[..., top : top + height, left : left + width]
    mask = torch.zeros(30, 30, dtype=torch.bool)
    mask[crop] = True

    masked = score(a, torch.where(mask, b, math.nan), mask=mask)

    assert astuple(masked) == pytest.approx(astuple(score(a[crop], b[crop])), rel=1e-5)


def test_each_image_may_have_its_own_mask():
    a = torch.zeros(2, 3, 16, 32)
    b = a.clone()
    b[..., :16], b[..., 16:] = 0.1, 0.01
    left = torch.arange(32).expand(16, 32) < 16

    assert score(a, b, mask=torch.stack([left, ~left])).psnr == pytest.approx(30)


@pytest.mark.parametrize("convention", ["standard", "paper"])
def test_batching_changes_nothing(convention):
    a, b = noise(0, 3, 3, 16, 16), noise(1, 3, 3, 16, 16) * noise(2, 3, 1, 1, 1)

    in_batches = score_batches(zip(a.split(2), b.split(2), strict=True), convention)

    assert astuple(in_batches) == pytest.approx(astuple(score(a, b, convention)))


@pytest.mark.parametrize("convention", ["standard", "paper"])
@pytest.mark.parametrize("is_masked", [False, True])
def test_working_in_bands_changes_nothing(convention, is_masked, monkeypatch):
    a, b = noise(0, 2, 3, 47, 31), noise(1, 2, 3, 47, 31)
    mask = noise(2, 2, 47, 31) > 0.004 if is_masked else None
    whole = score(a, b, convention, mask=mask)
    monkeypatch.setattr("procam.compute.CACHE_PIXELS", 12 * 31)

    assert astuple(score(a, b, convention, mask=mask)) == pytest.approx(astuple(whole), rel=1e-5)


@pytest.mark.parametrize("convention", ["standard", "paper"])
def test_a_metric_alone_is_that_of_the_score(photos, convention):
    mask = noise(0, 2, 64, 80) > torch.tensor([0.002, 0.01]).view(2, 1, 1)
    scores = score(*photos, convention, mask=mask, encoding="linear")

    assert ssim(*photos, convention, mask=mask) == scores.ssim
    assert delta_e(*photos, convention, mask=mask, encoding="linear") == scores.delta_e


@given(st.integers(1, 6), st.integers(1, 3), st.integers(11, 14), st.integers(11, 40))
def test_the_ssim_map_is_scikit_images_at_every_pixel(count, channels, height, width):
    a, b = (noise(seed, count, channels, height, width).double() for seed in (0, 1))
    _, expected = reference.structural_similarity(
        *(x.flatten(0, 1).numpy() for x in (a, b)),
        channel_axis=0,
        data_range=1,
        gaussian_weights=True,
        use_sample_covariance=False,
        full=True,
    )

    found = ssim_map(a, b, pad=False).flatten(0, 1)

    torch.testing.assert_close(found, torch.from_numpy(expected)[:, 5:-5, 5:-5])


def test_the_ssim_map_has_gradients_even_after_a_call_in_inference_mode():
    a, b = noise(0, 1, 7, 2, 3).double(), noise(1, 1, 7, 2, 3).double()
    with torch.inference_mode():
        ssim_map(a, b, pad=True)

    assert torch.autograd.gradcheck(lambda x: ssim_map(x, b, pad=True), a.requires_grad_())


def test_integer_arrays_score_like_float_tensors():
    a, b = ((noise(seed, 16, 20, 3) * 255).byte() for seed in (0, 1))
    expected = astuple(score(a.permute(2, 0, 1) / 255, b.permute(2, 0, 1) / 255))

    found = score(a.numpy()[::-1], b.numpy().astype(np.uint16)[::-1] * 257)

    assert astuple(found) == pytest.approx(expected, rel=1e-5)


def test_identical_images_are_perfect():
    a = noise(0, 1, 3, 16, 16)

    assert astuple(score(a, a)) == (math.inf, 0, pytest.approx(1), 0)


def test_ssim_is_undefined_where_no_window_fits():
    scores = score(torch.zeros(3, 8, 40), torch.full((3, 8, 40), 0.1))

    assert math.isnan(scores.ssim)
    assert scores.psnr == pytest.approx(20)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"b": torch.zeros(2, 3, 16, 16)}, "same size and count"),
        ({"a": torch.zeros(16, 16)}, "give RGB"),
        ({"a": torch.zeros(1, 3, 16, 16, dtype=torch.int64)}, "uint8 or uint16"),
        ({"convention": "official"}, "standard or paper"),
        ({"mask": torch.ones(8, 8)}, "mask has shape"),
        ({"mask": torch.zeros(16, 16)}, "mask is empty"),
    ],
)
def test_bad_input_is_refused(changes, cause):
    images = torch.zeros(1, 3, 16, 16)

    with pytest.raises(ProcamError, match=cause):
        score(**{"a": images, "b": images} | changes)
