"""How large a colour pattern appears in its captures, where nothing else says so."""

import torch
from torch import Tensor

from procam.baselines.separation.share_net import DARK
from procam.baselines.separation.trained import light_level

MAX_SIDE_PX = 1024
"""Of the middle of the frame, which is all that is looked at."""
MIN_CYCLES = 6
RING = 1.03
"""Each ring of the spectrum is this many times as far out as the last."""


def pattern_period_px(light: Tensor) -> float:
    """The period of the strongest wave in ``(N, 3, H, W)``, whichever way it runs.

    The scene's texture is much the same in every frame and channel, and the pattern is not. So
    it looks only at how their logarithms differ.
    """
    top, left = (max(0, side - MAX_SIDE_PX) // 2 for side in light.shape[-2:])
    middle = light[..., top : top + MAX_SIDE_PX, left : left + MAX_SIDE_PX].float()
    logs = (middle.abs() / light_level(middle, 0.5) + DARK).log()
    logs = logs - logs.mean(dim=0 if len(logs) > 1 else 1, keepdim=True)
    power = torch.fft.rfft2(logs).abs().square().sum(dim=(0, 1)).cpu()
    height, width = logs.shape[-2:]
    frequency = torch.hypot(torch.fft.fftfreq(height)[:, None], torch.fft.rfftfreq(width))
    lowest = min(MIN_CYCLES / min(height, width), 0.5)
    rings = ((frequency / lowest).clamp(min=1).log() / torch.tensor(RING).log()).long()
    by_ring = torch.bincount(rings.flatten(), (power * (frequency >= lowest)).flatten())
    return 1 / (lowest * RING ** (int(by_ring.argmax()) + 0.5))
