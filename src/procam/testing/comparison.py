"""Images beside those that were wanted, and their scores."""

import math
from dataclasses import asdict, dataclass, field

import torch
from torch import Tensor

from procam.colour import linear_to_srgb
from procam.errors import ProcamError
from procam.metrics import Convention, Encoding, Images, Scores, as_batch, score

EXAMPLES = 3
"""How many images a comparison keeps for its picture."""


@dataclass(frozen=True)
class Comparison(Scores):
    """The scores of a whole set, with its first few images."""

    label: str
    """What was compared: ``surrogate``, ``closed-loop``, ``direct``, ``global`` or your own."""
    convention: Convention
    found: Tensor = field(repr=False, compare=False)
    """Display-encoded ``(B, 3, H, W)``, as is ``wanted``."""
    wanted: Tensor = field(repr=False, compare=False)

    @classmethod
    def of(
        cls,
        scores: Scores,
        label: str,
        convention: Convention,
        found: Tensor,
        wanted: Tensor,
        encoding: Encoding = "srgb",
    ) -> "Comparison":
        few = [_in_unit_range(images[:EXAMPLES].detach().cpu()) for images in (found, wanted)]
        found, wanted = map(linear_to_srgb, few) if encoding == "linear" else few
        return cls(**asdict(scores), label=label, convention=convention, found=found, wanted=wanted)


def compare(
    found: Images,
    wanted: Images,
    label: str = "images",
    convention: Convention = "standard",
    *,
    mask: Images | None = None,
    encoding: Encoding = "srgb",
) -> Comparison:
    """Any two images or batches, in the forms that ``procam.metrics.score`` takes."""
    scores = score(found, wanted, convention, mask=mask, encoding=encoding)
    if math.isnan(scores.rmse):
        raise ProcamError(f"{label}: the images hold NaN, and cannot be scored")
    return Comparison.of(scores, label, convention, as_batch(found), as_batch(wanted), encoding)


def _in_unit_range(images: Tensor) -> Tensor:
    top = 1 if images.is_floating_point() else torch.iinfo(images.dtype).max
    return (images.float() / top).clamp(0, 1)
