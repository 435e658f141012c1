import pytest
import torch
from torch.nn import functional

from procam.baselines.compensation.compenhr import CompenHRNet
from procam.baselines.compensation.ganet import GANet
from procam.baselines.compensation.loss import compensation_loss
from procam.baselines.compensation.warping import warp
from procam.baselines.training import seeded_weights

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


def test_sharing_work_across_the_batch_keeps_the_gradients(with_reference_weights):
    network = with_reference_weights(CompenHRNet(AFFINE, (24, 40), (32, 32))).double()
    with seeded_weights(0):
        captures, surface = torch.rand(4, 3, 24, 40).double().split([3, 1])
        inputs = torch.rand(3, 3, 32, 32).double()

    def gradients(predicted):
        return torch.autograd.grad(compensation_loss(predicted, inputs), [*network.parameters()])

    def alone(capture):
        encoded = [network.pa_net.encode(warp(x, network.ga_net())) for x in (capture, surface)]
        return network.pa_net.decode(*encoded)

    one_by_one = torch.cat([alone(capture) for capture in captures.split(1)])

    torch.testing.assert_close(gradients(network(captures, surface)), gradients(one_by_one))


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
