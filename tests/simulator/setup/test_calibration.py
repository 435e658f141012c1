import re

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from procam.errors import ProcamError
from procam.simulator.setup import Setup

CAMERA = np.array([[900.0, 0, 310], [0, 880, 250], [0, 0, 1]])
PROJECTOR = np.array([[1500.0, 0, 420], [0, 1510, 640], [0, 0, 1]])
CAMERA_DISTORTION = np.array([[-0.2, 0.08, 0.001, -0.002, 0.01]])
PROJECTOR_DISTORTION = np.array([[0.05, -0.02, 0.002, 0.001, 0.0, 0.01, 0.0, 0.002]])
TURN = np.array([[0.05], [-0.2], [0.03]])
ROTATION = cv2.Rodrigues(TURN)[0]
SHIFT_MM = np.array([[200.0], [-80], [30]])
FIELDS = [CAMERA, CAMERA_DISTORTION, PROJECTOR, PROJECTOR_DISTORTION, ROTATION, SHIFT_MM]
KEYS = ["cam_int", "cam_dist", "proj_int", "proj_dist", "rotation", "translation"]
CAMERA_SIZE = "[camera]\nwidth_px = 640\nheight_px = 480\n"
PROJECTOR_SIZE = "[projector]\nwidth_px = 800\nheight_px = 600\n"
SIZES = CAMERA_SIZE + PROJECTOR_SIZE
ONE_FILE = 'path = "rig.yml"\nunit = "mm"\n'
TWO_FILES = 'camera = "cam.yml"\nprojector = "proj.xml"\nunit = "mm"\n'
POSE = "position_m = [0.3, 1, 2]\nlook_at_m = [0, 0.2, 0]\nup = [0.1, 1, 0]\n"
POINTS_MM = np.random.default_rng(0).uniform((-150, -150, 900), (150, 150, 1500), (50, 3))


def write(path, **fields):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for key, value in fields.items():
        if value is not None:
            storage.write(key, value)
    storage.release()


def write_rig(folder, **changes):
    write(folder / "rig.yml", **dict(zip(KEYS, FIELDS, strict=True)) | changes)


def load(folder, calibration, devices=SIZES):
    wall = '[[objects]]\nshape = "rectangle"\nsize_m = [1, 1]\n'
    (folder / "setup.toml").write_text(f"[calibration]\n{calibration}\n{devices}\n{wall}")
    return Setup.load(folder / "setup.toml")


def assert_projects_like_opencv(setup, fields=FIELDS, points_mm=POINTS_MM):
    camera, camera_distortion, projector, projector_distortion, rotation, shift_mm = fields
    lens = setup.camera.lens()
    world_m = points_mm / 1000 @ lens.to_world.T + lens.position_m
    seen, _ = cv2.projectPoints(points_mm, np.zeros(3), np.zeros(3), camera, camera_distortion)
    shown, _ = cv2.projectPoints(points_mm, rotation, shift_mm, projector, projector_distortion)
    # Both sides are the same algebra in float64.
    np.testing.assert_allclose(lens.project(world_m), seen[:, 0], atol=1e-6)
    np.testing.assert_allclose(setup.projector.lens().project(world_m), shown[:, 0], atol=1e-6)


def test_a_real_calibration_projects_like_opencv(shared_data, tmp_path):
    path = shared_data / "calibration" / "calibration_result.xml"
    table = f"path = '{path}'\nunit = 'mm'"
    setup = load(tmp_path, table, "[projector]\nwidth_px = 2048\nheight_px = 1536")

    assert (setup.camera.width_px, setup.camera.height_px) == (1280, 1024)
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
    fields = [storage.getNode(key.replace("rotation", "roration")).mat() for key in KEYS]
    assert_projects_like_opencv(setup, fields, POINTS_MM * (1, 1, 2))


@pytest.mark.parametrize("suffix", ["xml", "yml", "json"])
@pytest.mark.parametrize(
    "keys",
    [
        "cam_K cam_kc proj_K proj_kc R T",
        "camK camKc prjK prjKc R T",
        "Kc kc Kp kp Rp Tp",
        "M1 D1 M2 D2 R T",
        "cameraMatrix1 distCoeffs1 cameraMatrix2 distCoeffs2 R T",
        "camIntrinsics camDistCoeffs projIntrinsics projDistCoeffs rotation translation",
        "camera_matrix camera_distortion projector_matrix projector_distortion roration T",
    ],
)
def test_the_usual_key_names_are_understood(tmp_path, keys, suffix):
    write(tmp_path / f"rig.{suffix}", **dict(zip(keys.split(), FIELDS, strict=True)), R1=CAMERA)
    assert_projects_like_opencv(load(tmp_path, f'path = "rig.{suffix}"\nunit = "mm"'))


