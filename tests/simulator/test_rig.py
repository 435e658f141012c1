import copy
import subprocess
import sys

import h5py
import numpy as np
import pytest
import torch
from PIL import Image

from procam import ProcamError, Rig, Setup
from procam.simulator import rig as rig_module
from procam.simulator.tracing.settings import TraceSettings

SETUP = """
[projector]
width_px = 24
height_px = 20
fov_x_deg = 26
position_m = [0.04, 0.01, 0.3]
look_at_m = [0, 0, 0]
response = { gamma = [2.1, 2.2, 2.3] }
colour_mixing = [[0.9, 0.1, 0.02], [0.05, 0.9, 0.05], [0.01, 0.1, 0.95]]
black_level = 0.01
vignetting = 0.2

[camera]
width_px = 33
height_px = 25
fov_x_deg = 36
position_m = [-0.02, 0, 0.3]
look_at_m = [0, 0, 0]
blur_sigma_px = 0.7
vignetting = 0.3
white_balance = [1.2, 1.0, 1.1]
full_well_e = 5000
read_noise_e = 4
response = { gamma = 2.2 }

[ambient]
uniform = 0.3

[[objects]]
shape = "corner"
size_m = [0.2, 0.3]
material = { albedo = "paper.png" }

[[objects]]
shape = "sphere"
radius_m = 0.015
position_m = [0, 0, 0.06]
material = { subsurface = "skin1" }
"""


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """Every effect is on, and the texture has been deleted since the trace."""
    folder = tmp_path_factory.mktemp("rig")
    Image.new("RGB", (2, 2), (230, 210, 190)).save(folder / "paper.png")
    (folder / "setup.toml").write_text(SETUP)
    traced = Rig.trace(Setup.load(folder / "setup.toml"), settings=TraceSettings(quality=0.25))
    (folder / "paper.png").unlink()
    return traced


@pytest.fixture
def codes():
    return np.random.default_rng(0).integers(256, size=(7, 20, 24, 3), dtype=np.uint8)


@pytest.fixture
def images(codes):
    return torch.from_numpy(codes).permute(0, 3, 1, 2) / 255


def with_camera(rig, **fields):
    camera = dict(rig.setup.camera) | {"exposure": rig.camera.exposure.item()} | fields
    return Rig(Setup(**dict(rig.setup) | {"camera": camera}), rig.transport, rig.geometry)


def test_layers_add_up_to_the_linear_capture_of_white(rig):
    white = rig.projector.flat(1.0)

    layers = rig.layers(white)

    assert all(layer.mean() > 1e-3 for layer in vars(layers).values())
    linear = rig.camera.response.to_linear(rig(white))
    assert torch.allclose(layers.total.clamp(0, 1), linear, atol=1e-5)


def test_exposure_saturates_one_percent_of_the_lit_area(rig):
    saturated = (rig(rig.projector.flat(1.0))[0].amax(dim=0) == 1).numpy()[rig.geometry.lit]

    assert saturated.mean() == pytest.approx(0.01, abs=1 / saturated.size)


def test_outputs_carry_no_graph_unless_asked(rig, images):
    assert not rig(images).requires_grad
    assert not rig.capture(images.requires_grad_()).requires_grad
    assert rig(images).requires_grad


@pytest.mark.parametrize("effects", ["present", "absent"])
def test_gradients_agree_with_finite_differences(rig, images, effects):
    table = {"table": [0, 0.1, 0.4, 1]}
    absent = {"vignetting": 0, "bayer": "GRBG", "response": table, "white_balance": 1}
    rig = copy.deepcopy(rig if effects == "present" else with_camera(rig, **absent))
    rig.projector.requires_grad_(), rig.camera.requires_grad_()
    # Away from clipping, where there is no derivative.
    images = (0.2 + 0.5 * images[:2]).requires_grad_()
    generator = torch.Generator().manual_seed(0)
    weights = torch.rand(2, 3, 25, 33, generator=generator, dtype=torch.float64)

    def loss():
        return (rig(images) * weights).sum()

    loss().backward()

    parameters = {name: p for name, p in rig.named_parameters() if p.requires_grad}
    assert len(parameters) == 9
    for name, value in ({"images": images} | parameters).items():
        direction, start = torch.rand(value.shape, generator=generator) + 0.5, value.data.clone()
        ends = []
        for step in (1e-3, -1e-3):
            value.data = start + step * direction
            ends.append(loss().item())
        value.data = start
        # Float32 rounding and the table's corners, over a step of 0.001.
        slope = (value.grad * direction).sum().item()
        assert slope == pytest.approx((ends[0] - ends[1]) / 2e-3, rel=0.01), name


@pytest.mark.parametrize("response", ["srgb", {"gamma": 2.2}, {"table": [0, 0, 0.4, 1, 1]}])
@pytest.mark.parametrize(("code", "exposure"), [(0.0, 1.0), (0.0, 0.0), (1.0, 1e3)])
def test_gradients_are_finite_at_black_and_at_saturation(rig, response, code, exposure):
    rig = with_camera(rig, response=response)
    rig.camera.exposure *= exposure
    image = rig.projector.flat(code).requires_grad_()
    parameters = [*rig.projector.requires_grad_().parameters()]
    parameters += rig.camera.requires_grad_().parameters()

    gradients = torch.autograd.grad(rig(image).sum(), [image, *parameters])

    assert all(gradient.isfinite().all() for gradient in gradients)


