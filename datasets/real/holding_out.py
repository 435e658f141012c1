"""Splits for real captures that come without them."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from procam.datasets.copies import group_copies
from procam.datasets.real.captures import Pair
from procam.errors import ProcamError

DEFAULT_SHARES = {"validation": (11, 16), "test": (5, 200)}
"""One pair in so many, and at most so many."""


def hold_out_validation(pairs: list[Pair], count: int | None) -> tuple[list[Pair], list[Pair]]:
    """The pairs that are left to train on, and the last ``count``."""
    rest = len(pairs) - _checked(pairs, count, "validation")
    return pairs[:rest], pairs[rest:]


def hold_out_test(pairs: list[Pair], count: int | None) -> tuple[list[Pair], list[Pair]]:
    """Likewise, but the copies of an input stay together, which may leave the test a few short."""
    count, held = _checked(pairs, count, "test"), set[Path]()
    for group in _copies(tuple(shown for shown, _ in pairs)) if count else ():
        if len(held) + len(group) <= count:
            held.update(group)
    return [p for p in pairs if p[0] not in held], [p for p in pairs if p[0] in held]


@lru_cache(1)  # Setups mostly share their inputs.
def _copies(inputs: Sequence[Path]) -> list[list[Path]]:
    return group_copies(inputs[::-1])


def _checked(pairs: list[Pair], count: int | None, split: str) -> int:
    one_in, most = DEFAULT_SHARES[split]
    if count is not None and not 0 <= count < len(pairs):
        raise ProcamError(
            f"{pairs[0][1].parent}: cannot spare {count} of {len(pairs)} training pairs; "
            f"give --{split} 0 to {len(pairs) - 1}"
        )
    return min(len(pairs) // one_in, most) if count is None else count
