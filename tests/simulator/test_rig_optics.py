"""The devices as a user would measure them: patterns in, pictures out, through the tracer."""

import math

import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage

from procam import Rig, Setup
from procam.simulator import patterns

WALL = {"shape": "rectangle", "size_m": (8, 8)}
LINEAR = {"response": "linear"}


def side_by_side(width, height, objects=(WALL,)):
    """A shifted, distorting projector, and a camera given by OpenCV's matrix."""
    focal = 1.5 * width
    matrix = [[focal, 0, width * 0.72], [0, focal * 1.02, height * 0.8], [0, 0, 1]]
    projector = {
        "width_px": width,
        "height_px": height,
        "throw_ratio": 1.3,
        "lens_shift": (0.1, 0.6),
        "distortion": (-0.08, 0.03, 0.002, -0.003, 0.0),
        "position_m": (0.2, -0.5, 1.5),
        "look_at_m": (0.0, -0.6 * 1.5 / 1.3 * height / width, 0.0),
    }
    camera = {
        "width_px": width * 3 // 2,
        "height_px": height * 3 // 2,
        "intrinsics": matrix,
        "distortion": (-0.15, 0.05, -0.002, 0.001, 0.01),
        "position_m": (-0.2, 0.1, 1.7),
        "look_at_m": (0.1, 0.0, 0.0),
    }
    return Setup(projector=projector | LINEAR, camera=camera | LINEAR, objects=objects)


def opencv_pose(device):
    forward = np.subtract(device.look_at_m, device.position_m)
    right = np.cross(forward, (0, 1, 0))
    axes = np.stack([right, np.cross(forward, right), forward])
    rotation = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    return rotation, -rotation @ device.position_m


def opencv_matrix(device):
    if device.intrinsics:
        return np.array(device.intrinsics)
    width, height, (right, up) = device.width_px, device.height_px, device.lens_shift
    focal = device.throw_ratio * width
    cx, cy = (width - 1) / 2 - right * width, (height - 1) / 2 + up * height
    return np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])


def opencv_transfer(pixels, source, target):
    """Where ``target`` sees the points of the wall that are at ``pixels`` of ``source``."""
    pixels = np.array(pixels, float).reshape(-1, 1, 2)
    ideal = cv2.undistortPoints(pixels, opencv_matrix(source), np.array(source.distortion))
    rays = cv2.convertPointsToHomogeneous(ideal).reshape(-1, 3) @ opencv_pose(source)[0]
    points = source.position_m - rays * source.position_m[2] / rays[:, 2:]
    rotation, translation = opencv_pose(target)
    lens = (opencv_matrix(target), np.array(target.distortion))
    return cv2.projectPoints(points, cv2.Rodrigues(rotation)[0], translation, *lens)[0][:, 0]


