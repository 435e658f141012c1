"""Files with the keys and shapes of the authors' checkpoints, which are typed out here."""

import os
import re

import pytest
import torch
from torch.nn import functional

from procam import ProcamError
from procam.baselines import checkpoints
from procam.baselines.checkpoints import Checkpoint
from procam.baselines.compensation.cmpst import CmpStNet
from procam.baselines.compensation.compenhr import CompenHRNet
from procam.baselines.compensation.compennest import CompenNeSt
from procam.baselines.compensation.pretrained import frozen_enlarger, initial_compennest
from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.registry import METHODS, find_method, read_weights
from procam.baselines.shared import Shared
from procam.baselines.training import Training

# Key, C for a convolution or T for a transposed one, channels in, channels out, kernel.
GA_NET = """conv1 C 2 32 7; conv2 C 32 64 3; conv31 C 64 64 7; conv32 C 64 128 3; conv33 C 128 64 3;
    conv3f C 64 64 1; trans2 T 64 64 4; conv3 C 64 32 3; conv2f C 32 32 1; trans1 T 32 2 4"""
WARPING_NET = "0 C 2 32 3; 2 C 32 64 3; 4 T 64 32 2; 6 T 32 2 2"
TRUNK = "skipConv22 C 64 64 3; conv3 C 64 128 3; conv4 C 128 256 3; conv5 C 256 128 3"
PA_NET = f"""{TRUNK}; pa1.conv1 C 48 48 1; pa2.conv1 C 48 48 1; skipConv11 C 48 48 1;
    skipConv12 C 48 48 3; skipConv13 C 48 48 3; conv1 C 48 48 3; skipConv21 C 48 64 1;
    conv2 C 48 64 3; transConv1 T 128 64 2; transConv2 T 64 48 2; conv6 C 48 48 3"""
COMPEN_NEST = f"""{TRUNK}; skipConv11 C 3 3 1; skipConv12 C 3 3 3; skipConv13 C 3 3 3;
    conv1 C 3 32 3; skipConv21 C 32 64 1; conv2 C 32 64 3; transConv1 T 128 64 3;
    transConv2 T 64 32 2; conv6 C 32 3 3"""
RLFN_ENDS = "conv_1 C 3 52 3; conv_2 C 52 52 3; upsampler.0 C 52 48 3"
RLFN_BLOCK = """c1_r C 52 52 3; c2_r C 52 52 3; c3_r C 52 52 3; c5 C 52 52 1; esa.conv1 C 52 16 1;
    esa.conv2 C 16 16 3; esa.conv3 C 16 16 3; esa.conv_f C 16 16 1; esa.conv4 C 16 52 1"""


@pytest.fixture(scope="module")
def layers(reference_weight):
    def build(table, prefix=""):
        shapes = {}
        for key, kind, *numbers in map(str.split, table.split(";")):
            into, out, kernel = map(int, numbers)
            channels = (out, into) if kind == "C" else (into, out)
            shapes[f"{prefix}{key}.weight"] = *channels, kernel, kernel
            shapes[f"{prefix}{key}.bias"] = (out,)
        return {key: reference_weight(key, shape) for key, shape in shapes.items()}

    return build


@pytest.fixture(scope="module")
def rlfn_state(layers):
    blocks = (layers(RLFN_BLOCK, f"block_{number}.") for number in range(1, 7))
    return layers(RLFN_ENDS) | {key: value for block in blocks for key, value in block.items()}


def saved_in_parallel(state, path, **options):
    torch.save({f"module.{key}": value for key, value in state.items()}, path, **options)
    return path


def given(**files):
    """Data without a frame, so nothing can be trained."""
    shared = Shared(weights=read_weights(files, METHODS.values()))
    return CompensationData([], [], None, None, (64, 64), Training(shared=shared))


@pytest.mark.parametrize(
    ("name", "build", "side", "warp", "warp_layers", "photometric", "photometric_layers"),
    [
        ("compenhr", CompenHRNet, 5, "ga_net", GA_NET, "pa_net", PA_NET),
        ("cmpst", CmpStNet, 6, "warping_net", WARPING_NET, "compen_nest", COMPEN_NEST),
    ],
    ids=["compenhr", "cmpst"],
)
def test_a_whole_model_loads_and_gives_the_authors_outputs(
    name,
    build,
    side,
    warp,
    warp_layers,
    photometric,
    photometric_layers,
    layers,
    reference_weight,
    reference,
    tmp_path,
):
    axis = torch.linspace(0, 1, side)
    state = {
        f"{warp}.affine_mat": reference_weight("affine_mat", (1, 2, 3)),
        f"{warp}.theta": reference_weight(f"{warp}.theta", (1, side**2 + 2, 2)),
        f"{warp}.ctrl_pts": torch.cartesian_prod(axis, axis).flip(1),
        **layers(warp_layers, f"{warp}.grid_refine_net."),
        **layers(photometric_layers, f"{photometric}."),
    }
    network = build(torch.zeros(1, 2, 3), (72, 96), (64, 64))

    Checkpoint.read(saved_in_parallel(state, tmp_path / "model.pth")).load_into(network)

    output = network.predictor(reference["surface"])(reference["capture"])
    # float32 rounding of the grid, times the slope of a noise image.
    torch.testing.assert_close(output, reference[f"{name}_output"], atol=1e-4, rtol=0)


