"""The separators that are trained, each with its source and how it departs from it."""

from collections.abc import Callable
from functools import partial

from procam.baselines.entry import SeparationMethod
from procam.baselines.separation.learned import SCHEDULE, Duan, Learned, LearnedSettings
from procam.baselines.separation.protocol import Separator

_UEDA = (
    "Ueda, Kawahara and Okabe, Learning Projection Patterns for Direct-Global Separation, "
    "VISAPP 2024"
)
_TRAINING_DEPARTURES = (
    "It follows the paper's text, without its figures or code. The network's depth and widths, "
    "the noise levels, the batch size and the times of the rate's drops are ours.",
    "Patches are drawn afresh at each step, and light and targets are clipped at saturation.",
    "The network's residual branches start at a tenth of He's scale.",
    "One more capture, of black, removes the ambient light and the projector's black level.",
    "The network sees light over the scene's brightness, so that exposure does not matter.",
)


def _trained(
    name: str, build: Callable[..., Separator], citation: str, *departures: str, label: str = ""
) -> SeparationMethod:
    return SeparationMethod(
        name=name,
        label=label,
        build=build,
        settings=LearnedSettings(),
        paper_steps=SCHEDULE.steps,
        needs_coaxial_rig=True,
        citation=citation,
        departures=(*departures, *_TRAINING_DEPARTURES),
    )


ENTRIES = (
    _trained(
        "duan",
        Duan,
        "Duan, Bieron and Peers, Deep Separation of Direct and Global Components from a Single "
        "Photograph under Structured Lighting, Computer Graphics Forum 2020; "
        f"as compared in {_UEDA}",
        "It is Duan-style only: Ueda's network, not Duan's, on a four-level tile whose levels and "
        "layout are ours. Validation chooses the size of its cells.",
        label="Duan-style",
    ),
    *(
        _trained(
            f"learned-{count}",
            partial(Learned, count),
            _UEDA,
            "The choice of the 16 DCT functions is ours, and the tiles start within 0..1.",
        )
        for count in (1, 2, 3)
    ),
)
