"""The separators that need no training, each with its source and how it departs from it."""

from functools import partial

from procam.baselines.entry import SeparationMethod
from procam.baselines.separation.nayar import COMPLEMENTARY_SHIFTS_PX, Nayar

_NAYAR = (
    "Nayar, Krishnan, Grossberg and Raskar, Fast Separation of Direct and Global Components of a "
    "Scene using High Frequency Illumination, SIGGRAPH 2006"
)
_NAYAR_DEPARTURES = (
    "The size of the squares and their shifts were not checked against the paper.",
    "One more capture, of black, removes the ambient light and the projector's black level.",
)

ENTRIES = (
    SeparationMethod(name="nayar-25", build=Nayar, citation=_NAYAR, departures=_NAYAR_DEPARTURES),
    SeparationMethod(
        name="nayar-2",
        build=partial(Nayar, COMPLEMENTARY_SHIFTS_PX),
        citation=_NAYAR,
        departures=_NAYAR_DEPARTURES,
    ),
)
