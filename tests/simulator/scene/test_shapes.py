"""Shapes are measured by trimesh, and compared with their closed forms."""

import math

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from procam.errors import ProcamError

lengths = st.floats(0.01, 10)
turns = st.tuples(*[st.floats(-180, 180)] * 3)
SOLIDS = [
    {"shape": "sphere", "radius_m": 0.1},
    {"shape": "cylinder", "radius_m": 0.1, "height_m": 0.2},
    {"shape": "box", "size_m": [0.1, 0.2, 0.15]},
]


def welded(part):
    return trimesh.Trimesh(part.triangles.vertices_m, part.triangles.faces)


def normal_errors_deg(part):
    mesh = part.triangles
    faces = trimesh.Trimesh(mesh.vertices_m, mesh.faces, process=False).face_normals
    cosines = np.einsum("fi,fci->fc", faces, mesh.normals[mesh.faces])
    return np.degrees(np.arccos(cosines.clip(-1, 1)))


@given(lengths, lengths, lengths, turns)
def test_solids_are_closed_wind_outward_and_hold_their_volume(build, a, b, c, turn):
    for table, volume in [
        ({"shape": "sphere", "radius_m": a}, 4 / 3 * math.pi * a**3),
        ({"shape": "cylinder", "radius_m": a, "height_m": b}, math.pi * a * a * b),
        ({"shape": "box", "size_m": [a, b, c]}, a * b * c),
    ]:
        mesh = welded(*build(table | {"rotation_deg": turn}))
        assert mesh.is_volume
        # Chords that span 2.8° cut off a thousandth of a sphere.
        assert mesh.volume == pytest.approx(volume, rel=1.5e-3)


@given(st.sampled_from(["dome", "bowl"]), lengths, st.floats(0.02, 3))
def test_a_cap_has_the_area_and_depth_of_its_closed_form(build, shape, radius, share):
    depth = share * radius
    (part,) = build({"shape": shape, "radius_m": radius, "depth_m": depth})
    z = part.triangles.vertices_m[:, 2] * (1 if shape == "dome" else -1)
    assert welded(part).area == pytest.approx(math.pi * (radius**2 + depth**2), rel=1e-3)
    assert (z.min(), z.max()) == pytest.approx((0, depth), abs=1e-5 * radius)
    assert normal_errors_deg(part).max() < 2.1


@pytest.mark.parametrize("table", SOLIDS, ids=lambda table: table["shape"])
def test_shading_normals_follow_the_faces(build, table):
    assert normal_errors_deg(*build(table)).max() < 2.1


@given(turns)
def test_rotations_are_about_the_worlds_x_then_y_then_z(build, turn):
    table = {"shape": "box", "size_m": [1, 2, 3]}
    plain, placed = build(table, table | {"rotation_deg": turn, "position_m": [4, 5, 6]})
    rotation = Rotation.from_euler("xyz", turn, degrees=True)
    expected = rotation.apply(plain.triangles.vertices_m) + np.array([4, 5, 6])
    np.testing.assert_allclose(placed.triangles.vertices_m, expected, atol=1e-5)
    expected = rotation.apply(plain.triangles.normals)
    np.testing.assert_allclose(placed.triangles.normals, expected, atol=1e-6)


@pytest.mark.parametrize(
    "table",
    [
        *SOLIDS,
        {"shape": "rectangle", "size_m": [2, 1]},
        {"shape": "corner", "size_m": [1, 1]},
        {"shape": "dome", "radius_m": 1, "depth_m": 0.5},
        {"shape": "bowl", "radius_m": 1, "depth_m": 0.5},
        {"shape": "waves", "size_m": [1, 1], "depth_m": 0.01},
        {"shape": "crumpled", "size_m": [1, 1], "depth_m": 0.05},
    ],
    ids=lambda table: table["shape"],
)
def test_a_texture_is_upright_and_not_mirrored_from_the_front(build, table):
    mesh = build(table)[0].triangles
    front = mesh.normals[:, 2] > 0.6
    (x, y), (u, v) = mesh.vertices_m[front, :2].T, mesh.uv[front].T
    assert np.corrcoef(x, u)[0, 1] > 0.95
    assert np.corrcoef(y, v)[0, 1] < -0.95


@given(st.floats(10, 350))
def test_a_corners_walls_meet_at_the_stated_angle(build, angle_deg):
    (part,) = build({"shape": "corner", "size_m": [2, 1], "angle_deg": angle_deg})
    x, _, z = part.triangles.vertices_m[part.triangles.uv[:, 0] == 1][0]
    assert math.hypot(x, z) == pytest.approx(2)
    assert 2 * math.degrees(math.atan2(x, z)) == pytest.approx(angle_deg, abs=1e-3)


