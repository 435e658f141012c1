import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from procam import ProcamError
from procam.simulator.camera import CameraModel
from procam.simulator.noise import random_bits, standard_normal
from procam.simulator.setup.devices import Camera

SIDE = 64
LINEAR = {"bit_depth": "float"}


def camera(**fields):
    pose = {"position_m": (0, 0, 1), "look_at_m": (0, 0, 0), "fov_x_deg": 40}
    return CameraModel(Camera(**{"width_px": SIDE, "height_px": SIDE} | pose | fields))


def flat(level, frames=1):
    return torch.full((frames, 3, SIDE, SIDE), float(level))


def random_light():
    return torch.rand(1, 3, SIDE, SIDE, generator=torch.Generator().manual_seed(0))


@given(st.floats(0.1, 6))
def test_blur_keeps_the_light_and_has_the_stated_width(sigma_px):
    point = flat(0)
    point[..., 32, 32] = 1

    spread = camera(blur_sigma_px=sigma_px).expose(point)[0, 0]

    offsets = np.arange(SIDE) - 32
    for profile in (spread.sum(0).numpy(), spread.sum(1).numpy()):
        # The kernel is cut at 3.5 σ + 1, which loses under 0.1% of it and 1% of its variance.
        assert profile == pytest.approx(special.ive(abs(offsets), sigma_px**2), abs=2e-4)
        assert profile @ offsets**2 == pytest.approx(sigma_px**2, rel=0.01)


def test_blur_does_not_darken_the_border():
    assert torch.allclose(camera(blur_sigma_px=30).expose(flat(0.5)), flat(0.5), atol=1e-5)


def test_exposure_white_balance_and_vignetting_multiply():
    linear = camera(exposure=3, white_balance=(2, 1, 0.5), vignetting=0.5).expose(flat(1))

    corner = 1 - 0.5 * (31.5 / 32) ** 2
    assert linear[0, :, 0, 0].numpy() == pytest.approx(np.array([6, 3, 1.5]) * corner)


@pytest.mark.parametrize("level", [0.02, 0.1, 0.4, 0.8])
def test_noise_follows_the_photon_transfer_curve(level):
    well_e, read_e, gains = 4000, 9, np.array([2, 1, 1.5])
    model = camera(full_well_e=well_e, read_noise_e=read_e, white_balance=gains / 2, **LINEAR)
    radiance = flat(level, 16) / model.white_balance[:, None, None]

    captures = model.capture(radiance, range(16)).double()

    # The variance of 65,536 samples has a standard error of 0.55%.
    variance = gains * level / well_e + (gains * read_e / well_e) ** 2
    assert captures.var(dim=0).mean(dim=(1, 2)).numpy() == pytest.approx(variance, rel=0.025)
    assert captures.mean().item() == pytest.approx(level, abs=2e-4)


def test_noise_is_gaussian_and_independent():
    noise = standard_normal(random_bits([0, 1], (3, 101, 101), torch.device("cpu"))).numpy()

    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.01
    neighbours = [*noise.reshape(6, -1), np.roll(noise[0, 0], 1).ravel()]
    # Four standard errors of a correlation over 10,201 samples.
    assert np.abs(np.corrcoef(neighbours) - np.eye(7)).max() < 0.04


def test_a_mosaic_has_the_same_noise_at_its_own_pixels():
    model = camera(full_well_e=4000, bayer="RGGB", **LINEAR)

    red = model.capture(flat(0.4, 64), range(64))[:, 0]

    # Between them, red is the mean of four.
    assert red[:, ::2, ::2].var().item() == pytest.approx(0.4 / 4000, rel=0.025)
    assert red[:, 1:-1:2, 1:-1:2].var().item() == pytest.approx(0.1 / 4000, rel=0.04)


