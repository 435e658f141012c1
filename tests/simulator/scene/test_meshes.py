import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.ndimage import map_coordinates

from procam.errors import ProcamError

MARBLE = {"subsurface": "marble"}
QUAD = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
FACE = "f 1/1 2/2 3/3 4/4\n"
GRAY_128 = 0.21586  # sRGB code 128, in linear light


@pytest.fixture
def load(build):
    return lambda path, **fields: build({"shape": "mesh", "path": path} | fields)


@pytest.fixture
def papered(tmp_path):
    """A square whose texture is red above and gray below."""
    texels = np.repeat(np.uint8([[(255, 0, 0)], [(128, 128, 128)]]), 8, axis=0)
    Image.fromarray(texels).save(tmp_path / "my paper.png")
    (tmp_path / "a.mtl").write_text("newmtl paper\nKd 0.8 0.8 0.8\nmap_Kd my paper.png\n")
    (tmp_path / "a.obj").write_text(f"mtllib a.mtl\n{QUAD}usemtl paper\n{FACE}")
    return tmp_path / "a.obj"


def welded(part):
    return trimesh.Trimesh(part.triangles.vertices_m, part.triangles.faces)


def inside_faces(part, weights=(1 / 3, 1 / 3, 1 / 3)):
    """A point in each face, and the bilinear albedo there."""
    mesh = part.triangles
    u, v = (weights @ mesh.uv[mesh.faces] * part.albedo.shape[1::-1] - 0.5).T
    channels = np.moveaxis(part.albedo, 2, 0)
    colours = [map_coordinates(c, [v, u], order=1, mode="grid-wrap") for c in channels]
    return weights @ mesh.vertices_m[mesh.faces], np.stack(colours, axis=1)


@pytest.mark.parametrize(("name", "faces"), [("control_mesh", 372), ("low_resolution", 1654)])
def test_spot_is_closed_and_scaled(load, shared_data, name, faces):
    path = shared_data / "meshes" / f"spot_{name}.obj"
    (part,) = load(path, scale=0.05, material=MARBLE)
    listed = [line.split()[1:] for line in path.read_text().splitlines() if line.startswith("v ")]
    assert len(part.triangles.faces) == faces
    assert welded(part).is_volume
    assert welded(part).extents == pytest.approx(0.05 * np.ptp(np.array(listed, float), axis=0))
    (bumpy,) = load(path, material=MARBLE | {"bump": {"height_m": 0.01, "size_m": 0.3}})
    assert welded(bumpy).is_volume


@pytest.mark.parametrize("suffix", ["obj", "PLY", "stl", "glb", "gltf"])
def test_every_format_gives_the_same_box(load, tmp_path, suffix):
    trimesh.Scene(trimesh.creation.box((1, 2, 3))).export(tmp_path / f"my box.{suffix}")
    (part,) = load(tmp_path / f"my box.{suffix}", material=MARBLE)
    assert welded(part).volume == pytest.approx(6)
    assert np.abs(part.triangles.normals).max(axis=1) == pytest.approx(1)
    assert part.albedo.tolist() == [[[1, 1, 1]]]


@pytest.mark.parametrize(
    "text",
    [
        "v\t0\t0\t0\n  v 2 0 0 # note\nv 0 3 0\n\tf 1 2 \\\n3\n",
        "v 0 0 0\rv 2 0 0\rv 0 3 0\rf 1 2 3\r",
        "v 0 0 0\nv 1 0 0\nv 0 2 0\nf -3 -2 -1\nv 0 0 1\nv 2 0 1\nv 0 2 1\nf -3 -2 -1\n",
        "v 0 0 0\nv 2 0 0\nv 2 1 0\nv 1 1 0\nv 1 2 0\nv 0 2 0\nf 3 4 5 6 1 2\n",
    ],
    ids=["spacing", "old-mac", "relative", "concave"],
)
def test_every_way_of_writing_an_obj_gives_its_area(load, tmp_path, text):
    (tmp_path / "a.obj").write_bytes(text.encode())
    assert welded(*load(tmp_path / "a.obj")).area == pytest.approx(3)


