"""The papers' compensators and the oracle, each with its source and its departures from that."""

from collections.abc import Callable

from procam.baselines.compensation import cmpst, compenhr, network
from procam.baselines.compensation.colour_matrix import ColourMatrix
from procam.baselines.compensation.oracle import Oracle
from procam.baselines.compensation.protocol import Compensator
from procam.baselines.compensation.tps import Tps
from procam.baselines.compensation.uncompensated import Uncompensated
from procam.baselines.entry import CompensationMethod

_COMPENHR = (
    "Wang, Ling and Huang, CompenHR: Efficient Full Compensation for High-resolution Projector, "
    "IEEE VR 2023"
)
_NETWORK_DEPARTURES = (
    "It keeps the state that validates best, not the last.",
    "Weight decay, the mask, the clamps and all initial weights follow the authors' code; "
    "the schedule follows the paper.",
    "The mask uses the usual luma weights, clips negative differences, and joins the "
    "largest bright regions instead of keeping one.",
)
_CLASSICAL_DEPARTURES = (
    "It follows the usual account of the method, and was not checked against the papers.",
    "Its geometry is from Gray codes, smoothed by local planes.",
)
_QUARTER_SIZE = "Its pairs are area means at a quarter of the size; the paper does not say."


def _cmpst(
    name: str,
    build: Callable[[], Compensator],
    *departures: str,
    pretrained: tuple[str, ...] = ("compennest",),
) -> CompensationMethod:
    return CompensationMethod(
        name=name,
        build=build,
        paper_steps=network.SCHEDULE.steps,
        paper_pairs=500,
        pretrained=pretrained,
        model="" if build is cmpst.CmpStHR else "cmpst-lr",
        citation="Huang, Sun and Ling, End-to-end Full Projector Compensation, IEEE TPAMI 2021; "
        f"as compared in {_COMPENHR}",
        departures=(
            *_NETWORK_DEPARTURES,
            "It uses CompenHR's schedule and loss, after self-initialisation at a quarter of the "
            "size; the CompenHR paper states only the batch size.",
            "It samples with corners not aligned, as CompenHR does.",
            "Sides that do not divide by 4 are padded, and the output is cropped.",
            *departures,
        ),
    )


ENTRIES = (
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
        name="colour-matrix",
        build=ColourMatrix,
        needs_rig=True,
        citation="Nayar et al. 2003; Grossberg et al. 2004",
        departures=(
            *_CLASSICAL_DEPARTURES,
            "It fits 36 flat colours by least squares, where six would determine the model.",
            "The camera is not calibrated: its curve is the power law or sRGB that fits best.",
        ),
    ),
    CompensationMethod(
        name="tps",
        build=Tps,
        needs_rig=True,
        citation="Grundhöfer 2013; Grundhöfer and Iwai 2015",
        departures=(*_CLASSICAL_DEPARTURES, "The global step against clipping is left out."),
    ),
    CompensationMethod(
        name="compenhr",
        build=compenhr.CompenHR,
        paper_steps=network.SCHEDULE.steps,
        paper_pairs=500,
        citation=_COMPENHR,
        departures=(
            *_NETWORK_DEPARTURES,
            "Sides that do not divide by 16 are padded, and the output is cropped.",
        ),
    ),
    _cmpst("cmpst-hr", cmpst.CmpStHR),
    _cmpst(
        "cmpst-lr",
        cmpst.CmpStLR,
        _QUARTER_SIZE,
        "The weights are run at full size, which is our reading of the paper.",
    ),
    _cmpst("cmpst-bi", cmpst.CmpStBi, _QUARTER_SIZE),
    _cmpst(
        "cmpst-sr",
        cmpst.CmpStSR,
        _QUARTER_SIZE,
        "The paper does not name its RLFN; this is the one with 52 channels and 6 blocks.",
        "Without the official file, RLFN starts as bicubic interpolation and is trained on the "
        "training inputs, not on DIV2K.",
        pretrained=("compennest", "rlfn"),
    ),
    CompensationMethod(
        name="oracle",
        build=Oracle,
        needs_rig=True,
        citation="procam's own estimate of what the projector's gamut allows; it has no paper",
        departures=(
            "It is given the true rig, and is scored in the closed loop only.",
            "It takes 40 steps of projected Adam per image, so it finds the best PSNR from below.",
        ),
    ),
)
