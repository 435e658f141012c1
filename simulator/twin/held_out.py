"""How well a rig predicts captures."""

from collections.abc import Iterable

import torch
from torch import Tensor

from procam.colour import linear_to_srgb
from procam.simulator.rig import HeldOut, Rig


@torch.no_grad()
def lit_psnr(predicted: Tensor, captures: Tensor, lit: Tensor) -> Tensor:
    """Of each frame, in dB. ``metrics.score`` gives the same, but also pays for SSIM and ΔE."""
    errors = (predicted - captures)[..., lit].square().mean(dim=(1, 2))
    return -10 * errors.clamp(min=1e-12).log10()


@torch.no_grad()
def prediction_db(rig: Rig, pairs: Iterable[tuple[Tensor, Tensor]]) -> float:
    """The ``psnr_db`` of ``held_out_error`` alone."""
    scores = [_displayed_psnr(rig, rig(inputs), captures) for inputs, captures in pairs]
    return float(torch.cat(scores).mean())


@torch.no_grad()
def held_out_error(rig: Rig, pairs: Iterable[tuple[Tensor, Tensor]], fitted_pairs: int) -> HeldOut:
    scores = []
    for number, (inputs, captures) in enumerate(pairs):
        predicted, noisy = rig(inputs), rig.capture(inputs, seed=number)
        scores.append(torch.stack([_displayed_psnr(rig, predicted, x) for x in (captures, noisy)]))
    both = torch.cat(scores, dim=1)
    psnr_db, noise_db = both.mean(dim=1).tolist()
    return HeldOut(psnr_db, float(both[0].min()), noise_db, both.shape[1], fitted_pairs)


def _displayed_psnr(rig: Rig, predicted: Tensor, captures: Tensor) -> Tensor:
    if rig.setup.camera.is_linear:
        predicted, captures = (linear_to_srgb(x.clamp(0, 1)) for x in (predicted, captures))
    return lit_psnr(predicted, captures, torch.from_numpy(rig.geometry.lit).to(rig.device))
