"""The separators that need no training, each with its source and how it departs from it."""

from collections.abc import Callable
from functools import partial

from procam.baselines.entry import SeparationMethod
from procam.baselines.separation import nayar
from procam.baselines.separation.protocol import Separator
from procam.baselines.separation.subpa_asa import SubpaAsa

_BLACK = "One more capture, of black, removes the ambient light and the projector's black level."
_SQUARES = "The size of the squares and their shifts were not checked against the paper."


def _nayar(name: str, build: Callable[[], Separator], *departures: str) -> SeparationMethod:
    return SeparationMethod(
        name=name,
        build=build,
        citation="Nayar, Krishnan, Grossberg and Raskar, Fast Separation of Direct and Global "
        "Components of a Scene using High Frequency Illumination, SIGGRAPH 2006",
        departures=(*departures, _BLACK),
    )


ENTRIES = (
    _nayar("nayar-25", nayar.Nayar, _SQUARES),
    _nayar("nayar-2", partial(nayar.Nayar, nayar.COMPLEMENTARY_SHIFTS_PX), _SQUARES),
    _nayar(
        "nayar-sinusoid",
        nayar.NayarSinusoid,
        "The sinusoid is our choice: 16 pixels long, and varying along x only.",
    ),
    _nayar(
        "nayar-1",
        nayar.NayarStripes,
        "The 4-pixel stripes and the fourfold reduction were not checked against the paper.",
        "The window is 7 pixels long, which scored better than 11 on still lifes outside the "
        "suites. It scales with the stripes' width in the photo.",
        "The reduced layers are enlarged bilinearly.",
    ),
    SeparationMethod(
        name="subpa-asa",
        build=SubpaAsa,
        needs_coaxial_rig=True,
        citation="Subpa-asa, Fu, Zheng, Amano and Sato, Separating the Direct and Global "
        "Components of a Single Image, Journal of Information Processing 26, 2018",
        departures=(
            "It was written from the paper's summary, and has the Fourier basis but not the PCA "
            "one. The windows, the 16 cosines and the ridge solver are ours.",
            "Its 2-pixel squares and its ridge were chosen on still lifes outside the suites.",
            "It takes the blurred pattern from a capture of a white plane.",
            _BLACK,
        ),
    ),
)
