"""Objects and materials as users type them."""

import csv

import pytest
from PIL import Image

from procam.errors import ProcamError
from procam.simulator.setup import Setup
from procam.simulator.setup.materials import MEASURED_MEDIA, Material

DEVICE = (
    "width_px = 8\nheight_px = 8\nfov_x_deg = 30\nposition_m = [0, 0, 2]\nlook_at_m = [0, 0, 0]"
)
BALL = 'shape = "sphere"\nradius_m = 1\n'


def typed(folder, text):
    path = folder / "rig.toml"
    path.write_text(f"[projector]\n{DEVICE}\n[camera]\n{DEVICE}\n[[objects]]\n{text}\n")
    return path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'shape = "sphere"\nraduis_m = 1',
            "objects[0].raduis_m: unknown key; did you mean radius_m?",
        ),
        ('shape = "box"\nsize_m = [1, -1, 1]', "objects[0].size_m[1]: should be greater than 0"),
        ('shape = "sphere"\nradius_m = nan', "objects[0].radius_m"),
        ('shape = "sphere"\nradius_m = 1e30', "objects[0].radius_m"),
        ('shape = "ball"\nradius_m = 1', "'sphere'"),
        ("radius_m = 1", "'shape' is missing"),
        ('shape = "Box"', "objects[0].shape: should be one of 'rectangle'"),
        (BALL + "gloss = 0.1", "objects[0].gloss: unknown key; it belongs inside material"),
        (BALL + 'rig = "coaxial"', "objects[0].rig: unknown key; it belongs at the top"),
        (BALL + "size_m = [1, 1]", "the keys here are position_m, rotation_deg, material, shape"),
        (BALL + "ROTATION = [0, 0, 1]", "did you mean rotation_deg?"),
        (BALL + "material.albedo = { pattern = 'dots', sead = 1 }", "did you mean seed?"),
        (BALL + 'material = "marble"', "material: should be a table"),
        (BALL + "position_m = 1", "position_m: should be a list"),
        (BALL + "[ambient.lamps]\nbrightness = 1", "write [[ambient.lamps]]"),
        (BALL + r'material.albedo = "art\table.png"', "write paths with /"),
        (BALL + r'material.albedo = "art\wall.png"', "write paths with /"),
        (BALL + r'material.albedo = "C:\Users\wall.png"', "write paths with /"),
        ('shape = "mesh"\npath = "spot.obj"', "objects[0].path: no such file"),
        (BALL + 'material = { albedo = "wall.png" }', "objects[0].material.albedo: no such file"),
        (BALL + "material = { albedo = [255, 0, 0] }", "material.albedo[0]: should be less than"),
        (BALL + "material = { rougness = 0.1 }", "did you mean roughness?"),
        (BALL + 'material = { subsurface = "jade" }', "no medium named 'jade'; choose from apple"),
        (BALL + "material = { translucency = 0.5 }", "translucency needs a medium"),
        (BALL + 'material = { metal = true, subsurface = "marble" }', "lower gloss"),
        (BALL + 'material = { albedo = { pattern = "plaid" } }', "'stripes'"),
    ],
)
def test_a_mistake_names_the_file_and_the_field_in_one_line(tmp_path, text, message):
    with pytest.raises(ProcamError) as raised:
        Setup.load(typed(tmp_path, text))
    assert str(raised.value).startswith(f"{tmp_path / 'rig.toml'}: ")
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_path_is_relative_to_the_setups_file(tmp_path):
    Image.new("RGB", (1, 1)).save(tmp_path / "wall.png")
    setup = Setup.load(typed(tmp_path, BALL + 'material = { albedo = "wall.png" }'))
    assert setup.objects[0].material.albedo == (tmp_path / "wall.png").resolve()


def test_the_measured_media_are_those_of_jensen_et_al(shared_data):
    with (shared_data / "colour" / "subsurface_jensen2001.csv").open() as file:
        _, *rows = csv.reader(file)
    assert {name: tuple(map(float, values)) for name, *values in rows} == {
        name: (*medium.scattering_per_mm, *medium.absorption_per_mm)
        for name, medium in MEASURED_MEDIA.items()
    }


def test_the_lobes_share_out_all_the_light():
    material = Material(gloss=0.2, subsurface="marble", translucency=0.75)
    weights = (material.gloss_weight, material.transmission_weight, material.diffuse_weight)
    assert weights == pytest.approx((0.2, 0.6, 0.2))


def test_a_binary_file_is_not_to_be_saved_as_text(tmp_path):
    (tmp_path / "wall.h5").write_bytes(b"\x89HDF\r\n")
    with pytest.raises(ProcamError, match=r"wall\.h5: not a TOML file"):
        Setup.load(tmp_path / "wall.h5")
