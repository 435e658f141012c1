import cv2
import numpy as np
import pytest
import torch
from scipy.stats import qmc

from procam.errors import ProcamError
from procam.simulator.blender.cycles import CyclesRenderer
from procam.simulator.mitsuba.frames import MitsubaRenderer
from procam.simulator.presets import load_preset
from procam.simulator.setup import Setup
from procam.simulator.setup.devices import Ambient

pytestmark = pytest.mark.blender

FACING = {"position_m": (0, 0, 2), "look_at_m": (0, 0, 0)}
SMALL = FACING | {"width_px": 8, "height_px": 8}
WALL = {"shape": "rectangle", "size_m": (6, 6), "material": {"albedo": 0.8}}


def make_setup(projector, camera, objects=(WALL,), **rest):
    return Setup.model_validate(
        {"projector": projector, "camera": camera, "objects": objects} | rest
    )


def noise(setup, frames=1):
    shape = (frames, 3, setup.projector.height_px, setup.projector.width_px)
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def psnr(found, wanted):
    return 10 * torch.log10(wanted.max() ** 2 / (found - wanted).square().mean()).item()


def wall_by_opencv(setup, emitted, samples=1024):
    """Direct light on the plane z = 0, integrated here, with OpenCV's own distortion."""
    camera, projector = setup.camera, setup.projector
    rows, columns = np.indices((camera.height_px, camera.width_px))
    draws = qmc.Sobol(6, seed=0).random(samples).repeat(rows.size, axis=0)
    within = draws[:, :2].reshape(samples, -1, 2) - 0.5
    pixels = (np.stack([columns.ravel(), rows.ravel()], axis=1) + within).reshape(-1, 1, 2)

    def on_aperture(device, first):
        radius, turn = draws.T[first : first + 2, :, None]
        disc = np.sqrt(radius) * np.exp(2j * np.pi * turn) * device.aperture_radius_m
        return np.hstack([disc.real, disc.imag, 0 * radius])

    def pixel_of(points):
        zero, matrix = np.zeros(3), np.array(projector.intrinsics)
        # projectPoints also works out Jacobians, which take too much memory all at once.
        return np.concatenate([
            cv2.projectPoints(some, zero, zero, matrix, np.array(projector.distortion))[0][:, 0]
            for some in np.array_split(points, 16)
        ])  # fmt: skip

    ideal = cv2.undistortPoints(pixels, np.array(camera.intrinsics), np.array(camera.distortion))
    start, lens = on_aperture(camera, 2), camera.lens()
    heading = np.c_[ideal[:, 0], np.ones(len(ideal))] * lens.focus_distance_m - start
    start, heading = start @ lens.to_world.T + lens.position_m, heading @ lens.to_world.T
    hits = start - heading * start[:, 2:] / heading[:, 2:]

    start, lens = on_aperture(projector, 4), projector.lens()
    reach = (hits - lens.position_m) @ lens.to_world - start
    focal = start / lens.focus_distance_m + reach / reach[:, 2:]
    at = pixel_of(focal)
    across, down = ((pixel_of(focal + step) - at) / 1e-6 for step in 1e-6 * np.eye(3)[:2])
    area = (across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0]) / np.prod(lens.focal_px)
    cell, gap = np.round(at).astype(int), projector.pixel_gap
    size = (projector.width_px, projector.height_px)
    lit = ((np.abs(at - cell) < (1 - gap) / 2) & (cell >= 0) & (cell < size)).all(axis=1)
    height_m = -(reach @ lens.to_world.T)[:, 2]
    gain = 0.8 * projector.brightness * lit / (1 - gap) ** 2 * area * height_m / reach[:, 2] ** 3
    light = emitted.numpy()[:, cell[:, 1] * lit, cell[:, 0] * lit] * gain
    return torch.from_numpy(light.reshape(3, samples, *rows.shape).mean(axis=1))


@pytest.mark.parametrize(
    ("radius_m", "distortion", "least_db"), [(0, 1, 50), (0.06, 0, 37), (0.06, 1, 37)]
)
def test_both_lenses_do_what_opencv_and_the_thin_lens_say(radius_m, distortion, least_db):
    lens = {"aperture_radius_m": radius_m, "focus_distance_m": 1.0, "look_at_m": (0, 0, 0)}
    projector = lens | {
        "width_px": 8,
        "height_px": 6,
        "intrinsics": ((11, 0, 3), (0, 12, 3.8), (0, 0, 1)),
        "distortion": distortion
        * np.array([0.4, 0.1, 0.02, -0.01, 0, 0.1, 0, 0, 0.01, 0, 0, 0.02]),
        "position_m": (0.5, 0.1, 2),
        "up": (0.2, 1, 0),
        "pixel_gap": 0.2,
        "brightness": 2,
    }
    camera = lens | {
        "width_px": 20,
        "height_px": 14,
        "intrinsics": ((22, 0, 11), (0, 19, 8), (0, 0, 1)),
        "distortion": distortion * np.array([-0.25, 0.08, 0.01, 0.02]),
        "position_m": (-0.3, 0, 2),
    }
    setup = make_setup(projector, camera)
    # The second frame would show it if Cycles kept the first one's image.
    emitted = noise(setup, frames=2)
    with CyclesRenderer(setup, 1024, 0) as renderer:
        layers = renderer.layers(emitted)
    wanted = wall_by_opencv(setup, emitted[1])

    # Sampling noise on both sides leaves 39 dB with apertures, and over 55 without.
    assert psnr(layers.direct[1], wanted) > least_db
    assert layers.direct[1].mean().item() == pytest.approx(wanted.mean().item(), rel=0.005)
    assert layers.global_.max() == 0


