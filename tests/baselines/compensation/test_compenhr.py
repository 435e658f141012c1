import pytest
import torch
from torch.nn import functional

from procam.baselines.compensation.compenhr import CompenHRNet, Variant
from procam.baselines.compensation.ganet import GANet
from procam.baselines.training import seeded_weights
from procam.datasets.registration import warp

AFFINE = torch.tensor([[[0.7, 0.05, 0.1], [-0.04, 0.8, -0.05]]])


def test_it_has_the_official_number_of_parameters():
    network = CompenHRNet(AFFINE, (16, 16), (16, 16))

    assert sum(p.numel() for p in network.ga_net.parameters()) == 460_446
    assert sum(p.numel() for p in network.parameters()) == 1_327_646


def test_it_reproduces_the_authors_outputs(reference, with_reference_weights):
    captures, surface = reference["capture"], reference["surface"]
    network = with_reference_weights(CompenHRNet(AFFINE, (72, 96), (64, 64)))

    # float32 rounding of the grid, times the slope of a noise image.
    close = {"atol": 1e-4, "rtol": 0}
    torch.testing.assert_close(
        warp(captures, network.ga_net()), reference["compenhr_warped"], **close
    )
    for output in network(captures, surface), network.predictor(surface)(captures):
        torch.testing.assert_close(output, reference["compenhr_output"], **close)


def test_the_closed_form_equals_sampling_a_camera_sized_affine_grid():
    # Many of these points lie in the fade at the border, or beyond it.
    axis = torch.linspace(-1.3, 1.3, 53)
    points = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), dim=-1)
    grid = functional.affine_grid(AFFINE, [1, 2, 6, 9], align_corners=False).permute(0, 3, 1, 2)
    sampled = functional.grid_sample(grid, points[None], align_corners=False)[0].permute(1, 2, 0)

    torch.testing.assert_close(GANet(AFFINE, (6, 9), (16, 16))._affine_of(points), sampled)


@pytest.mark.parametrize("size", [(1, 1), (17, 50), (75, 16)])
def test_sides_need_not_divide_by_16(size):
    network = CompenHRNet(AFFINE, (21, 13), size)

    output = network(torch.ones(2, 3, 21, 13), torch.zeros(1, 3, 21, 13))

    assert output.shape == (2, 3, *size)
    assert output.isfinite().all()


@pytest.mark.parametrize(
    ("dropped", "layer", "channels"),
    [
        ("r1", "ga_net.grid_refine_net.conv3f", 64),
        ("r2", "ga_net.grid_refine_net.conv2f", 32),
        ("p1", "pa_net.pa1.conv1", 48),
        ("p2", "pa_net.pa2.conv1", 48),
    ],
)
def test_dropping_a_gate_is_holding_it_open(with_reference_weights, dropped, layer, channels):
    kept = tuple(gate for gate in Variant().gates if gate != dropped)
    whole, without = (
        with_reference_weights(CompenHRNet(AFFINE, (24, 40), (32, 32), variant))
        for variant in (Variant(), Variant(gates=kept))
    )
    with seeded_weights(0):
        frames = torch.rand(2, 3, 24, 40).split(1)
    gated = whole(*frames)
    torch.nn.init.constant_(whole.get_submodule(layer).bias, 100)

    torch.testing.assert_close(without(*frames), whole(*frames))
    assert not torch.allclose(without(*frames), gated)
    assert sum(p.numel() for p in without.parameters()) == 1_327_646 - channels * (channels + 1)


def test_wpga_has_cmpsts_warp_and_the_same_first_photometric_weights():
    with seeded_weights(0):
        whole = CompenHRNet(AFFINE, (21, 13), (20, 36))
    with seeded_weights(0):
        wpga = CompenHRNet(AFFINE, (21, 13), (20, 36), Variant(warping_net=True))

    assert sum(p.numel() for p in wpga.ga_net.parameters()) == 27_668
    torch.testing.assert_close(wpga.pa_net.state_dict(), whole.pa_net.state_dict())
    assert wpga(torch.ones(1, 3, 21, 13), torch.zeros(1, 3, 21, 13)).shape == (1, 3, 20, 36)


def test_mixed_precision_changes_the_output_by_about_a_code(reference, with_reference_weights):
    network = with_reference_weights(CompenHRNet(AFFINE, (72, 96), (64, 64)))

    output = network(reference["capture"], reference["surface"], fast=True)

    assert (output - reference["compenhr_output"]).abs().mean() < 1 / 255


def test_fast_inference_keeps_small_differences_of_large_features(
    reference, with_reference_weights
):
    network = with_reference_weights(CompenHRNet(AFFINE, (72, 96), (64, 64)))
    # Training leaves such features. In bfloat16 they would move the output by whole codes.
    torch.nn.init.constant_(network.pa_net.skipConv12.bias, 4)
    exact, fast = (
        network.predictor(reference["surface"], fast)(reference["capture"])
        for fast in (False, True)
    )

    assert fast.dtype == torch.float32
    assert (fast - exact).square().mean().sqrt() < 0.3 / 255
