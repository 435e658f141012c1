"""What the networks skip or rearrange changes neither their outputs nor their gradients."""

import pytest
import torch
from torch.nn import functional

from procam.baselines.compensation.blocks import to_blocks, to_pixels
from procam.baselines.compensation.cmpst import CmpStNet
from procam.baselines.compensation.compenhr import CompenHRNet
from procam.baselines.compensation.loss import compensation_loss
from procam.baselines.training import seeded_weights

AFFINE = torch.tensor([[[0.7, 0.05, 0.1], [-0.04, 0.8, -0.05]]])


def as_in_the_papers(network, capture, surface):
    geometric, net = network.halves()
    is_panet = isinstance(network, CompenHRNet)

    def encoded(frame):
        u = functional.grid_sample(frame, geometric(), align_corners=False)
        u = net.pa1(functional.pixel_unshuffle(u, 4)) if is_panet else u
        v = net.pa2(net.conv1(u)) if is_panet else net.conv1(u).relu()
        fine = net.skipConv13(net.skipConv12(net.skipConv11(u).relu()).relu())
        return fine, net.skipConv22(net.skipConv21(v).relu()), net.conv3(net.conv2(v).relu()).relu()

    d1, d2, d3 = (a - b for a, b in zip(encoded(capture), encoded(surface), strict=True))
    raised = net.transConv2((net.transConv1(net.conv5(net.conv4(d3).relu()).relu()) + d2).relu())
    if is_panet:
        return functional.pixel_shuffle(net.conv6((raised + d1).relu()), 4).clamp(0, 1)
    return (net.conv6(raised.relu()) + d1).clamp(0, 1)


@pytest.mark.parametrize("build", [CompenHRNet, CmpStNet])
@pytest.mark.parametrize("threads", [1, 6])
def test_a_batch_has_the_outputs_and_gradients_of_the_papers_layers(
    build, threads, with_reference_weights, monkeypatch
):
    # The warp goes in as many bands as suit the threads.
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    network = with_reference_weights(build(AFFINE, (24, 40), (16, 32))).double()
    with seeded_weights(0):
        captures, surface = torch.rand(4, 3, 24, 40).double().split([3, 1])
        inputs = torch.rand(3, 3, 16, 32).double()

    def with_gradients(predicted):
        loss = compensation_loss(predicted, inputs)
        return predicted, torch.autograd.grad(loss, [*network.parameters()], materialize_grads=True)

    literal = torch.cat([as_in_the_papers(network, one, surface) for one in captures.split(1)])

    torch.testing.assert_close(
        with_gradients(network(captures, surface)), with_gradients(literal), atol=1e-12, rtol=1e-7
    )
    torch.testing.assert_close(network.predictor(surface)(captures), literal)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(1, 1, 4, 4), (1, 3, 4, 8), (2, 3, 12, 8)])
def test_blocks_are_torchs_pixel_shuffle(dtype, shape):
    with seeded_weights(0):
        images = torch.randn(*shape[:3], shape[3] + 1).to(dtype)[..., 1:]
    blocks = functional.pixel_unshuffle(images, 4)

    assert torch.equal(to_blocks(images), blocks)
    assert torch.equal(to_pixels(blocks), images)