def test_arrays_and_tensors_give_the_same_capture(rig, codes, images):
    frames = rig.capture(codes, seed=3)

    assert (frames.dtype, frames.shape) == (np.uint8, (7, 25, 33, 3))
    assert np.array_equal(frames, (rig.capture(images, 3) * 255).round().permute(0, 2, 3, 1))
    assert np.array_equal(rig.capture(codes[0], seed=3), frames[0])


def test_gray_flipped_and_read_only_arrays_are_taken(rig, codes):
    gray = codes[0, ::-1, :, 0]
    gray.flags.writeable = False

    assert np.array_equal(rig.capture(gray), rig.capture(np.dstack([gray] * 3)))


@pytest.mark.parametrize(("depth", "dtype", "white"), [(12, np.uint16, 65535), ("float", "f4", 1)])
def test_deeper_cameras_give_deeper_arrays(rig, codes, images, depth, dtype, white):
    rig = with_camera(rig, bit_depth=depth, response="linear")

    frames = rig.capture(codes)

    assert frames.dtype == dtype
    assert frames / white == pytest.approx(rig.capture(images).permute(0, 2, 3, 1), abs=1e-5)


@pytest.mark.parametrize(
    "images",
    [np.zeros((4, 4, 3)), np.zeros((4, 4, 4), np.uint8), torch.full((1, 3, 4, 4), torch.nan)],
)
def test_what_cannot_be_projected_is_refused(rig, images):
    with pytest.raises(ProcamError, match="images: "):
        rig.capture(images)


def test_a_frames_noise_depends_on_its_seed_and_number_alone(rig, codes, monkeypatch):
    together = rig.capture(codes, seed=1)

    assert np.array_equal(rig.capture(codes[4:], seed=1, first_frame=4), together[4:])
    assert (rig.capture(codes[4:], seed=1) != together[4:]).mean() > 0.3
    assert (rig.capture(codes, seed=2) != together).mean() > 0.3
    monkeypatch.setattr(rig_module, "BATCH_PIXELS", (3 * 25 * 33,) * 2)
    monkeypatch.setattr("procam.compute.CACHE_PIXELS", 2 * 25 * 33)
    assert np.array_equal(rig.capture(codes, seed=1), together)


def test_one_and_two_threads_capture_the_same(rig, codes):
    threads, captures = torch.get_num_threads(), []
    for count in (1, 2):
        torch.set_num_threads(count)
        captures.append(rig.capture(np.tile(codes, (9, 1, 1, 1))))
    torch.set_num_threads(threads)

    assert np.array_equal(*captures)


def test_a_saved_rig_keeps_its_fitted_parameters(rig, codes, tmp_path):
    fitted = copy.deepcopy(rig)
    fitted.projector.response.gamma += 0.3
    rig.save(tmp_path / "rig.h5")
    fitted.save(tmp_path / "rig.h5")

    loaded = Rig.load(tmp_path / "rig.h5")

    assert loaded.setup == rig.setup
    assert np.array_equal(loaded.capture(codes), fitted.capture(codes))
    for name, array in vars(rig.geometry).items():
        np.testing.assert_array_equal(getattr(loaded.geometry, name), array, strict=True)


def test_loading_imports_no_renderer(rig, tmp_path):
    rig.save(tmp_path / "rig.h5")
    script = (
        "import sys, procam, procam.datasets.reader\n"
        "rig = procam.Rig.load(sys.argv[1])\n"
        "rig.capture(rig.projector.flat(1.0))\n"
        "sys.exit(sorted({'mitsuba', 'drjit', 'bpy'} & set(sys.modules)) or 0)"
    )

    subprocess.run([sys.executable, "-c", script, tmp_path / "rig.h5"], check=True)


def test_saving_replaces_nothing_but_a_rig(rig, tmp_path):
    (tmp_path / "notes.h5").write_text("mine")

    with pytest.raises(ProcamError, match="not a saved rig"):
        rig.save(tmp_path / "notes.h5")
    assert (tmp_path / "notes.h5").read_text() == "mine"


def flip_bytes(path):
    with h5py.File(path) as file:
        offset = file["truth/depth"].id.get_chunk_info(0).byte_offset
    contents = bytearray(path.read_bytes())
    contents[offset] ^= 1
    path.write_bytes(contents)


def editing(change):
    def edit(path):
        with h5py.File(path, "r+") as file:
            change(file)

    return edit


def claim_a_terabyte(file):
    file.create_dataset("transport/more", (2**40,), "u1", chunks=(2**10,))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "no such file"),
        (lambda path: path.write_text("junk"), "not an HDF5 file"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        (flip_bytes, "damaged"),
        (editing(lambda file: file.attrs.clear()), "not written by procam"),
        (editing(lambda file: file.attrs.modify("format_version", 2)), "upgrade procam"),
        (editing(lambda file: file.pop("camera/exposure")), "damaged"),
        (editing(claim_a_terabyte), "claims more data"),
    ],
)
def test_a_file_that_cannot_be_loaded_gets_one_line(rig, tmp_path, spoil, cause):
    rig.save(tmp_path / "rig.h5")
    spoil(tmp_path / "rig.h5")

    with pytest.raises(ProcamError, match=rf"rig\.h5: .*{cause}") as refusal:
        Rig.load(tmp_path / "rig.h5")
    assert "\n" not in str(refusal.value)


def test_an_unknown_renderer_or_device_is_refused(rig):
    with pytest.raises(ProcamError, match="mitsuba or cycles"):
        rig.with_renderer("povray")
    with pytest.raises(ProcamError, match="choose from cpu"):
        Rig.trace(rig.setup, device="cuda:99")
