from procam.benchmark.suites import find_suite

SUITE = """
[suite]
name = "lab"
version = 1

[setups.wall]
rig = "coaxial"
calibration.camera = "camera.yml"
objects = [{ shape = "rectangle", size_m = [1, 1] }]

[setups.wall.projector]
width_px = 32
height_px = 32
fov_x_deg = 20
position_m = [0, 0, 2]
look_at_m = [0, 0, 0]
"""


def test_a_suites_setup_may_be_calibrated(tmp_path):
    lens = "size: [64, 48]\nK: [90, 0, 31, 0, 88, 25, 0, 0, 1]\nD: [0, 0, 0, 0]\n"
    (tmp_path / "camera.yml").write_text(lens)
    (tmp_path / "lab.toml").write_text(SUITE)
    camera = find_suite(tmp_path / "lab.toml").setups["wall"].camera
    assert (camera.width_px, camera.intrinsics[0]) == (64, (90, 0, 31))
