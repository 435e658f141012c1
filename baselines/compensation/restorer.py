"""The small network that follows a twin's inverse."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from procam.baselines.compensation.inverse import GUESS_CHANNELS
from procam.compute import mixed_precision


class Restorer(nn.Module):
    """Mends what physics cannot: noise, blur, and parts of the input that the camera misses."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.enter = nn.Conv2d(GUESS_CHANNELS, width, 4, 2, 1)
        self.fine = nn.Conv2d(width, width, 3, 1, 1)
        self.coarse = nn.Sequential(
            *(nn.Conv2d(width, 2 * width, 4, 2, 1), nn.ReLU(True)),
            *(nn.Conv2d(2 * width, 2 * width, 3, 1, 1), nn.ReLU(True)),
            *(nn.Conv2d(2 * width, 2 * width, 3, 1, 1), nn.ReLU(True)),
            nn.ConvTranspose2d(2 * width, width, 2, 2),
        )
        self.merge = nn.Conv2d(width, width, 3, 1, 1)
        self.leave = nn.Conv2d(width, 4 * 6, 3, 1, 1)
        nn.init.zeros_(self.leave.weight)
        nn.init.zeros_(self.leave.bias)  # type: ignore[arg-type]
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, guesses: Tensor, fast: bool = False) -> Tensor:
        height, width = guesses.shape[2:]
        padded, padding = guesses, (0, -width % 4, 0, -height % 4)
        if any(padding):
            padded = functional.pad(guesses, padding, mode="replicate")
        with mixed_precision(guesses.device, fast):
            centred = padded.clone(memory_format=torch.channels_last).mul_(2).sub_(1)
            entered = self.enter(centred).relu_()
            mixed = (self.fine(entered) + self.coarse(entered)).relu_()
            left = self.leave(self.merge(mixed).relu_() + entered)
        change, blend = functional.pixel_shuffle(left.float(), 2)[..., :height, :width].chunk(2, 1)
        return torch.lerp(guesses[:, :3], guesses[:, 3:6], blend + 0.3) + 0.5 * change
