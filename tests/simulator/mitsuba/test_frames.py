import math

import cv2
import drjit as dr
import mitsuba as mi
import numpy as np
import pytest
import torch

from procam.errors import ProcamError
from procam.simulator.mitsuba import scene
from procam.simulator.mitsuba.frames import MitsubaRenderer
from procam.simulator.setup import Setup
from procam.simulator.setup.materials import MEASURED_MEDIA

WALL = {"shape": "rectangle", "size_m": [4, 4], "material": {"albedo": 0.5}}
CORNER = {"shape": "corner", "size_m": [1, 2], "material": {"albedo": [0.8, 0.6, 0.4]}}
WAX = {"scattering_per_mm": [0.1, 0.15, 0.2], "absorption_per_mm": [0.002, 0.005, 0.02]}
BARREL = [-0.25, 0.08, 0.01, -0.02, 0.0]


def make_setup(objects, projector=(), camera=(), **rest):
    device = {"width_px": 24, "height_px": 16, "position_m": [0, 0, 1], "look_at_m": [0, 0, 0]}
    return Setup(
        projector=device | {"fov_x_deg": 40} | dict(projector),
        camera=device | {"fov_x_deg": 30} | dict(camera),
        objects=objects,
        **rest,
    )


def white(setup):
    return torch.ones(1, 3, setup.projector.height_px, setup.projector.width_px)


def speckle(setup):
    return torch.rand(white(setup).shape, generator=torch.Generator().manual_seed(0))


def relative_rms(image, reference):
    return float(((image - reference).square().mean() / reference.square().mean()).sqrt())


def stock_device(device, kind):
    to_world = mi.ScalarTransform4f().look_at(device.position_m, device.look_at_m, device.up)
    return {"type": kind, "fov": device.fov_x_deg, "to_world": to_world}


def test_white_on_a_facing_wall_gives_brightness_times_albedo_over_distance_squared():
    setup = make_setup([WALL], projector={"position_m": [0, 0, 2], "brightness": 3})
    layers = MitsubaRenderer(setup, 4).layers(white(setup))

    # Uniform light on a plane has no noise: only float32 rounding.
    torch.testing.assert_close(layers.direct, torch.full_like(layers.direct, 3 * 0.5 / 4))
    assert not layers.global_.any()
    assert not layers.ambient.any()


@pytest.mark.parametrize("aperture_radius_m", [0, 0.08])
def test_the_plugins_match_the_stock_projector_and_cameras(aperture_radius_m):
    camera = {"position_m": [-0.2, 0.1, 1.2], "fov_x_deg": 45, "focus_distance_m": 0.7}
    camera |= {"aperture_radius_m": aperture_radius_m, "lens_shift": [0, 0]}
    if not aperture_radius_m:  # Stock Mitsuba has no camera with both.
        camera["lens_shift"] = [0.1, -0.2]
    setup = make_setup([CORNER], {"position_m": [0.2, 0, 1.1], "brightness": 2}, camera)
    emitted = speckle(setup)
    renderer = MitsubaRenderer(setup, 4096)

    sensor = stock_device(setup.camera, "thinlens" if aperture_radius_m else "perspective")
    if aperture_radius_m:
        sensor |= {"aperture_radius": aperture_radius_m, "focus_distance": 0.7}
    else:
        sensor |= {"principal_point_offset_x": 0.1, "principal_point_offset_y": 0.2}
    sensor["film"] = {"type": "hdrfilm", "width": 24, "height": 16, "filter": {"type": "box"}}
    sensor["sampler"] = {"type": "multijitter"}
    texels = mi.TensorXf(emitted[0].permute(1, 2, 0).numpy())
    panel = {"type": "bitmap", "data": texels, "filter_type": "nearest", "wrap_mode": "clamp"}
    stock = {
        "type": "scene",
        "integrator": {"type": "path"},
        "sensor": sensor,
        "light": stock_device(setup.projector, "projector") | {"irradiance": panel, "scale": 2.0},
        "corner": renderer.stage.meshes[0],
    }
    expected = mi.render(mi.load_dict(stock), spp=4096).torch().permute(2, 0, 1)

    image = renderer.radiance(emitted)[0]
    # Noise is under 1.5% a pixel; a shift of a quarter pixel would give 10%.
    assert relative_rms(image, expected) < 0.02
    assert image.mean() == pytest.approx(float(expected.mean()), rel=0.003)