def test_a_compennest_file_in_the_old_format_replaces_self_initialisation(layers, tmp_path):
    state = layers(COMPEN_NEST)
    path = saved_in_parallel(state, tmp_path / "init.pth", _use_new_zipfile_serialization=False)
    data = given(compennest=path)

    torch.testing.assert_close(dict(initial_compennest(data).state_dict()), state)
    [stage] = find_method("cmpst-hr").stages(10, data.training.shared.weights)
    assert len(state) == 26
    assert stage.source.startswith("CompenNeSt loaded from init.pth (SHA-256 ")
    assert not stage.shortfall


def literal_rlfn(state, images):
    def layer(key, x, stride=1):
        weight = state[f"{key}.weight"]
        padding = weight.shape[-1] // 2 if stride == 1 else 0
        return functional.conv2d(x, weight, state[f"{key}.bias"], stride, padding)

    u = first = layer("conv_1", images)
    for block in (f"block_{number}" for number in range(1, 7)):
        chain = u
        for key in "c1_r", "c2_r", "c3_r":
            chain = functional.leaky_relu(layer(f"{block}.{key}", chain), 0.05)
        v = layer(f"{block}.c5", chain + u)
        q = layer(f"{block}.esa.conv1", v)
        pooled = functional.max_pool2d(layer(f"{block}.esa.conv2", q, 2), kernel_size=7, stride=3)
        r = functional.interpolate(
            layer(f"{block}.esa.conv3", pooled), v.shape[2:], mode="bilinear", align_corners=False
        )
        u = v * layer(f"{block}.esa.conv4", r + layer(f"{block}.esa.conv_f", q)).sigmoid()
    return functional.pixel_shuffle(layer("upsampler.0", layer("conv_2", u) + first), 4)


def test_an_rlfn_file_is_run_on_values_up_to_255(rlfn_state, tmp_path):
    torch.save(rlfn_state, tmp_path / "rlfn_x4.pth")
    data = given(rlfn=tmp_path / "rlfn_x4.pth")
    images = torch.rand(1, 3, 15, 30, generator=torch.Generator().manual_seed(0))

    output = frozen_enlarger(data).double()(images.double())

    in_double = {key: value.double() for key, value in rlfn_state.items()}
    torch.testing.assert_close(output, literal_rlfn(in_double, images.double() * 255) / 255)
    stage = find_method("cmpst-sr").stages(10, data.training.shared.weights)[1]
    assert len(rlfn_state) == 114
    assert stage.source.startswith("RLFN loaded from rlfn_x4.pth")
    assert not stage.shortfall


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda state: {"model": state}, "is not a state dictionary"),
        (lambda state: state["conv6.bias"], "is not a state dictionary"),
        (lambda state: {}, "has no skipConv11.weight; name a checkpoint of CompenNeSt"),
        (lambda state: state | {"conv7.bias": torch.zeros(3)}, "also holds 'conv7.bias'"),
        (lambda state: state | {"conv6.bias": torch.zeros(4)}, "shape (4,), not (3,)"),
        (lambda state: state | {"conv6.bias": torch.zeros(3) / 0}, "does not hold finite floats"),
    ],
)
def test_a_wrong_file_is_named_and_changes_no_weight(layers, tmp_path, change, cause):
    torch.save(change(layers(COMPEN_NEST)), tmp_path / "wrong.pth")
    network = CompenNeSt()
    before = network.conv1.weight.clone()

    with pytest.raises(ProcamError, match=rf"wrong\.pth: .*{re.escape(cause)}"):
        Checkpoint.read(tmp_path / "wrong.pth").load_into(network)
    assert torch.equal(network.conv1.weight, before)


@pytest.mark.parametrize("kept", [0, 1, 100, -100])
def test_a_truncated_file_is_named(layers, tmp_path, kept):
    path = saved_in_parallel(layers(WARPING_NET), tmp_path / "cut.pth")
    path.write_bytes(path.read_bytes()[:kept])

    with pytest.raises(ProcamError, match=r"cut\.pth: is damaged"):
        Checkpoint.read(path)


def test_a_file_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"conv1.weight": MakesAFolder()}, tmp_path / "code.pth")

    with pytest.raises(ProcamError, match="holds more than tensors"):
        Checkpoint.read(tmp_path / "code.pth")
    assert not (tmp_path / "ran").exists()


def test_missing_huge_swapped_and_unused_files_are_refused(rlfn_state, tmp_path, monkeypatch):
    path = saved_in_parallel(rlfn_state, tmp_path / "rlfn.pth")

    with pytest.raises(ProcamError, match="no such file"):
        given(rlfn=tmp_path)
    with pytest.raises(ProcamError, match="name a checkpoint of CompenNeSt"):
        given(compennest=path)
    with pytest.raises(ProcamError, match="add --method cmpst-sr"):
        read_weights({"rlfn": path}, [find_method("cmpst-bi")])
    monkeypatch.setattr(checkpoints, "MAX_FILE_MIB", 1)
    with pytest.raises(ProcamError, match="is over 1 MiB"):
        given(rlfn=path)
