"""What is known of a method before it runs: its source, its departures and its paper's budget."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from procam.baselines.checkpoints import Checkpoint
from procam.baselines.compensation import pretrained
from procam.baselines.compensation.protocol import Compensator
from procam.baselines.own.predictions import Predictions
from procam.baselines.separation.protocol import Separator
from procam.baselines.shared import Stage
from procam.descriptions import Description


class Settings(Description):
    """What a suite may change about a method. A subclass's defaults are the full-size method."""

    def shortfalls(self) -> tuple[str, ...]:
        """What the budget's label must say, such as ``width 8 (full 32)``."""
        return ()


@dataclass(frozen=True, kw_only=True)
class _Entry:
    name: str
    citation: str
    """Plain text, as are the departures. A user's method may have neither."""
    departures: tuple[str, ...]
    paper_steps: int | None = None
    """The length of the paper's training; None if the method is not trained in steps."""
    pretrained: tuple[str, ...] = ()
    """The networks whose weights it does not learn from a setup, and that a user may supply."""
    label: str = ""
    """What tables must say beside its name, such as ``Duan-style``."""
    model: str = ""
    """A name for the trained model, if several methods share it. They then share checkpoints."""
    is_own: bool = False
    """A user's. It takes a run's steps and pairs even if it states no paper's."""
    options: str = ""
    """What a user's class is called with, such as ``width=32``."""
    fingerprint: str = ""
    """A hash of a user's code and options, or predictions. Rows made under another are stale."""
    predictions: Predictions | None = None
    """If there are any, they are replayed, and ``build`` is of no use."""

    def stages(self, steps: int | None, weights: Mapping[str, Checkpoint]) -> tuple[Stage, ...]:
        """Where those weights come from, in a run of so many steps with these files."""
        return tuple(pretrained.describe(name, steps, weights) for name in self.pretrained)


@dataclass(frozen=True, kw_only=True)
class CompensationMethod(_Entry):
    task: ClassVar[str] = "compensation"
    build: Callable[[], Compensator]
    paper_pairs: int | None = None
    """How many pairs the paper trains on; None if the method needs none."""
    pairs: int | None = None
    """How many of a dataset's pairs it trains on, whatever the run asks for."""
    needs_rig: bool = False
    """It projects patterns of its own, so ``--method all`` leaves it out on real data."""


@dataclass(frozen=True, kw_only=True)
class SeparationMethod(_Entry):
    task: ClassVar[str] = "separation"
    build: Callable[..., Separator]
    """Takes ``settings`` if there are any, and else nothing."""
    settings: Settings | None = None
    needs_coaxial_rig: bool = False
    """If so, ``--method all`` leaves it out on other rigs."""

    @property
    def needs_scenes(self) -> bool:
        return self.paper_steps is not None

    def separator(self) -> Separator:
        return self.build() if self.settings is None else self.build(self.settings)


Method = CompensationMethod | SeparationMethod
"""Each pickles, so it can be sent to a worker."""