@given(st.tuples(*[st.floats(-0.4, 0.4)] * 6), st.sampled_from(["camera", "projector"]))
def test_either_device_may_be_the_one_that_the_setup_places(tmp_path_factory, motion, anchor):
    folder = tmp_path_factory.mktemp("rig")
    turn, shift_mm = np.array(motion[:3]), 500 * np.array(motion[3:])
    write_rig(folder, rotation=turn[:, None], translation=shift_mm[:, None])
    setup = load(folder, ONE_FILE, SIZES.replace(f"[{anchor}]\n", f"[{anchor}]\n{POSE}"))

    assert getattr(setup, anchor).position_m == (0.3, 1, 2)
    assert_projects_like_opencv(setup, [*FIELDS[:4], turn, shift_mm])


@pytest.mark.parametrize("pose_in", ["projector", "both", "extrinsics"])
def test_each_device_may_have_its_own_file(tmp_path, pose_in):
    board, board_mm = cv2.Rodrigues(np.array([0.3, 0.1, -0.5]))[0], np.array([[9.0], [70], [800]])
    of_camera, of_projector, table = {}, {"R": TURN, "T": SHIFT_MM}, TWO_FILES
    if pose_in == "both":
        of_camera = {"R": board, "T": board_mm}
        of_projector = {"R": ROTATION @ board, "T": ROTATION @ board_mm + SHIFT_MM}
    if pose_in == "extrinsics":
        write(tmp_path / "pose.yml", Rotation_Vector=TURN, Translation_Vector=SHIFT_MM)
        of_projector, table = {}, table + 'extrinsics = "pose.yml"'
    of_camera |= {"image_width": 640, "image_height": 480, "dist_coeffs": CAMERA_DISTORTION}
    of_projector |= {"imageSize": np.array([[800, 600]], "i4"), "D": PROJECTOR_DISTORTION}
    write(tmp_path / "cam.yml", camera_matrix=CAMERA, **of_camera)
    write(tmp_path / "proj.xml", camera_matrix=PROJECTOR, **of_projector)
    setup = load(tmp_path, table, devices="")

    assert (setup.camera.width_px, setup.projector.height_px) == (640, 600)
    assert_projects_like_opencv(setup)


@pytest.mark.parametrize("camera_key", ["cam_int", "camera_matrix"])
def test_a_shared_file_does_not_give_the_projector_the_cameras_size(tmp_path, camera_key):
    write_rig(tmp_path, **{"cam_int": None, camera_key: CAMERA}, img_shape=np.array([[480, 640]]))
    table = 'camera = "rig.yml"\nprojector = "rig.yml"\nunit = "mm"'
    assert_projects_like_opencv(load(tmp_path, table, PROJECTOR_SIZE))


def test_plain_yaml_from_windows_calibrates_the_camera_alone(tmp_path):
    text = (
        "image_width: 640\nimage_height: 480\ncamera_name: left\n"
        "camera_matrix:\n  rows: 3\n  cols: 3\n  data: [900, 0, 310, 0, 880, 250, 0, 0, 1]\n"
        "distortion_model: plumb_bob\ndistortion_coefficients: [-0.2, 0.08, 0, 0, 0]\n"
    )
    (tmp_path / "my cam.YAML").write_text(text, encoding="utf-8-sig", newline="\r\n")
    devices = f"[camera]\n{POSE}{PROJECTOR_SIZE}{POSE}fov_x_deg = 30"
    camera = load(tmp_path, 'camera = "my cam.YAML"', devices).camera

    np.testing.assert_array_equal(camera.intrinsics, CAMERA)
    assert camera.distortion == (-0.2, 0.08, 0, 0, 0)


def test_a_device_with_fewer_pixels_keeps_its_picture(tmp_path):
    write_rig(tmp_path)
    full = load(tmp_path, ONE_FILE).projector.lens()
    smaller = CAMERA_SIZE + "[projector]\nwidth_px = 400\nheight_px = 300"
    half = load(tmp_path, ONE_FILE + "projector_size_px = [800, 600]", smaller).projector.lens()
    np.testing.assert_allclose(half.directions(400, 300), full.directions(800, 600), atol=1e-12)


