"""The geometry of the classical compensators, and their captures of flat colours."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from procam.baselines.compensation.protocol import CompensationData
from procam.datasets.correspondence import camera_positions
from procam.simulator.patterns import decode_gray_codes, gray_codes


class GrayCodeWarp(nn.Module):
    """Resamples camera frames into the projector's frame."""

    def __init__(self, data: CompensationData) -> None:
        """Project, capture and decode the Gray codes."""
        super().__init__()
        patterns = gray_codes(data.input_size)
        gray = torch.cat([few.mean(1, keepdim=True) for few in _captures(data, patterns, "codes")])
        positions = camera_positions(
            decode_gray_codes(gray, data.input_size).cpu().double().numpy(),
            (gray[-2, 0] - gray[-1, 0]).cpu().double().numpy(),
            data.mask.cpu().numpy(),
            data.input_size,
        )
        grid = (2 * positions + 1) / data.mask.shape[::-1] - 1
        self.grid = nn.Parameter(torch.from_numpy(grid).to(gray), requires_grad=False)

    def forward(self, frames: Tensor) -> Tensor:
        """``(B, C, Hc, Wc)`` to ``(B, C, Hp, Wp)``."""
        grid = self.grid.expand(len(frames), -1, -1, -1)
        return functional.grid_sample(frames, grid, padding_mode="border", align_corners=False)


def capture_flat(data: CompensationData, colours: Tensor) -> Iterator[Tensor]:
    """The captures of ``(N, 3)`` colours that each fill the projector, a few at a time."""
    return _captures(data, colours[..., None, None].expand(-1, -1, *data.input_size), "colours")


def _captures(data: CompensationData, patterns: Tensor, label: str) -> Iterator[Tensor]:
    for batch in data.batches(len(patterns)):
        yield data.capture(patterns[batch].to(data.training.device))
        data.training.progress(f"capturing {label}", int(batch[-1]) + 1, len(patterns))