@pytest.mark.parametrize(
    ("suffix", "options"), [("stl", {}), ("glb", {}), ("ply", {}), ("ply", {"encoding": "ascii"})]
)
def test_a_file_cut_short_is_refused(load, tmp_path, suffix, options):
    whole = trimesh.creation.icosphere(1).export(file_type=suffix, **options)
    (tmp_path / f"a.{suffix}").write_bytes(whole[:-120])
    with pytest.raises(ProcamError, match=r"copy.* it again"):
        load(tmp_path / f"a.{suffix}")


def test_normals_are_the_files_unless_a_crease_angle_is_given(load, tmp_path):
    (tmp_path / "a.obj").write_text(f"{QUAD}vn 0.6 0 0.8\nf 1/1/1 2/2/1 3/3/1 4/4/1\n")
    assert load(tmp_path / "a.obj")[0].triangles.normals[0] == pytest.approx((0.6, 0, 0.8))
    assert load(tmp_path / "a.obj", crease_deg=30)[0].triangles.normals[0].tolist() == [0, 0, 1]


def test_a_ball_without_normals_is_shaded_round(load, tmp_path):
    trimesh.creation.icosphere(2).export(tmp_path / "ball.stl")
    mesh = load(tmp_path / "ball.stl")[0].triangles
    # Its faces' own normals are off by up to 0.18.
    np.testing.assert_allclose(mesh.normals, mesh.vertices_m, atol=0.02)


@pytest.mark.parametrize("suffix", ["obj", "glb"])
def test_a_texture_is_upright_and_linear(load, papered, suffix):
    if suffix == "glb":
        mesh = trimesh.load_mesh(papered)
        paper = trimesh.visual.material.PBRMaterial(baseColorTexture=mesh.visual.material.image)
        mesh.visual.material = paper
        mesh.export(papered.with_suffix(".glb"))
    points, colours = inside_faces(*load(papered.with_suffix(f".{suffix}")))
    assert colours[points[:, 1].argmax()] == pytest.approx((1, 0, 0))
    assert colours[points[:, 1].argmin()] == pytest.approx([GRAY_128] * 3, abs=1e-5)


def test_files_saved_on_windows_read_alike(load, papered):
    (clean,) = load(papered)
    for path in (papered, papered.with_suffix(".mtl")):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    (saved,) = load(papered)
    assert np.array_equal(saved.triangles.vertices_m, clean.triangles.vertices_m)
    assert np.array_equal(saved.albedo, clean.albedo)


@pytest.mark.parametrize("lost", ["a.mtl", "my paper.png"])
def test_a_lost_companion_is_named_unless_the_albedo_is_given(load, papered, lost):
    papered.with_name(lost).unlink()
    with pytest.raises(ProcamError, match=f"names {lost}.*material.albedo"):
        load(papered)
    assert load(papered, material={"albedo": 0.5})[0].albedo.tolist() == [[[0.5] * 3]]


def test_each_material_of_a_file_keeps_its_colour(load, tmp_path):
    (tmp_path / "a.mtl").write_text("newmtl red\nKd 1 0 0\nnewmtl blue\nKd 0 0 0.6\n")
    faces = "usemtl red\nf 1 2 3\nusemtl blue\nf 1 3 4\n"
    (tmp_path / "a.obj").write_text(f"mtllib a.mtl\n{QUAD}{faces}")
    colours = sorted(part.albedo.ravel().tolist() for part in load(tmp_path / "a.obj"))
    np.testing.assert_allclose(colours, [(0, 0, 0.6), (1, 0, 0)], atol=1e-6)


def test_coordinates_without_a_material_give_plain_gray(load, tmp_path):
    (tmp_path / "a.obj").write_text(QUAD + FACE)
    assert load(tmp_path / "a.obj")[0].albedo.ravel() == pytest.approx([0.8] * 3)


