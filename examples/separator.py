"""A short separator: shifted stripes, and each pixel's brightest and darkest capture.

procam check-method examples/separator.py:Stripes
procam bench separation-tiny --method 'examples/separator.py:Stripes(width_px=3)' --out results
"""

import torch
from torch import Tensor

from procam.baselines.separation.protocol import SeparationScenes


class Stripes:
    name = "stripes"
    citation = "procam's example of a separator, after Nayar et al., SIGGRAPH 2006"
    departures = ("It shifts vertical stripes, not a checker.",)

    def __init__(self, width_px: int = 4) -> None:
        self.width_px = width_px

    def fit(self, scenes: SeparationScenes) -> None:
        """Nothing to learn. A trained method would use ``scenes.train``."""

    def patterns(self) -> Tensor:
        period = (torch.arange(2 * self.width_px) < self.width_px).float()
        shifted = torch.stack([period.roll(shift) for shift in range(len(period))])
        return shifted[:, None, None, :].expand(-1, 3, 1, -1)

    def separate(self, captures: Tensor) -> tuple[Tensor, Tensor]:
        # Half of the pixels are on: a lit point shows direct + global / 2, a dark one global / 2.
        darkest, brightest = captures.aminmax(dim=0, keepdim=True)
        return brightest - darkest, 2 * darkest
