"""CompenHR and CmpSt as their papers write them, in eager float32.

Only the product's convolutions are borrowed, by the authors' names. So these have its weights,
and its channels-last order for free.
"""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from procam.baselines.compensation.compenhr import CompenHRNet
from procam.baselines.compensation.network import CompensationNet

SHUFFLE = 4


def literal_loss(
    network: CompensationNet, inputs: Tensor, captures: Tensor, surface: Tensor
) -> Tensor:
    """The grid is built and the surface encoded for each image, and SSIM has a full window."""
    features = (
        _encode(network, images, _grid(network, images))
        for images in (captures, surface.expand_as(captures))
    )
    predicted = _decode(network, *features)
    error = predicted - inputs
    return error.abs().mean() + error.square().mean() + 1 - _ssim(predicted, inputs)


def cached_predictor(network: CompensationNet, surface: Tensor) -> Callable[[Tensor], Tensor]:
    """With the grid and the surface's features found beforehand."""
    grid = _grid(network, surface)
    of_surface = _encode(network, surface, grid)
    return lambda captures: _decode(network, _encode(network, captures, grid), of_surface)


def flops(network: CompensationNet, captures: Tensor, training: bool) -> int:
    """What the layers need for a step that repeats no work, or for a cached prediction."""
    network, captures = copy.deepcopy(network).to("meta"), captures.to("meta")
    predict = cached_predictor(network, captures[:1])
    with FlopCounterMode(display=False) as counter:
        if training:
            cached_predictor(network, captures[:1])(captures).sum().backward()
        else:
            predict(captures)
    return counter.get_total_flops()


def _grid(network: CompensationNet, images: Tensor) -> Tensor:
    warp, (height, width) = network.halves()[0], network.output_size
    axes = (torch.linspace(0, 1, side, device=images.device) for side in (width, height))
    pixels = torch.stack(torch.meshgrid(*axes, indexing="xy"), dim=-1)
    distance = torch.linalg.vector_norm(pixels[:, :, None] - warp.ctrl_pts, dim=-1)
    free, (offset, by_x, by_y) = warp.theta[0].split([len(warp.ctrl_pts) - 1, 3])
    weights = torch.cat([-free.sum(0, keepdim=True), free])
    bend = (distance**2 * torch.log(distance + 1e-6)) @ weights
    spline = 2 * (pixels + offset + by_x * pixels[..., :1] + by_y * pixels[..., 1:] + bend) - 1
    affine = functional.affine_grid(warp.affine_mat, [1, *images.shape[1:]], align_corners=False)
    coarse = functional.grid_sample(affine.movedim(3, 1), spline[None], align_corners=False)
    coarse = coarse.repeat(len(images), 1, 1, 1)
    refine = _attentive_refinement if isinstance(network, CompenHRNet) else _plain_refinement
    return (coarse + refine(warp.grid_refine_net, coarse)).clamp(-1, 1).movedim(1, 3)


def _attentive_refinement(net: nn.Module, grid: Tensor) -> Tensor:
    fine = net.conv1(grid).relu_()
    coarse = net.conv31(net.conv2(fine).relu_()).relu_()
    coarse = net.conv33(net.conv32(coarse).relu_()).relu_() * net.conv3f(coarse).sigmoid()
    raised = net.conv3(functional.leaky_relu(net.trans2(coarse))).relu_()
    return functional.leaky_relu(net.trans1(raised * net.conv2f(fine).sigmoid()))


def _plain_refinement(net: nn.Module, grid: Tensor) -> Tensor:
    for name in "024":
        grid = net.get_submodule(name)(grid).relu_()
    return functional.leaky_relu(net.get_submodule("6")(grid), 0.1)


def _encode(network: CompensationNet, images: Tensor, grid: Tensor) -> list[Tensor]:
    net, grid = network.halves()[1], grid.expand(len(images), -1, -1, -1)
    fine = functional.grid_sample(images, grid, align_corners=False)
    if isinstance(network, CompenHRNet):
        fine = _attended(net.pa1, _ordered(net, functional.pixel_unshuffle(fine, SHUFFLE)))
        middle = _attended(net.pa2, net.conv1(fine))
    else:
        fine = _ordered(net, fine)
        middle = net.conv1(fine).relu_()
    return [
        net.skipConv13(net.skipConv12(net.skipConv11(fine).relu_()).relu_()),
        net.skipConv22(net.skipConv21(middle).relu_()),
        net.conv3(net.conv2(middle).relu_()).relu_(),
    ]


def _decode(network: CompensationNet, image: list[Tensor], surface: list[Tensor]) -> Tensor:
    net = network.halves()[1]
    fine, middle, coarse = (a - b for a, b in zip(image, surface, strict=True))
    middle = (net.transConv1(net.conv5(net.conv4(coarse).relu_()).relu_()) + middle).relu_()
    raised = net.transConv2(middle)
    if isinstance(network, CompenHRNet):
        return functional.pixel_shuffle(net.conv6((raised + fine).relu_()), SHUFFLE).clamp(0, 1)
    return (net.conv6(raised.relu_()) + fine).clamp(0, 1)


def _attended(gate: nn.Module, features: Tensor) -> Tensor:
    return features * gate.conv1(features).sigmoid()


def _ordered(net: nn.Module, features: Tensor) -> Tensor:
    """In memory, as the weights are."""
    if net.conv1.weight.is_contiguous():
        return features.contiguous()
    return features.contiguous(memory_format=torch.channels_last)


def _ssim(a: Tensor, b: Tensor) -> Tensor:
    taps = torch.softmax(-0.5 * (torch.arange(-5.0, 6.0, device=a.device) / 1.5) ** 2, dim=0)
    window = torch.outer(taps, taps).repeat(3, 1, 1, 1)
    a, b = (functional.pad(x, (5,) * 4, mode="replicate") for x in (a, b))
    mean_a, mean_b, aa, bb, ab = (
        functional.conv2d(x, window, groups=3) for x in (a, b, a * a, b * b, a * b)
    )
    luminance = (2 * mean_a * mean_b + 0.01**2) / (mean_a**2 + mean_b**2 + 0.01**2)
    spread = aa - mean_a**2 + bb - mean_b**2
    return (luminance * (2 * (ab - mean_a * mean_b) + 0.03**2) / (spread + 0.03**2)).mean()
