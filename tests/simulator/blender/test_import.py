import json
import os
import re

import numpy as np
import pytest
from PIL import Image

from procam.errors import ProcamError
from procam.simulator.scene.build import build_scene
from procam.simulator.scene.triangles import area_vectors
from procam.simulator.setup import Setup

pytestmark = [pytest.mark.blender, pytest.mark.filterwarnings("ignore:.*only approximates")]

TEXELS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [188, 188, 188]]], np.uint8)

# A room as an artist would leave it, in units of 10 cm.
ROOM = """
    import json, os
    from bpy_extras.object_utils import world_to_camera_view
    from mathutils import Vector

    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene, ops = bpy.context.scene, bpy.ops
    scene.unit_settings.scale_length = 0.1
    scene.render.resolution_x, scene.render.resolution_y = 96, 128
    scene.render.resolution_percentage, scene.render.pixel_aspect_y = 50, 1.25

    def material(name):
        made = bpy.data.materials.new(name)
        bpy.context.object.data.materials.append(made)
        return made.node_tree, made.node_tree.nodes["Principled BSDF"]

    ops.mesh.primitive_plane_add(size=8, rotation=(1.5707963, 0, 0))
    tree, shader = material("Poster")
    shader.inputs["Specular IOR Level"].default_value = 0
    image, mapping, uv, reroute = map(
        tree.nodes.new,
        ["ShaderNodeTexImage", "ShaderNodeMapping", "ShaderNodeTexCoord", "NodeReroute"],
    )
    image.image = bpy.data.images.load(os.path.abspath("poster.png"))
    mapping.inputs["Scale"].default_value = (3, 1, 1)
    tree.links.new(uv.outputs["UV"], mapping.inputs[0])
    tree.links.new(mapping.outputs[0], image.inputs[0])
    tree.links.new(image.outputs[0], reroute.inputs[0])
    tree.links.new(reroute.outputs[0], shader.inputs["Base Color"])

    ops.mesh.primitive_cube_add(size=1, location=(1, -2, 3))
    cube = bpy.context.object
    cube.scale = (-1, 2, 1)
    tree, shader = material("Stone")
    tree.links.new(tree.nodes.new("ShaderNodeTexVoronoi").outputs[1], shader.inputs["Base Color"])
    shader.inputs["Coat Weight"].default_value = 1
    modifier = cube.modifiers.new("Finer", "SUBSURF")
    modifier.subdivision_type, modifier.levels, modifier.render_levels = "SIMPLE", 0, 1

    ops.mesh.primitive_ico_sphere_add(subdivisions=1, location=(-2, -2, 0))
    ops.object.shade_smooth()
    tree, shader = material("Wax")
    shader.inputs["Subsurface Weight"].default_value = 1
    ops.object.text_add(location=(0, -1, -3))
    ops.mesh.primitive_cube_add(size=500)
    bpy.context.object.hide_render = True

    ops.object.camera_add(location=(2, -15, 1), rotation=(1.5, 0.1, 0.2))
    scene.camera = camera = bpy.context.object
    camera.data.lens, camera.data.shift_x, camera.data.shift_y = 30, 0.1, -0.05
    ops.object.camera_add(location=(-2, -12, 0), rotation=(1.6, 0, -0.1))
    beamer = bpy.context.object
    beamer.name, beamer.hide_render = "Beamer", True
    beamer.data.sensor_fit, beamer.data.shift_y = "VERTICAL", 0.3
    ops.object.light_add(type="SPOT", location=(0, -10, 0), rotation=(1.5707963, 0, 0))
    bpy.context.object.name, bpy.context.object.data.energy = "Projector", 400 * 3.14159265**2
    ops.object.light_add(type="SUN")

    bpy.context.view_layer.update()
    point = Vector((1.5, -2, 2))
    seen = {"camera": world_to_camera_view(scene, camera, point)[:2]}
    scene.render.pixel_aspect_y = 1
    seen["projector"] = world_to_camera_view(scene, beamer, point)[:2]
    scene.render.pixel_aspect_y = 1.25
    json.dump(seen, open("seen.json", "w"))

    def mark(name):
        return f"open({os.path.abspath(name + '.ran')!r}, 'w').close()"

    script = bpy.data.texts.new("startup.py")
    script.write(mark("script"))
    script.use_module = True
    cube.driver_add("rotation_euler", 0).driver.expression = mark("driver") + " or 0"
    ops.wm.save_as_mainfile(filepath=os.path.abspath("my room.blend"), relative_remap=True)
    ops.file.make_paths_relative()
    bpy.data.scenes.new("Other")
    ops.wm.save_as_mainfile(filepath=os.path.abspath("two.blend"))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, in_blender):
    folder = tmp_path_factory.mktemp("room")
    Image.fromarray(TEXELS).save(folder / "poster.png")
    in_blender(ROOM, folder)
    return folder


def load(folder, text, name="my room.blend"):
    (folder / "setup.toml").write_text(f'[blend]\npath = "{name}"\n{text}')
    return Setup.load(folder / "setup.toml")


@pytest.fixture(scope="module")
def room(folder):
    with pytest.warns(UserWarning, match="approximates") as caught:
        setup = load(folder, 'projector = "Beamer"\n[camera]\nvignetting = 0.2')
    return setup, build_scene(setup), "\n".join(str(warning.message) for warning in caught)


def test_scripts_and_drivers_do_not_run(folder, room, in_blender):
    assert not list(folder.glob("*.ran"))
    # The file is live: Blender runs it when it is trusted.
    in_blender("bpy.ops.wm.open_mainfile(filepath='my room.blend', use_scripts=True)", folder)
    assert {path.stem for path in folder.glob("*.ran")} == {"script", "driver"}


def test_both_devices_see_a_point_where_blender_does(folder, room):
    seen = json.loads((folder / "seen.json").read_text())
    for name, (across, up) in seen.items():
        pixel = getattr(room[0], name).lens().project([0.15, 0.2, 0.2])
        # Blender works in float32.
        np.testing.assert_allclose(pixel + 0.5, [48 * across, 64 * (1 - up)], atol=1e-3)
    assert room[0].camera.vignetting == 0.2
    assert room[0].ambient.is_dark


def test_geometry_is_what_blender_would_render_in_metres_with_y_up(room):
    _poster, stone, wax, letters = (part.triangles for part in room[1])
    np.testing.assert_allclose(stone.vertices_m.min(axis=0), [0.05, 0.25, 0.1], atol=1e-6)
    np.testing.assert_allclose(stone.vertices_m.max(axis=0), [0.15, 0.35, 0.3], atol=1e-6)
    assert len(stone.faces) == 6 * 4 * 2
    # It is mirrored, yet faces outward.
    outward = stone.vertices_m[stone.faces[:, 0]] - (0.1, 0.3, 0.2)
    assert (np.sum(area_vectors(stone.vertices_m, stone.faces) * outward, axis=1) > 0).all()
    np.testing.assert_allclose(wax.normals, 10 * (wax.vertices_m - (-0.2, 0, 0.2)), atol=1e-3)
    assert len(letters.faces) == len(np.unique(letters.vertices_m[letters.faces], axis=0))


def test_an_image_texture_keeps_its_colours_and_its_place(room):
    poster = room[1][0]
    np.testing.assert_allclose(poster.albedo[0], [[1, 0, 0], [0, 1, 0]], atol=1e-6)
    np.testing.assert_allclose(poster.albedo[1, 1], 0.5029, atol=1e-4)
    wanted = poster.triangles.vertices_m[:, :2] / 0.8 * (3, -1) + (1.5, 0.5)
    np.testing.assert_allclose(poster.triangles.uv, wanted, atol=1e-6)
    assert poster.material.diffuse_weight == 1


def test_each_material_that_is_only_approximated_is_named(room):
    assert re.search("'Stone': .*no Coat Weight.*Voronoi", room[2])
    assert re.search("'Wax': .*a medium fitted", room[2])
    assert "Poster" not in room[2]
    assert room[1][2].material.transmission_weight == pytest.approx(0.96)


def test_a_spot_light_is_a_projector_and_the_setup_file_has_the_last_word(folder):
    text = """
        materials.Stone = { albedo = 0.3, subsurface = "marble" }
        materials.Poster = { gloss = 0.2 }
        [projector]
        width_px = 40
        height_px = 30
        [[objects]]
        shape = "sphere"
        radius_m = 0.1
    """
    with pytest.warns(UserWarning, match="room") as caught:
        setup = load(folder, text)
    said = "\n".join(str(warning.message) for warning in caught)

    assert "'Sun' is not a point light" in said
    assert "Stone" not in said
    assert setup.projector.brightness == pytest.approx(1, rel=1e-5)
    corner = setup.projector.lens().directions(0, 0)
    assert np.degrees(np.arccos(1 / np.linalg.norm(corner))) == pytest.approx(45 / 2, abs=1e-3)
    ball, poster, stone = setup.objects[:3]
    assert (ball.shape, poster.material.gloss, stone.material.albedo) == ("sphere", 0.2, (0.3,) * 3)
    assert poster.material.albedo.is_relative_to(os.environ["XDG_CACHE_HOME"])
    assert Setup.model_validate_json(setup.model_dump_json()) == setup


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ('camera = "Cam"', "my room.blend", "no camera named 'Cam'.*'Beamer'"),
        ("materials.Glass = {}", "my room.blend", "nothing uses 'Glass'.*'Stone'"),
        ("", "two.blend", "set blend.scene to one of its scenes: 'Other', 'Scene'"),
        ('scene = "Other"', "two.blend", "holds no mesh"),
    ],
)
def test_a_wrong_name_lists_the_right_ones(folder, text, name, message):
    with pytest.raises(ProcamError, match=f"{name}: .*{message}"):
        load(folder, text, name)


def test_a_texture_that_did_not_travel_with_the_file_is_named(folder, tmp_path):
    (tmp_path / "two.blend").write_bytes((folder / "two.blend").read_bytes())
    with pytest.raises(ProcamError, match=f"cannot read the image {tmp_path}/poster.png"):
        load(tmp_path, 'scene = "Scene"', "two.blend")


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_junk_or_truncated_file_gets_a_clear_error(folder, tmp_path, share):
    whole = (folder / "my room.blend").read_bytes()
    (tmp_path / "junk.blend").write_bytes(whole[: int(share * len(whole))] + b"junk")
    with pytest.raises(ProcamError, match=r"junk\.blend: not a \.blend file"):
        Setup.load(tmp_path / "junk.blend")
