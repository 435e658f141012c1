"""A twin against rigs that are written down here, and owe nothing to the tracer."""

import cv2
import numpy as np
import pytest
import torch

from procam import ProcamError, Rig
from procam.simulator.twin.build import fit_rig
from procam.simulator.twin.evidence import Evidence, pairs_to_use
from procam.simulator.twin.footprints import Footprints, Panel
from procam.simulator.twin.held_out import lit_psnr
from procam.simulator.twin.matching import match

PANEL, CAMERA = (45, 61), (54, 70)
MIXING = np.array([[0.9, 0.08, 0.02], [0.05, 0.9, 0.05], [-0.03, 0.1, 0.93]], np.float32)
NOISE = 0.004


def images(count, seed):
    rng = np.random.default_rng(seed)
    scales = [rng.normal(size=(count, side, side, 3)) for side in (3, 10, 32)]
    fields = [sum(cv2.resize(s[n], PANEL[::-1]) for s in scales) for n in range(count)]
    return (0.5 + 0.25 * np.stack(fields)).clip(0, 1).astype(np.float32)


def rippled(mirrored=False):
    y, x = np.indices(CAMERA, np.float32)
    x = x[:, ::-1] if mirrored else x
    return np.stack([x - 5 + 0.08 * y + 1.5 * np.sin(y / 5), y - 6 + np.cos(x / 7)], axis=2)


def lit_by(xy):
    return ((xy > 1) & (xy < np.array(PANEL[::-1]) - 2)).all(axis=2)


def photographed(shown, xy, seed=0):
    rng, albedo = np.random.default_rng(seed), np.random.default_rng(9).uniform(0.2, 0.8, (9, 9, 3))
    albedo = cv2.resize(albedo, CAMERA[::-1])
    captures = []
    for light in ((shown * 255).round() / 255) ** 2.5 @ MIXING.T:
        direct = cv2.remap(cv2.GaussianBlur(light, (0, 0), 0.8), xy, None, cv2.INTER_LINEAR)
        bounced = 0.2 * light[:, :20].mean(axis=(0, 1)) * np.linspace(0, 1, CAMERA[1])[:, None]
        linear = (albedo * (direct + bounced + 0.06)).clip(0, 1)
        captures.append(linear ** (1 / 2.0) + rng.normal(0, NOISE, linear.shape))
    return np.stack(captures).astype(np.float32)


def tensors(frames):
    return torch.from_numpy(frames).permute(0, 3, 1, 2)


def evidence(xy, count=40):
    shown = images(count, 1)
    return Evidence.gather([(tensors(shown), tensors(photographed(shown, xy)))], count)


@pytest.fixture(scope="module")
def twin():
    return fit_rig(evidence(rippled()))


def test_it_predicts_new_images_nearly_to_the_noise(twin):
    shown = images(4, 2)
    captures = tensors(photographed(shown, rippled(), seed=3))

    psnr = lit_psnr(twin(tensors(shown)), captures, torch.from_numpy(lit_by(rippled())))

    # The noise alone leaves 48 dB, and a dozen unknowns from 40 pairs add to it.
    assert 43 < psnr.mean() < 48.1


def test_it_finds_the_geometry_to_a_tenth_of_a_pixel(twin):
    lit = lit_by(rippled())

    error_px = np.linalg.norm(twin.geometry.projector_xy - rippled(), axis=2)[lit]

    assert twin.geometry.lit[lit].mean() > 0.99
    assert np.nanmedian(error_px) < 0.1
    assert not twin.geometry.lit[:3].any()


def test_it_finds_the_devices(twin):
    half = torch.full((1, 3, 1, 1), 0.5)

    assert twin.projector.colour_mixing.numpy() == pytest.approx(MIXING, abs=0.015)
    assert twin.projector.response.to_linear(half).numpy() == pytest.approx(0.5**2.5, rel=0.1)
    assert twin.camera.response.to_linear(half).numpy() == pytest.approx(0.5**2.0, rel=0.1)


def test_its_captures_are_as_noisy_as_the_cameras(twin):
    shown = tensors(images(2, 4))

    noise = (twin.capture(shown) - twin(shown))[..., torch.from_numpy(lit_by(rippled()))]

    assert noise.std() == pytest.approx(NOISE, rel=0.3)


