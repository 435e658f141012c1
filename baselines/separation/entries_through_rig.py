"""The separators that are trained through rigs."""

from functools import partial

from procam.baselines.entry import SeparationMethod
from procam.baselines.separation.through_rig import SCHEDULE, ThroughRig, ThroughRigSettings

ENTRIES = tuple(
    SeparationMethod(
        name=f"through-rig-{count}",
        build=partial(ThroughRig, count),
        settings=ThroughRigSettings(),
        paper_steps=SCHEDULE.steps,
        citation="procam's own; it builds on Ueda, Kawahara and Okabe, Learning Projection "
        "Patterns for Direct-Global Separation, VISAPP 2024, whose number of steps it takes",
        departures=(
            "It learns from the training scenes' simulated rigs, not from their photos.",
            "Every pixel and channel of its tiles is free, in place of 16 gray DCT functions.",
            "Its network predicts each pixel's global share, and its loss is a mean of PSNRs.",
            "One more capture, of black, removes ambient light and the projector's black level.",
        ),
    )
    for count in (1, 2, 3)
)