def test_a_distorted_pixel_lands_where_opencv_says():
    matrix = [[30, 0, 9.0], [0, 32, 19.0], [0, 0, 1]]
    projector = {"fov_x_deg": None, "intrinsics": matrix, "distortion": BARREL}
    camera = {"width_px": 96, "height_px": 96, "fov_x_deg": 80, "distortion": [0.1, 0, 0, 0]}
    setup = make_setup([WALL], projector, camera)
    emitted = torch.zeros_like(white(setup))
    emitted[..., 3, 20] = 1

    image = MitsubaRenderer(setup, 256).radiance(emitted)[0, 0].numpy()

    ideal = cv2.undistortPoints(np.array([[[20.0, 3.0]]]), np.array(matrix), np.array(BARREL))
    focal_px = 48 / math.tan(math.radians(40))
    seen_by = np.array([[focal_px, 0, 47.5], [0, focal_px, 47.5], [0, 0, 1]])
    point, still = np.append(ideal, 1)[None], np.zeros(3)
    expected = cv2.projectPoints(point, still, still, seen_by, np.array([0.1, 0, 0, 0]))[0].ravel()
    rows, columns = np.indices(image.shape)
    centre = [np.average(axis, weights=image) for axis in (columns, rows)]
    assert centre == pytest.approx(expected, abs=0.1)


def test_light_tracing_and_path_tracing_agree_through_imperfect_lenses():
    flaws = {"distortion": BARREL, "aperture_radius_m": 0.05, "focus_distance_m": 0.8}
    setup = make_setup(
        [CORNER],
        flaws | {"lens_shift": [0.1, 0.2], "pixel_gap": 0.3, "position_m": [0.2, 0, 1]},
        flaws | {"fov_x_deg": 40},
    )
    renderer = MitsubaRenderer(setup, 2048, stride=2)
    from_camera = renderer.radiance(speckle(setup))[0]

    stage = renderer.stage
    from_light = stage.render(stage.projected, mi.load_dict({"type": "ptracer"}), 32768, seed=0)

    # The two use opposite halves of each plugin. Noise is about 2% a pixel.
    assert relative_rms(from_light, from_camera) < 0.04
    assert from_light.mean() == pytest.approx(float(from_camera.mean()), rel=0.006)


def test_gaps_darken_pixel_borders_and_keep_the_flux():
    projector = {"width_px": 2, "height_px": 2, "fov_x_deg": 30, "pixel_gap": 0.5}
    setup = make_setup([WALL], projector, {"width_px": 8, "height_px": 8})

    image = MitsubaRenderer(setup, 16).radiance(white(setup))[0, 0]

    shines = torch.tensor([0.0, 1, 1, 0] * 2)
    torch.testing.assert_close(image, 0.5 * 4 * shines.outer(shines))


def test_projector_blur_has_the_width_that_the_thin_lens_formula_gives():
    radius_m, focus_m = 0.06, 0.5
    projector = {"aperture_radius_m": radius_m, "focus_distance_m": focus_m}
    setup = make_setup([WALL], projector, {"width_px": 64, "height_px": 4})
    emitted = white(setup)
    emitted[..., :12] = 0

    edge = MitsubaRenderer(setup, 4096).radiance(emitted)[0, 0].mean(dim=0).numpy() / 0.5

    x_m = ((np.arange(64) + 0.5) / 32 - 1) * math.tan(math.radians(15))
    across = np.clip(x_m / (radius_m * (1 - focus_m) / focus_m), -1, 1)
    share_of_disc = 0.5 + (across * np.sqrt(1 - across**2) + np.arcsin(across)) / math.pi
    np.testing.assert_allclose(edge, share_of_disc, atol=0.01)


def test_a_stride_keeps_each_pixels_footprint():
    setup = make_setup([WALL], camera={"width_px": 25})
    whole, strided = (
        MitsubaRenderer(setup, 1024, stride=stride).radiance(speckle(setup)) for stride in (1, 3)
    )
    assert relative_rms(strided, whole[..., ::3, ::3]) < 0.01


def test_a_white_furnace_loses_and_gains_nothing():
    # Every lobe, blended, and a medium that absorbs nothing: all must vanish against the sky.
    clear = {"scattering_per_mm": [0.02, 0.04, 0.08], "absorption_per_mm": 0}
    material = {"albedo": 1, "gloss": 0.2, "roughness": 0, "translucency": 0.7, "subsurface": clear}
    box = {"shape": "box", "size_m": [0.6, 0.6, 0.1], "material": material}
    setup = make_setup([box], ambient={"uniform": [0.2, 0.4, 0.6]})

    with pytest.warns(UserWarning, match="perfect mirror"):
        renderer = MitsubaRenderer(setup, 64)

    colour = renderer.radiance(0 * white(setup)).mean(dim=(0, 2, 3))
    assert colour.tolist() == pytest.approx([0.2, 0.4, 0.6], rel=0.01)