@pytest.mark.parametrize("shape", ["waves", "cloth", "crumpled"])
def test_a_relief_has_its_size_and_follows_its_seed(build, shape):
    table = {"shape": shape, "size_m": [1.2, 0.8], "depth_m": 0.1}
    first, again, other = build(table, table, table | {"seed": 1})
    width, height, depth = np.ptp(first.triangles.vertices_m, axis=0)
    assert (width, height) == pytest.approx((1.2, 0.8), rel=0.04)
    assert 0.07 < depth < 0.17
    assert np.array_equal(first.triangles.vertices_m, again.triangles.vertices_m)
    assert not np.array_equal(first.triangles.vertices_m, other.triangles.vertices_m)
    assert np.median(normal_errors_deg(first)) < 2


@pytest.mark.parametrize("shape", ["waves", "cloth"])
def test_a_sheet_folds_as_often_as_asked(build, shape):
    (part,) = build({"shape": shape, "size_m": [1, 0.1], "depth_m": 0.02, "folds": 12})
    top = part.triangles.vertices_m[part.triangles.uv[:, 1] == 0]
    heights = np.interp(np.linspace(-0.5, 0.5, 512), top[:, 0], top[:, 2])
    assert np.abs(np.fft.rfft(heights)).argmax() == pytest.approx(12, abs=1)


@given(st.sampled_from(["waves", "cloth", "crumpled"]), lengths, lengths, st.floats(1e-3, 3))
def test_any_relief_has_unit_normals(build, shape, width, height, folds):
    table = {"shape": shape, "size_m": [width, height], "depth_m": 0.01, "folds": folds}
    normals = build(table)[0].triangles.normals
    np.testing.assert_allclose(np.linalg.norm(normals, axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("table", SOLIDS, ids=lambda table: table["shape"])
def test_a_bumpy_solid_stays_closed(build, table):
    bump = {"height_m": 0.002, "size_m": 0.05}
    smooth, bumpy = build(table, table | {"material": {"bump": bump}})
    assert welded(bumpy).is_volume
    assert welded(bumpy).area > welded(smooth).area
    assert np.median(normal_errors_deg(bumpy)) < 2


def test_a_bump_has_its_height_and_size(build):
    material = {"bump": {"height_m": 0.001, "size_m": 0.05}}
    (part,) = build({"shape": "rectangle", "size_m": [1, 1], "material": material})
    heights, slopes = part.triangles.vertices_m[:, 2], part.triangles.normals[:, :2]
    assert heights.std() == pytest.approx(0.001 / 4, rel=0.15)
    # A sine's RMS slope is 2π/λ times its RMS height. A plane cuts the waves obliquely.
    wavelength_m = 2 * math.pi * heights.std() / np.sqrt(np.mean(slopes**2) * 2)
    assert 0.05 < wavelength_m < 0.08


def test_a_bump_too_fine_for_memory_is_refused(build):
    material = {"bump": {"height_m": 1e-5, "size_m": 1e-5}}
    with pytest.raises(ProcamError, match=r"objects\[0\].*raise material.bump.size_m"):
        build({"shape": "rectangle", "size_m": [10, 10], "material": material})


@pytest.mark.parametrize(
    "table",
    [{"shape": "rectangle", "size_m": [1, 1]}, {"shape": "bowl", "radius_m": 1, "depth_m": 1}],
)
def test_a_sheet_cannot_hold_a_medium(build, table):
    with pytest.raises(ProcamError, match=r"objects\[1\]: material.subsurface needs a closed"):
        build(SOLIDS[0], table | {"material": {"subsurface": "marble"}})


@pytest.mark.parametrize("table", SOLIDS[1:], ids=lambda table: table["shape"])
def test_a_translucent_solid_is_lifted_off_the_floor_that_it_touches(build, table):
    floor = {"shape": "rectangle", "size_m": [1, 1], "rotation_deg": [-90, 0, 0]}
    solid = table | {"position_m": [0, 0.1, 0], "material": {"subsurface": "marble"}}
    alone, standing = build(solid)[0], build(solid, floor)[0]
    assert welded(alone).bounds[:, 1] == pytest.approx((0, 0.2), abs=1e-7)
    assert welded(standing).bounds[:, 1] == pytest.approx((0.0002, 0.2), abs=1e-7)
    assert welded(standing).is_volume
