"""A setup at a quarter of its resolution."""

import math
from dataclasses import dataclass, replace

from torch import Tensor
from torch.nn import functional

from procam.baselines.compensation.protocol import CompensationData, Pairs

REDUCTION = 4


def quarter_size(size: tuple[int, ...]) -> tuple[int, int]:
    return math.ceil(size[-2] / REDUCTION), math.ceil(size[-1] / REDUCTION)


def quartered(images: Tensor) -> Tensor:
    """Area means, at a quarter of each side. The frame's edges stay where they are."""
    return functional.adaptive_avg_pool2d(images, quarter_size(images.shape))


def stretched(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Projector inputs of that size, in 0..1, by bicubic interpolation."""
    if images.shape[2:] != size:
        images = functional.interpolate(images, size, mode="bicubic")
    return images.clamp(0, 1)


def quartered_data(data: CompensationData) -> CompensationData:
    """The pairs, the surface and the mask, each with a quarter of the pixels per side."""
    return replace(
        data,
        train=_QuarteredPairs(data.train),
        validation=_QuarteredPairs(data.validation),
        surface=quartered(data.surface),
        mask=quartered(data.mask[None].float())[0] >= 0.5,
        input_size=quarter_size(data.input_size),
    )


@dataclass(frozen=True)
class _QuarteredPairs:
    pairs: Pairs

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        inputs, captures = self.pairs[indices]
        return quartered(inputs), quartered(captures)
