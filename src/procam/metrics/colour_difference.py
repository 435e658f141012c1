"""ΔE: CIEDE2000 (Sharma, Wu and Dalal 2005)."""

import math

import torch
from torch import Tensor

from procam.colour import linear_to_lab, linear_to_paper_lab, srgb_to_linear
from procam.metrics.images import Convention, Encoding, check_choices

_LATER_COSINES = (0.24, 0), (0.32, 6), (-0.20, -63)
_HUE_COSINES = {
    "standard": ((-0.17, -30), *_LATER_COSINES),
    "paper": ((-0.17, -39), *_LATER_COSINES),
}
"""The weight and the phase in degrees of each multiple of the mean hue."""


def delta_e_map(a: Tensor, b: Tensor, convention: Convention, encoding: Encoding) -> Tensor:
    """``(B, 1, H, W)``, between two batches of RGB images."""
    to_lab = linear_to_paper_lab if convention == "paper" else linear_to_lab
    linear = (srgb_to_linear(x.contiguous()) if encoding == "srgb" else x for x in (a, b))
    lab1, lab2 = (to_lab(x).movedim(1, -1) for x in linear)
    return ciede2000(lab1, lab2, convention)[:, None]


def ciede2000(lab1: Tensor, lab2: Tensor, convention: Convention = "standard") -> Tensor:
    """Between Lab colours ``(..., 3)``.

    The paper's variant shifts one cosine of the hue weight by 9°, and counts only lightness
    where either colour is exactly neutral.
    """
    check_choices(convention)
    (l1, a1, b1), (l2, a2, b2) = lab1.unbind(-1), lab2.unbind(-1)
    stretch = 1.5 - 0.5 * _chroma_weight((torch.hypot(a1, b1) + torch.hypot(a2, b2)) / 2)
    a1, a2 = a1 * stretch, a2 * stretch
    c1, c2 = torch.hypot(a1, b1), torch.hypot(a2, b2)

    # Hues are in turns, so rounding wraps them. Exactly half a turn rounds to none, as it must.
    h1, h2 = (_wrapped(torch.atan2(b, a) / math.tau) for a, b in ((a1, b1), (a2, b2)))
    hue_step = h2 - h1
    hue_step = hue_step - hue_step.round()
    # With a neutral colour the hue term is zero, so the mean hue needs no special case.
    hue_deg = _wrapped(h1.add(hue_step, alpha=0.5)) * 360
    chroma, from_mid_gray = (c1 + c2) / 2, ((l1 + l2) / 2 - 50) ** 2
    hue_weight = torch.ones_like(hue_deg)
    for multiple, (weight, phase_deg) in enumerate(_HUE_COSINES[convention], start=1):
        angle = (hue_deg * math.radians(multiple)).add_(math.radians(phase_deg))
        hue_weight.add_(angle.cos_(), alpha=weight)
    # Beyond the limit the turn is under 1e-27, and exp is slow where it underflows.
    from_blue = (hue_deg - 275).div_(25).square_().clamp_(max=64)
    rotation = -2 * _chroma_weight(chroma) * torch.sin(math.radians(60) * torch.exp(-from_blue))

    by_lightness = (l2 - l1) / (1 + 0.015 * from_mid_gray / torch.sqrt(20 + from_mid_gray))
    by_chroma = (c2 - c1) / (1 + 0.045 * chroma)
    chord = 2 * torch.sqrt(c1 * c2) * torch.sin(math.pi * hue_step)
    by_hue = chord / (1 + 0.015 * chroma * hue_weight)
    by_colour = by_chroma**2 + by_hue**2 + rotation * by_chroma * by_hue
    if convention == "paper":
        by_colour = by_colour * c1.sign() * c2.sign()
    return torch.sqrt(by_lightness**2 + by_colour)


def _wrapped(turns: Tensor) -> Tensor:
    """``turns % 1``, in a tenth of the time."""
    return turns - turns.floor()


def _chroma_weight(chroma: Tensor) -> Tensor:
    power = (chroma * chroma) ** 3 * chroma
    return torch.sqrt(power / (power + 25.0**7))
