"""How well a rig predicts captures."""

from collections.abc import Iterable

import torch
from torch import Tensor

from procam.colour import linear_to_srgb
from procam.simulator.rig import HeldOut, Rig


@torch.no_grad()
def lit_psnr(predicted: Tensor, captures: Tensor, lit: Tensor) -> Tensor:
    """Of each frame, in dB."""
    errors = (predicted - captures)[..., lit].square().mean(dim=(1, 2))
    return -10 * errors.clamp(min=1e-12).log10()


@torch.no_grad()
def held_out_error(rig: Rig, pairs: Iterable[tuple[Tensor, Tensor]], fitted_pairs: int) -> HeldOut:
    lit = torch.from_numpy(rig.geometry.lit).to(rig.device)
    is_linear = rig.setup.camera.response == "linear"
    scores = []
    for number, (inputs, captures) in enumerate(pairs):
        predicted, captures, noisy = (
            linear_to_srgb(frames.clamp(0, 1)) if is_linear else frames
            for frames in (rig(inputs), captures, rig.capture(inputs, seed=number))
        )
        scores.append(torch.stack([lit_psnr(predicted, seen, lit) for seen in (captures, noisy)]))
    both = torch.cat(scores, dim=1)
    psnr_db, noise_db = both.mean(dim=1).tolist()
    return HeldOut(psnr_db, float(both[0].min()), noise_db, both.shape[1], fitted_pairs)
