"""The pairs that a twin is fitted to, held compactly."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from procam.errors import ProcamError
from procam.simulator.setup.devices import MAX_PIXELS, MAX_SIDE_PX

MIN_PAIRS = 8
MAX_PAIRS = 256
"""With a dozen unknowns a pixel, more would gain under 0.2 dB."""
MAX_HELD_PIXELS = 2**28
"""Large frames are fitted from fewer pairs, which holds these under 2 GB. The fit needs more."""
TOP_LEVEL = 255 * 16
"""Captures are held at 12 bits, on a scale that keeps 8-bit codes exact."""
USUAL_GAMMA = 2.2

Shape = tuple[int, int]


def pairs_to_use(available: int, input_shape: Shape, camera_shape: Shape) -> int:
    if available < MIN_PAIRS:
        raise ProcamError(
            f"a twin needs {MIN_PAIRS} training pairs, and has {available}; give 32 or more"
        )
    if max(camera_shape) > MAX_SIDE_PX or math.prod(camera_shape) > MAX_PIXELS:
        raise ProcamError(
            f"a twin's camera has at most {MAX_PIXELS:,} pixels and {MAX_SIDE_PX} a side, not "
            f"{camera_shape[1]}x{camera_shape[0]}; import the captures with a larger --shrink"
        )
    pixels = math.prod(input_shape) + math.prod(camera_shape)
    return min(available, MAX_PAIRS, max(16, MAX_HELD_PIXELS // pixels))


@dataclass(frozen=True)
class Evidence:
    codes: Tensor
    """The inputs: uint8 ``(N, 3, Hp, Wp)``."""
    levels: Tensor
    """The display-encoded captures, pixel by pixel: int16 ``(3, Hc·Wc, N)``."""
    camera_shape: Shape

    @classmethod
    def gather(cls, batches: Iterable[tuple[Tensor, Tensor]], count: int) -> Self:
        """From ``count`` pairs in all, as floats in 0..1."""
        start, held = 0, None
        for inputs, captures in batches:
            if held is None:
                height, width = captures.shape[2:]
                held = cls(
                    inputs.new_empty(count, *inputs.shape[1:], dtype=torch.uint8),
                    captures.new_empty(3, height * width, count, dtype=torch.int16),
                    (height, width),
                )
            if not captures.isfinite().all():
                raise ProcamError("a capture holds NaN or infinite values; leave it out")
            place = slice(start, start + len(inputs))
            held.codes[place] = (inputs * 255).round()
            levels = (captures.clamp(0, 1) * TOP_LEVEL).round().short()
            held.levels[..., place] = levels.flatten(2).permute(1, 2, 0)
            start += len(inputs)
        assert held is not None
        assert start == count
        return held

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def input_shape(self) -> Shape:
        return self.codes.shape[2], self.codes.shape[3]

    def first(self, count: int) -> Self:
        return replace(self, codes=self.codes[:count], levels=self.levels[..., :count])