@pytest.mark.parametrize(("suffix", "level"), [("ply", GRAY_128), ("glb", 128 / 255)])
def test_vertex_colours_blend_linearly(load, tmp_path, suffix, level):
    mesh = trimesh.creation.box(bounds=[(0, 0, 0), (1, 1, 1)])
    mesh.visual.vertex_colors = (128 * mesh.vertices).astype(np.uint8)
    mesh.export(tmp_path / f"a.{suffix}")
    points, colours = inside_faces(*load(tmp_path / f"a.{suffix}"), weights=(0.2, 0.3, 0.5))
    np.testing.assert_allclose(colours, level * points, atol=1e-5)


def test_gltf_nodes_are_placed_and_a_mirrored_one_still_winds_outward(load, tmp_path):
    scene = trimesh.Scene()
    mirrored = np.diag([-2.0, 1, 1, 1]) + np.eye(4, k=3) * 5
    scene.add_geometry(trimesh.creation.box(), transform=mirrored)
    scene.export(tmp_path / "a.glb")
    mesh = welded(*load(tmp_path / "a.glb"))
    assert (*mesh.bounds[:, 0], mesh.volume) == pytest.approx((4, 6, 2))


@pytest.mark.parametrize("flipped", [slice(None), slice(0, 5)])
def test_a_translucent_mesh_is_wound_outward(load, tmp_path, flipped):
    box = trimesh.creation.box()
    box.faces[flipped] = box.faces[flipped, ::-1]
    box.export(tmp_path / "a.ply")
    (part,) = load(tmp_path / "a.ply", material=MARBLE)
    assert welded(part).is_volume
    assert (np.sum(part.triangles.normals * part.triangles.vertices_m, axis=1) > 0).all()


def test_an_open_mesh_cannot_hold_a_medium(load, tmp_path):
    box = trimesh.creation.box()
    trimesh.Trimesh(box.vertices, box.faces[1:]).export(tmp_path / "a.stl")
    with pytest.raises(ProcamError, match=r"objects\[0\]: .*closed surface.*open along 3 edges"):
        load(tmp_path / "a.stl", material=MARBLE)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.obj", "", "holds no triangles"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\n", "holds no triangles"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n", "not readable as obj"),
        ("a.obj", "v 0 0 nan\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "not finite"),
        ("a.glb", "junk", "not readable as glb"),
        ("a.ply", "junk", "not readable as ply"),
        ("a.fbx", "junk", "export it as one of obj"),
    ],
)
def test_a_bad_file_is_named_in_one_line(load, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(ProcamError, match=f"{name}: .*{message}") as raised:
        load(tmp_path / name)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("lines", "colour"),
    [
        ("Kd 0.3", (0.3, 0.3, 0.3)),
        ("Ka 0\nKd 0.2 0.4 0.6\nKs 0", (0.2, 0.4, 0.6)),
        ("\tKd 0.2 0.4 0.6 # blue", (0.2, 0.4, 0.6)),
        ("Kd 0.005 0.001 0.5", (0.005, 0.001, 0.5)),
    ],
)
def test_every_way_of_writing_an_mtl_gives_its_colour(load, papered, lines, colour):
    papered.with_suffix(".mtl").write_text(f"# by hand\n\nnewmtl paper\n{lines}\n")
    assert load(papered)[0].albedo[0, 0] == pytest.approx(colour)


def test_materials_named_as_3ds_max_does_stay_apart(load, tmp_path):
    colours = "newmtl Material #25\nKd 1 0 0\nnewmtl Material #26 # blue\nKd 0 0 1\n"
    faces = "usemtl Material #25 # red\nf 1 2 3\n  usemtl Material #26\nf 1 3 4\n"
    (tmp_path / "a #1.mtl").write_text(colours)
    (tmp_path / "a.obj").write_text(f"mtllib a #1.mtl\n{QUAD}{faces}")
    found = sorted(part.albedo[0, 0].tolist() for part in load(tmp_path / "a.obj"))
    assert found == [[0, 0, 1], [1, 0, 0]]
