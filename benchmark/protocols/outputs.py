"""Checks on what a method returns."""

from collections.abc import Sequence

from torch import Tensor

from procam.errors import ProcamError


def checked(output: Tensor, shape: Sequence[int]) -> Tensor:
    """``output``, if it can be scored. Rounding to 8 bits would turn a NaN into a plain black."""
    if tuple(output.shape) != tuple(shape):
        raise ProcamError(f"the method returned shape {tuple(output.shape)}, not {tuple(shape)}")
    if not output.isfinite().all():
        raise ProcamError("the method returned NaN or infinite values")
    return output
