"""The compensators that invert a fitted twin of the rig."""

from functools import partial

from procam.baselines.compensation import twin
from procam.baselines.entry import CompensationMethod

_DEPARTURES = (
    "It has no paper: its full budget is the CompenHR paper's steps and pairs.",
    "Its model shares the simulator's device code, which may flatter it on simulated data.",
)

ENTRIES = tuple(
    CompensationMethod(
        name=name,
        build=partial(twin.TwinCompensator, iterations),
        paper_steps=twin.SCHEDULE.steps,
        paper_pairs=500,
        model="twin",
        citation="procam's own method",
        departures=_DEPARTURES,
    )
    for name, iterations in (("twin", twin.ITERATIONS), ("twin-fast", 0))
)
