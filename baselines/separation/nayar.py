"""Separation by shifted checkerboards (Nayar, Krishnan, Grossberg and Raskar, SIGGRAPH 2006)."""

from collections.abc import Sequence
from itertools import product

from torch import Tensor

from procam.baselines.separation.protocol import Separated, SeparationScenes
from procam.simulator.patterns import checkers

SQUARE_PX = 8
TWENTY_FIVE_SHIFTS_PX = tuple(product(range(0, 15, 3), range(0, 15, 3)))
COMPLEMENTARY_SHIFTS_PX = ((0, 0), (SQUARE_PX, 0))


class Nayar:
    """A lit point shows its direct light and half its global light; an unlit one, that half.

    It holds where global light varies slowly with the pattern. Blur, mirrors and scattering
    shorter than a square all break it.
    """

    def __init__(self, shifts_px: Sequence[tuple[int, int]] = TWENTY_FIVE_SHIFTS_PX) -> None:
        self.shifts_px = shifts_px

    def fit(self, scenes: SeparationScenes) -> None:
        """There is nothing to learn."""

    def patterns(self) -> Tensor:
        return checkers((2 * SQUARE_PX, 2 * SQUARE_PX), SQUARE_PX, self.shifts_px)

    def separate(self, captures: Tensor) -> Separated:
        unlit, lit = captures.aminmax(dim=0, keepdim=True)
        return Separated(direct=lit - unlit, global_=2 * unlit.clamp(min=0))