@pytest.mark.parametrize(("width", "height"), [(64, 36), (56, 42), (48, 48)])
def test_projected_points_land_where_opencv_projects_them(width, height):
    setup = side_by_side(width, height)
    rig = Rig.trace(setup)
    dots = [(x, y) for x in (3, width // 2, width - 4) for y in (3, height // 2, height - 4)]
    images = torch.zeros(len(dots), 1, height, width)
    for image, (x, y) in zip(images, dots, strict=True):
        image[0, y - 1 : y + 2, x - 1 : x + 2] = 1

    spots = rig.layers(images).direct[:, 1].numpy()

    centres = np.array([ndimage.center_of_mass(spot)[::-1] for spot in spots])
    miss_px = np.linalg.norm(centres - opencv_transfer(dots, setup.projector, setup.camera), axis=1)
    assert miss_px.max() < 0.1
    rows, columns = np.nonzero(ndimage.binary_erosion(rig.geometry.lit))
    expected = opencv_transfer(np.stack([columns, rows], axis=1), setup.camera, setup.projector)
    assert np.linalg.norm(rig.geometry.projector_xy[rows, columns] - expected, axis=1).max() < 0.1


def test_decoded_gray_codes_agree_with_the_true_correspondence():
    ball = {"shape": "sphere", "radius_m": 0.2, "position_m": (0.05, 0, 0.2)}
    rig = Rig.trace(side_by_side(56, 42, (WALL, ball)))
    shape, truth = rig.projector.shape, rig.geometry.projector_xy

    decoded = patterns.decode_gray_codes(rig.capture(patterns.gray_codes(shape)), shape).numpy()

    # On the ball's outline a pixel sees two surfaces, so it has no one answer.
    one_surface = ndimage.morphological_gradient(rig.geometry.depth_m, 3) < 0.06
    inside = ndimage.binary_erosion(rig.geometry.lit) & one_surface
    error_px = (decoded - truth)[inside]
    assert inside.sum() > 1500
    # A code names a whole pixel, so it is up to half a pixel off, and right on average.
    assert np.abs(error_px).max() < 0.6
    assert np.abs(error_px.mean(axis=0)).max() < 0.05
    assert np.isnan(decoded[~ndimage.binary_dilation(rig.geometry.lit, iterations=2)]).mean() > 0.99


def coaxial(distance_m, projector=LINEAR, camera=None):
    """One camera pixel per projector pixel, with a focal length of 96 pixels."""
    pose = {"position_m": (0, 0, distance_m), "look_at_m": (0, 0, 0)}
    return Setup(
        rig="coaxial",
        projector={"width_px": 48, "height_px": 32, "throw_ratio": 2} | pose | projector,
        camera={"bit_depth": "float", "exposure": 0.5 * distance_m**2} | (camera or {}),
        objects=[WALL],
    )


@pytest.mark.parametrize("device", ["projector", "camera"])
@pytest.mark.parametrize("distance_m", [0.5, 0.7, 1.0, 2.0, 4.0])
def test_defocus_follows_the_thin_lens_formula(device, distance_m):
    lens = {"aperture_radius_m": 0.05, "focus_distance_m": 1.0}
    rig = Rig.trace(coaxial(distance_m, **{device: lens}))
    line = rig.projector.flat(0.0)
    line[..., 24] = 1

    profile = rig(line)[0, 1, 8:-8].mean(dim=0).numpy()

    radius_px = 96 * 0.05 * abs(1 / distance_m - 1 / 1.0)
    # A disc has the variance r²/4 along an axis. Once it is blurred at all, the line's own
    # width and the camera pixel's add 1/12 each.
    expected = radius_px**2 / 4 + (1 / 6 if radius_px else 0)
    variance = np.average((np.arange(48) - 24) ** 2, weights=profile)
    assert math.sqrt(variance) == pytest.approx(math.sqrt(expected), rel=0.03, abs=0.02)


def phase_ripple_rad(rig, waves):
    shifts = np.exp(-2j * np.pi * np.arange(3) / 3)
    measured = 1j * np.tensordot(shifts, rig.capture(waves)[:, 1].numpy(), axes=1)
    return np.angle(measured / np.exp(2j * np.pi * np.arange(48) / 24)).std()


def test_phase_shifting_ripples_with_projector_gamma_and_not_without():
    waves = patterns.sinusoids((32, 48), period_px=24)
    straight, curved = (Rig.trace(coaxial(1, {"response": {"gamma": g}})) for g in (1, 2))

    # Squaring ½ + ½·sin adds a second harmonic a quarter as strong as the first, which three
    # phases alias into an error of arg(1 + ¼·exp(3iφ)).
    expected = np.angle(1 + np.exp(2j * np.pi * np.arange(8) / 8) / 4).std()
    assert phase_ripple_rad(curved, waves) == pytest.approx(expected, rel=0.01)
    assert phase_ripple_rad(straight, waves) < 1e-3
    assert phase_ripple_rad(curved, curved.projector.response.from_linear(waves)) < 1e-3


def test_captures_of_a_flat_field_give_back_the_full_well_and_read_noise():
    rig = Rig.trace(coaxial(1, camera={"full_well_e": 3000, "read_noise_e": 15}))
    means, variances = [], []
    for seed, level in enumerate((0.08, 0.15, 0.3, 0.6, 1.0)):
        captures = rig.capture(rig.projector.flat(level).expand(32, -1, -1, -1), seed)
        means.append(captures.mean().item())
        variances.append(captures.var(dim=0).mean().item())

    slope, floor = np.polyfit(means, variances, 1, w=1 / np.array(variances))

    # Each variance has a standard error of 0.4%.
    assert 1 / slope == pytest.approx(3000, rel=0.02)
    assert math.sqrt(floor) / slope == pytest.approx(15, rel=0.04)