def test_a_lamp_gives_its_brightness_at_one_metre_even_in_a_rescaled_scene():
    hidden = {"shape": "box", "size_m": [0.1] * 3, "position_m": [0.3, 0, -1]}
    setup = make_setup(
        [WALL, hidden | {"material": {"subsurface": WAX}}],
        camera={"fov_x_deg": 1},
        ambient={"lamps": [{"position_m": [0, 0, 1], "brightness": 0.4}]},
    )
    layers = MitsubaRenderer(setup, 4).layers(white(setup))

    assert layers.ambient.mean() == pytest.approx(0.4 * 0.5, rel=1e-3)
    assert layers.direct.mean() == pytest.approx(0.5, rel=1e-3)


@pytest.mark.parametrize("name", ["skin1", "potato"])
def test_a_thick_block_far_from_the_origin_reflects_as_a_half_space(name):
    far = {"position_m": [5, 0, 1], "look_at_m": [5, 0, 0]}
    block = {"shape": "box", "size_m": [0.3] * 3, "position_m": [5, 0, -0.15]}
    setup = make_setup([block | {"material": {"subsurface": name}}], far, far | {"fov_x_deg": 3})

    layers = MitsubaRenderer(setup, 256).layers(white(setup))

    medium = MEASURED_MEDIA[name]
    extinction = np.add(medium.scattering_per_mm, medium.absorption_per_mm)
    s = np.sqrt(medium.absorption_per_mm / extinction)
    van_de_hulst = (1 - s) * (1 - 0.139 * s) / (1 + 1.17 * s)
    # The fit is good to 0.5%, and so is the noise.
    assert layers.subsurface.mean(dim=(0, 2, 3)).numpy() == pytest.approx(van_de_hulst, rel=0.02)
    assert not layers.direct.any()
    assert not layers.interreflection.any()


def test_layers_add_up_to_the_frame_with_the_same_seed():
    material = {"albedo": {"pattern": "checker"}, "gloss": 0.2, "subsurface": WAX}
    ball = {"shape": "sphere", "radius_m": 0.1, "position_m": [0, 0, 0.3], "material": material}
    setup = make_setup([CORNER, ball], ambient={"uniform": 0.1})
    emitted = speckle(setup).repeat(2, 1, 1, 1)

    layers = MitsubaRenderer(setup, 8, seed=3).layers(emitted)
    frames = MitsubaRenderer(setup, 8, seed=3).radiance(emitted)

    torch.testing.assert_close(layers.total, frames)
    assert all(layer.mean() > 0.005 for layer in vars(layers).values())
    assert not torch.equal(frames[0], frames[1]), "each frame has noise of its own"


def test_one_seed_gives_the_same_frame_on_one_and_two_threads():
    setup, frames, threads = make_setup([CORNER]), [], dr.thread_count()
    try:
        for count in (1, 2):
            dr.set_thread_count(count)
            frames.append(MitsubaRenderer(setup, 100, seed=1).radiance(speckle(setup)))
    finally:
        dr.set_thread_count(threads)
    assert torch.equal(*frames)


def test_passes_are_bounded_and_independent(monkeypatch):
    setup = make_setup([CORNER])
    reference = MitsubaRenderer(setup, 1024, seed=9).radiance(white(setup))
    monkeypatch.setattr(scene, "SAMPLES_PER_PASS", 24 * 16 * 4)

    one, many = (MitsubaRenderer(setup, samples) for samples in (4, 64))

    assert [samples for samples, _ in many.stage.passes(64, seed=0)] == [4] * 16
    errors = [relative_rms(each.radiance(white(setup)), reference) for each in (one, many)]
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.2)


def test_later_frames_compile_nothing():
    setup = make_setup([CORNER])
    renderer = MitsubaRenderer(setup, 4)
    renderer.radiance(white(setup))

    with dr.scoped_set_flag(dr.JitFlag.KernelHistory):
        renderer.radiance(speckle(setup))
        kernels = dr.kernel_history([dr.KernelType.JIT])

    assert kernels
    assert all(kernel["cache_hit"] for kernel in kernels)


def test_an_image_of_the_wrong_size_is_refused():
    with pytest.raises(ProcamError, match=r"\(3, 16, 24\)"):
        MitsubaRenderer(make_setup([WALL]), 1).radiance(torch.ones(1, 3, 24, 16))