def test_ambient_light_follows_its_closed_form_and_stays_in_its_layer():
    ambient = {
        "uniform": (0.1, 0.2, 0),
        "lamps": [{"position_m": (0, 0, 4), "brightness": (8, 0, 4)}],
    }
    setup = make_setup(SMALL | {"fov_x_deg": 20}, SMALL | {"fov_x_deg": 1}, ambient=ambient)
    with CyclesRenderer(setup, 16, 0) as renderer:
        layers = renderer.layers(torch.ones(1, 3, 8, 8))

    # Nothing is random here; the cosine varies by 1e-5 across so narrow a view.
    np.testing.assert_allclose(layers.ambient.mean((0, 2, 3)), [0.48, 0.16, 0.2], rtol=1e-3)
    np.testing.assert_allclose(layers.direct, 0.8 / 4, rtol=1e-3)


def test_a_medium_that_absorbs_nothing_returns_all_the_light():
    slab = {"shape": "box", "size_m": (2, 2, 1), "position_m": (0, 0, -0.5)}
    slab["material"] = {"subsurface": "spectralon"}
    setup = make_setup(SMALL | {"fov_x_deg": 20, "brightness": 4}, SMALL | {"fov_x_deg": 4}, [slab])
    with CyclesRenderer(setup, 512, 0) as renderer:
        layers = renderer.layers(torch.ones(1, 3, 8, 8))

    # The standard error is 0.4%. Stopping at Cycles' 1024 bounces would give 0.96.
    np.testing.assert_allclose(layers.subsurface.mean((0, 2, 3)), 1, atol=0.015)
    assert layers.direct.max() == layers.interreflection.max() == 0


def test_layers_add_up_to_the_frame_and_noise_follows_the_seed_and_frame_count():
    setup = load_preset("translucent").rescaled(1 / 16)
    emitted = noise(setup).repeat(2, 1, 1, 1)
    with CyclesRenderer(setup, 8, 5) as first, CyclesRenderer(setup, 8, 5) as second:
        layers = first.layers(emitted)
        frames = torch.cat([second.radiance(frame[None]) for frame in emitted])
        with pytest.raises(ProcamError, match="must be a batch of"):
            first.radiance(emitted[..., :3])

    # The same paths, summed in another order.
    torch.testing.assert_close(layers.total, frames, rtol=1e-4, atol=1e-6)
    assert all(layer.min() >= 0 and layer.max() > 0 for layer in vars(layers).values())
    assert not torch.equal(frames[0], frames[1])


def test_a_perfect_mirror_is_declared():
    with pytest.warns(UserWarning, match="perfect mirror"):
        CyclesRenderer(load_preset("mirror").rescaled(1 / 16), 1, 0).close()


@pytest.mark.parametrize(("preset", "samples"), [("metal", 4096), ("translucent", 1024)])
def test_cycles_and_mitsuba_differ_by_their_noise_alone(preset, samples):
    setup = load_preset(preset).rescaled(1 / 20).model_copy(update={"ambient": Ambient()})
    emitted = noise(setup).repeat(2, 1, 1, 1)
    with CyclesRenderer(setup, samples, 0) as renderer:
        cycles = renderer.layers(emitted)
    mitsuba = MitsubaRenderer(setup, samples, 0).layers(emitted)

    for name, tolerance in {"direct": 0.01, "global_": 0.02}.items():
        assert getattr(cycles, name).mean().item() == pytest.approx(
            getattr(mitsuba, name).mean().item(), rel=tolerance
        )
    ours, theirs = cycles.total, mitsuba.total
    floor = psnr(torch.stack([ours[0], theirs[0]]), torch.stack([ours[1], theirs[1]]))
    assert floor > 40
    assert psnr(ours, theirs) > floor - 2


def test_no_frame_of_a_long_run_shows_an_earlier_image():
    setup = make_setup(
        SMALL | {"throw_ratio": 1}, SMALL | {"throw_ratio": 2}, ambient={"uniform": 0.01}
    )
    levels = torch.linspace(0.1, 1, 60)

    with CyclesRenderer(setup, 4) as renderer:
        seen = renderer.radiance(levels.view(-1, 1, 1, 1).expand(-1, 3, 8, 8)).mean(dim=(1, 2, 3))

    # The wall is 2 m away. The tolerance is a third of the step between frames.
    assert seen.numpy() == pytest.approx(0.8 * (levels.numpy() / 4 + 0.01), abs=0.001)