@pytest.mark.parametrize("pattern", ["RGGB", "BGGR", "GRBG", "GBRG"])
def test_demosaicing_agrees_with_opencv(pattern):
    light = random_light()
    tile = np.array(["RGB".index(colour) for colour in pattern]).reshape(1, 2, 2)
    raw = np.take_along_axis(light[0].numpy(), np.tile(tile, (SIDE // 2,) * 2), axis=0)[0]
    conversion = getattr(cv2, f"COLOR_Bayer{pattern}2RGB")
    expected = cv2.cvtColor((raw * 65535).round().astype(np.uint16), conversion) / 65535

    picture = camera(bayer=pattern, **LINEAR)(light)[0].permute(1, 2, 0).numpy()

    # OpenCV rounds to 16 bits, and copies its border from the next pixel in.
    assert picture[1:-1, 1:-1] == pytest.approx(expected[1:-1, 1:-1], abs=2 / 65535)


def test_a_mosaic_keeps_a_flat_colour_up_to_an_odd_border():
    colour = torch.tensor([0.2, 0.5, 0.9])[:, None, None].expand(1, 3, 5, 7)

    assert torch.allclose(camera(width_px=7, height_px=5, bayer="GBRG", **LINEAR)(colour), colour)


@pytest.mark.parametrize("bits", [8, 10, 16])
def test_a_capture_without_noise_is_the_nearest_code(bits):
    model, light, top = camera(bit_depth=bits), random_light() * 1.2, 2**bits - 1

    codes = model.capture(light, [0]).double() * top

    # Float32 holds a 16-bit code to about 0.004.
    assert (codes - codes.round()).abs().max() < 0.01
    assert (codes - model(light).double() * top).abs().max() < 0.51
    assert codes.max().item() == top


def test_a_float_camera_is_linear_and_still_clips():
    light = random_light() * 2

    assert torch.equal(camera(**LINEAR).capture(light, [0]), light.clamp(max=1))


@pytest.mark.parametrize(
    ("fields", "fix"),
    [
        ({"response": {"gamma": 2.2}} | LINEAR, "remove response"),
        ({"response": 2.2}, "gamma = 2.2"),
        ({"response": {"gamma": 22}}, "from 0.2 to 5"),
    ],
)
def test_a_response_that_cannot_be_meant_is_refused(fields, fix):
    with pytest.raises(ValueError, match=fix):
        camera(**fields)


def test_a_bit_depth_in_quotes_is_a_number():
    assert camera(bit_depth="12").top_code == 4095


def test_automatic_exposure_saturates_the_stated_share_of_the_lit_area():
    model, light = camera(exposure_percentile=90, white_balance=(1.5, 1, 1)), random_light()
    lit = np.zeros((SIDE, SIDE), bool)
    lit[:, :32] = True
    light[..., 32:] *= 50

    model.meter(light, lit)

    clipped = model.expose(light)[0].amax(dim=0).numpy() > 1
    assert clipped[lit].mean() == pytest.approx(0.1, abs=1 / lit.sum())


def test_black_cannot_be_metered():
    with pytest.raises(ProcamError, match=r"camera\.exposure"):
        camera().meter(flat(0), np.ones((SIDE, SIDE), bool))


@given(
    st.integers(2, 90),
    st.sampled_from([0.0, 0.4, 1.3]),
    st.sampled_from([None, "RGGB", "GBRG"]),
    st.integers(1, 2000),
)
def test_a_capture_in_bands_is_that_of_the_whole_frame(height_px, sigma_px, bayer, cache_pixels):
    effects = {"blur_sigma_px": sigma_px, "bayer": bayer, "vignetting": 0.3, "full_well_e": 500}
    model = camera(width_px=7, height_px=height_px, **effects | LINEAR)
    radiance = torch.rand(3, 3, height_px, 7, generator=torch.Generator().manual_seed(0))
    whole = model.capture(radiance, [4, 5, 6])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("procam.compute.CACHE_PIXELS", cache_pixels)
        # A wrong margin is off by a neighbour's share, and a wrong draw by 0.03.
        assert torch.allclose(model.capture(radiance, [4, 5, 6]), whole, atol=1e-6)


def test_the_gradient_through_a_fixed_blur_agrees_with_finite_differences():
    model = camera(width_px=6, height_px=5, blur_sigma_px=0.9).double()
    generator = torch.Generator().manual_seed(0)
    radiance = torch.rand(1, 3, 5, 6, generator=generator, dtype=torch.float64, requires_grad=True)

    assert torch.autograd.gradcheck(model.expose, radiance)
    assert torch.autograd.gradgradcheck(model.expose, radiance)
