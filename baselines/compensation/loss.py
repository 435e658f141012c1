"""The CompenHR paper's loss: any of L1, L2 and 1 - SSIM, each with weight 1."""

from collections.abc import Callable, Collection
from typing import Any, Literal

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from procam.metrics.similarity import RADIUS_PX, gaussian_mean, padded, ssim_factors

Term = Literal["l1", "l2", "ssim"]
TERMS: tuple[Term, ...] = ("l1", "l2", "ssim")


def compensation_loss(predicted: Tensor, inputs: Tensor, terms: Collection[Term] = TERMS) -> Tensor:
    """Of two batches ``(B, 3, H, W)``. The gradient reaches ``predicted`` only."""
    predicted, inputs = predicted.to(inputs.dtype), inputs.detach()
    return torch.stack([_LOSSES[term](predicted, inputs) for term in terms]).sum()


def _dissimilarity(predicted: Tensor, inputs: Tensor) -> Tensor:
    # As the channels of one image, a batch fills the CPU's vector units.
    a, b = (padded(x).flatten(0, 1)[None] for x in (predicted, inputs))
    return 1 - _MeanSsim.apply(a, b)


_LOSSES: dict[Term, Callable[[Tensor, Tensor], Tensor]] = {
    "l1": functional.l1_loss,
    "l2": functional.mse_loss,
    "ssim": _dissimilarity,
}


class _MeanSsim(torch.autograd.Function):
    """Its derivative is written out, which takes a third of the passes that autograd makes."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        a, b = (x.contiguous(memory_format=torch.channels_last) for x in (a, b))
        factors = ssim_factors(a, b)
        ctx.save_for_backward(a, b, *factors)
        return (factors.luminance * factors.structure).mean()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, None]:
        a, b, mean_a, mean_b, luminance, structure, power, variance = ctx.saved_tensors
        # Halves of the derivatives by the window means of a·b and of a; that by a² is negated.
        by_product = luminance / variance
        by_square = by_product * structure
        by_mean = torch.addcmul(mean_b, mean_a, luminance, value=-1).mul_(structure).div_(power)
        by_mean.addcmul_(mean_a, by_square).addcmul_(mean_b, by_product, value=-1)
        # The window is symmetric, so its adjoint is itself, on a frame padded with zeros.
        inner, by_product, by_square = (
            gaussian_mean(x, padding_px=2 * RADIUS_PX) for x in (by_mean, by_product, by_square)
        )
        inner.addcmul_(b, by_product).addcmul_(a, by_square, value=-1)
        return inner.mul_(2 * outer / luminance.numel()).contiguous(), None