def test_light_from_afar_is_global_and_not_direct(twin):
    left = torch.zeros(1, 3, *PANEL)
    left[..., :20] = 1

    layers = twin.layers(left)

    far_right = (..., slice(12, 42), slice(50, 60))
    assert layers.direct[far_right].abs().max() < 1e-6
    # 0.2 of the light, times the ramp's 0.79 there and the mean albedo of 0.5.
    assert layers.global_[far_right].mean() == pytest.approx(0.079, rel=0.3)


def test_it_is_an_ordinary_rig(twin, tmp_path):
    twin.save(tmp_path / "twin.h5")
    loaded, shown = Rig.load(tmp_path / "twin.h5"), tensors(images(1, 5)).requires_grad_()

    loaded(shown).sum().backward()

    assert loaded.origin == "twin"
    assert torch.equal(loaded.capture(shown.detach(), 7), twin.capture(shown.detach(), 7))
    assert shown.grad[..., 5:-5, 5:-5].abs().mean() > 0.1
    with pytest.raises(ProcamError, match="no scene"):
        loaded.with_renderer("mitsuba")


def test_matching_needs_no_particular_orientation():
    xy = rippled(mirrored=True)

    found = match(evidence(xy, 24))

    error_px = np.linalg.norm(found.projector_xy.numpy() - xy, axis=2)[lit_by(xy)]
    assert np.quantile(error_px, 0.95) < 1


def test_captures_of_other_images_are_refused():
    pairs = [(tensors(images(24, 1)), tensors(photographed(images(24, 2), rippled())))]

    with pytest.raises(ProcamError, match="paired with its own input"):
        fit_rig(Evidence.gather(pairs, 24))


def test_a_panel_with_fewer_levels_than_halos_and_a_surround_that_never_changes():
    shown = tensors(images(20, 1))[..., 3::8, 3::8]
    xy = np.full((24, 24, 2), np.nan, np.float32)
    xy[:12, :16] = np.moveaxis(np.indices((12, 16))[::-1], 0, -1) / 2 - 0.25
    light = torch.zeros(20, 3, 24, 24)
    light[..., :12, :16] = torch.nn.functional.interpolate(shown**2.2, (12, 16), mode="bilinear")
    captures = (0.8 * light + 0.1) ** (1 / 1.6)
    pairs = Evidence.gather([(shown[:18], captures[:18])], 18)

    errors = (fit_rig(pairs, projector_xy=torch.from_numpy(xy))(shown[18:]) - captures[18:]).abs()

    assert errors[..., 1:11, 1:15].mean() < 0.01
    assert errors[..., 16:, :].max() < 0.001


def test_captures_that_show_nothing_are_refused_even_with_the_geometry():
    pairs = Evidence.gather([(tensors(images(8, 1)), torch.zeros(8, 3, *CAMERA))], 8)

    with pytest.raises(ProcamError, match="all the same"):
        fit_rig(pairs, projector_xy=torch.from_numpy(rippled()))


def test_a_camera_too_large_for_a_rig_is_refused_before_the_fit():
    with pytest.raises(ProcamError, match=r"not 6000x4000.*--shrink"):
        pairs_to_use(32, (1080, 1920), (4000, 6000))


@pytest.mark.parametrize("sigma_px", [0.8, 1.1, 2.0])
def test_a_footprint_sums_to_one_and_its_slopes_shift_it(sigma_px):
    xy = 20 + 8 * torch.rand(50, 2, generator=torch.Generator().manual_seed(0))
    panel = Panel.for_blur((64, 64), sigma_px)
    prints = Footprints.around(xy, torch.full((50,), sigma_px), panel)
    column = (prints.sharp_cells - panel.pyramid.starts[panel.level]) % (64 >> panel.level)

    centres = (prints.sharp * ((column + 0.5) * 2**panel.level - 0.5)[:, None]).sum(dim=2)

    assert prints.sharp.sum(dim=2).numpy() == pytest.approx(np.eye(6)[[0] * 50], abs=1e-5)
    # The window cuts the Gaussian's tails.
    assert centres[:, 0].numpy() == pytest.approx(xy[:, 0].numpy(), abs=0.03 * sigma_px)
    assert centres[:, 1].numpy() == pytest.approx(sigma_px, rel=0.1)
