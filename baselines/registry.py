"""The methods by name, each with its source and how it departs from that source."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from procam.baselines.compensation import compenhr
from procam.baselines.compensation.protocol import Compensator
from procam.baselines.compensation.uncompensated import Uncompensated
from procam.baselines.separation.nayar import COMPLEMENTARY_SHIFTS_PX, Nayar
from procam.baselines.separation.protocol import Separator
from procam.errors import ProcamError


@dataclass(frozen=True, kw_only=True)
class _Entry:
    name: str
    citation: str
    departures: tuple[str, ...]
    paper_steps: int | None = None
    """The length of the paper's training; None if the method is not trained in steps."""


@dataclass(frozen=True, kw_only=True)
class CompensationMethod(_Entry):
    task: ClassVar[str] = "compensation"
    build: Callable[[], Compensator]
    paper_pairs: int | None = None
    """How many pairs the paper trains on; None if the method needs none."""


@dataclass(frozen=True, kw_only=True)
class SeparationMethod(_Entry):
    task: ClassVar[str] = "separation"
    build: Callable[[], Separator]


Method = CompensationMethod | SeparationMethod

_COMPENHR = (
    "Wang, Ling and Huang, CompenHR: Efficient Full Compensation for High-resolution Projector, "
    "IEEE VR 2023"
)
_NAYAR = (
    "Nayar, Krishnan, Grossberg and Raskar, Fast Separation of Direct and Global Components of a "
    "Scene using High Frequency Illumination, SIGGRAPH 2006"
)
_NAYAR_DEPARTURES = (
    "The size of the squares and their shifts were not checked against the paper.",
    "One more capture, of black, removes the ambient light and the projector's black level.",
)

_ENTRIES: tuple[Method, ...] = (
    CompensationMethod(
        name="uncompensated",
        build=Uncompensated,
        citation=_COMPENHR,
        departures=(
            "It is scored like the other methods, after stretching the projection's bounding box "
            "over the projector's frame. The authors' code scores whole camera frames.",
        ),
    ),
    CompensationMethod(
        name="compenhr",
        build=compenhr.CompenHR,
        paper_steps=compenhr.SCHEDULE.steps,
        paper_pairs=500,
        citation=_COMPENHR,
        departures=(
            "It keeps the state that validates best, not the last.",
            "Weight decay, the mask, the clamps and all initial weights follow the authors' code; "
            "the schedule follows the paper.",
            "The mask uses the usual luma weights, clips negative differences, and joins the "
            "largest bright regions instead of keeping one.",
            "Sides that do not divide by 16 are padded, and the output is cropped.",
        ),
    ),
    SeparationMethod(name="nayar-25", build=Nayar, citation=_NAYAR, departures=_NAYAR_DEPARTURES),
    SeparationMethod(
        name="nayar-2",
        build=partial(Nayar, COMPLEMENTARY_SHIFTS_PX),
        citation=_NAYAR,
        departures=_NAYAR_DEPARTURES,
    ),
)
METHODS = {method.name: method for method in _ENTRIES}


def find_method(name: str) -> Method:
    if name not in METHODS:
        close = difflib.get_close_matches(name.lower(), METHODS, n=1)
        fix = f"did you mean {close[0]}?" if close else f"choose from {', '.join(METHODS)}"
        raise ProcamError(f"no method named {name!r}; {fix}")
    return METHODS[name]