def test_the_loaded_setup_no_longer_needs_the_file(tmp_path):
    write_rig(tmp_path)
    setup = load(tmp_path, 'path = "rig.yml"\nunit = 0.001')
    (tmp_path / "rig.yml").unlink()
    (tmp_path / "plain.toml").write_text(setup.to_toml())
    assert_projects_like_opencv(Setup.load(tmp_path / "plain.toml"))


def test_the_pose_can_be_left_to_the_setup(tmp_path):
    write_rig(tmp_path)
    setup = load(
        tmp_path, 'path = "rig.yml"\nuse_pose = false', CAMERA_SIZE + POSE + PROJECTOR_SIZE + POSE
    )
    assert setup.camera.position_m == setup.projector.position_m


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"proj_dist": np.array([[-2.0, 0, 0, 0]])}, "proj_dist: at 800×600 pixels, distortion fo"),
        ({"cam_dist": np.zeros((1, 3))}, "cam_dist: holds 3 numbers"),
        ({"cam_dist": np.full((1, 14), 0.001)}, "cam_dist: .* tilted sensor"),
        ({"cam_dist": None}, "holds no camera distortion"),
        ({"cam_int": CAMERA.T.copy()}, r"cam_int: .*must be \[\[fx"),
        ({"cam_int": CAMERA * np.nan}, "cam_int: holds nan"),
        ({"cam_int": "unknown"}, "cam_int: holds 'unknown'"),
        ({"proj_int": None}, "holds no projector matrix"),
        ({"camera_matrix": PROJECTOR}, "camera_matrix: cam_int also gives"),
        ({"rotation": 2 * ROTATION}, "rotation: is not a rotation"),
        ({"rotation": -ROTATION}, "rotation: is not a rotation"),
        ({"translation": None}, "rotation: needs both"),
        ({"distortion_model": "equidistant"}, "distortion_model: the fisheye"),
        ({"fisheye_model": 1}, "fisheye_model: the fisheye"),
        ({"img_shape": np.array([[0.0, 640]])}, "img_shape: 640×0 is not a size"),
    ],
)
def test_a_fault_in_the_file_names_the_file_and_the_field(tmp_path, changes, message):
    write_rig(tmp_path, **changes)
    with pytest.raises(ProcamError, match=f"rig.yml: {message}"):
        load(tmp_path, ONE_FILE)


@pytest.mark.parametrize(
    ("table", "devices", "message"),
    [
        ('path = "rig.yml"', SIZES, "calibration.unit: is missing"),
        ('path = "rig.yml"\nunit = "ft"', SIZES, "calibration.unit: give one of"),
        ('path = "gone.yml"', SIZES, "calibration.path: no such file"),
        ('paht = "rig.yml"', SIZES, "calibration.paht: unknown key; did you mean path?"),
        ("", SIZES, "calibration: give either path"),
        (ONE_FILE, CAMERA_SIZE, "projector.width_px: is missing"),
        (ONE_FILE, CAMERA_SIZE + "[projector]\nwidth_px = 8", "projector.height_px: give both"),
        (ONE_FILE, SIZES + "fov_x_deg = 30", "projector.fov_x_deg: the calibration gives"),
        (ONE_FILE, SIZES + "position_m = [0, 0, 1]", "projector.look_at_m: is missing"),
        (ONE_FILE, CAMERA_SIZE + POSE + PROJECTOR_SIZE + POSE, "calibration: both it and"),
        (ONE_FILE + "camera_size_px = [640, 360]", SIZES, "camera.width_px: 640×480 is not"),
    ],
)
def test_a_fault_in_the_setup_names_the_key(tmp_path, table, devices, message):
    write_rig(tmp_path)
    with pytest.raises(ProcamError, match=re.escape(f"setup.toml: {message}")):
        load(tmp_path, table, devices)


@pytest.mark.parametrize(
    "content", [b"", b"hello", b"\x89PNG\r\n", b"<opencv_storage><a>", b"a: [1, 2", b"- 1\n- 2"]
)
def test_junk_is_refused_in_one_line(tmp_path, content):
    (tmp_path / "rig.yml").write_bytes(content)
    with pytest.raises(ProcamError, match=r"rig\.yml: not [^\n]*$"):
        load(tmp_path, ONE_FILE)
