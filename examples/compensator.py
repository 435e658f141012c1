"""A short compensator: a smooth warp, then a gain and an offset for each pixel.

procam check-method examples/compensator.py:WarpAndGain
procam bench compensation-tiny --method examples/compensator.py:WarpAndGain --out results
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from procam.baselines.compensation.field_of_view import bounding_affine
from procam.baselines.compensation.protocol import CompensationData


class WarpAndGain(nn.Module):
    name = "warp-and-gain"
    citation = "procam's example of a compensator"

    def __init__(self, cells: int = 8) -> None:
        super().__init__()
        self.bend = nn.Parameter(torch.zeros(1, 2, cells, cells))

    def fit(self, data: CompensationData) -> None:
        self.size = data.input_size
        self.affine = nn.Parameter(bounding_affine(data.mask))
        self.gain = nn.Parameter(torch.ones(1, 3, *self.size))
        self.offset = nn.Parameter(torch.zeros(1, 3, *self.size))
        self.to(data.training.device)
        optimiser = torch.optim.Adam(self.parameters(), lr=0.01)
        steps = data.training.steps or 200
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        for _ in range(steps):
            # A compensator maps a capture back to the input that made it.
            inputs, captures = data.train[torch.randperm(len(data.train))[:4]]
            loss = functional.l1_loss(self(captures), inputs)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()

    def forward(self, frames: Tensor) -> Tensor:
        grid = functional.affine_grid(self.affine, [1, 3, *self.size], align_corners=False)
        bend = functional.interpolate(self.bend, self.size, mode="bicubic").permute(0, 2, 3, 1)
        grid = (grid + bend).expand(len(frames), -1, -1, -1)
        return functional.grid_sample(frames, grid, align_corners=False) * self.gain + self.offset

    def compensate(self, desired: Tensor) -> Tensor:
        return self(desired).clamp(0, 1)
