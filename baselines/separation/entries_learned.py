"""The separators that are trained, each with its source and how it departs from it."""

from procam.baselines.entry import SeparationMethod

ENTRIES: tuple[SeparationMethod, ...] = ()
