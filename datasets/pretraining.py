"""A pretraining set: sampled setups and images that no benchmark suite is scored on."""

from dataclasses import dataclass
from pathlib import Path

from procam.datasets.options import GenerateOptions
from procam.seeds import derive_seed
from procam.simulator.sampler import Ranges, sample_setups
from procam.simulator.setup import Setup

PAPER_SETUPS, PAPER_FRAMES = 100, 500
CONTENT_SEED = 0
"""That of the built-in suites, and `generate`'s default. It shares the photos out among the splits,
so with it no test photo of theirs is trained on."""


@dataclass(frozen=True)
class Sampled:
    """Setups to draw and capture for pretraining."""

    count: int
    ranges: Ranges | None = None
    images: Path | None = None
    train: int = PAPER_FRAMES
    """Frames per setup."""

    def setups(self, seed: int) -> dict[str, Setup]:
        """From a series of their own, which no ``seed`` shares with a suite or other sampling."""
        series = derive_seed(seed, "pretraining")
        return dict(sample_setups(self.ranges or Ranges(), series, self.count))

    def options(self) -> GenerateOptions:
        # The one test frame keeps the test photos set aside.
        return GenerateOptions(
            train=self.train, validation=8, test=1, seed=CONTENT_SEED, images=self.images
        )
