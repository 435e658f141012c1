"""The compensators that invert a fitted twin of the rig."""

from procam.baselines.entry import CompensationMethod

ENTRIES: tuple[CompensationMethod, ...] = ()
