"""Moving numbers between NumPy and Dr.Jit kernels.

A setup's numbers enter kernels as *opaque* variables. Literals would be compiled in, and every
new setup would then cost seconds of compilation instead of hitting Dr.Jit's cache.
"""

from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
from numpy.typing import ArrayLike

Array = Any
"""A Dr.Jit array. Its class exists only once a Mitsuba variant is chosen."""


def number(value: float) -> Array:
    return dr.opaque(mi.Float, float(value))


def integer(value: int) -> Array:
    return dr.opaque(mi.UInt32, int(value))


def vector(values: Any) -> Array:
    return mi.Vector3f(*map(number, values))


def integers(values: ArrayLike) -> Array:
    """An array for ``dr.gather``."""
    return _aligned(mi.UInt32(np.asarray(values, dtype=np.uint32).ravel()))


def _aligned(mapped: Array) -> Array:
    """A copy. Dr.Jit maps NumPy's memory, and compiles other code where that is not aligned."""
    copy = dr.empty(type(mapped), dr.width(mapped))
    dr.scatter(copy, mapped, dr.arange(mi.UInt32, dr.width(mapped)))
    dr.eval(copy)
    return copy


class Rows:
    """A table of floats whose rows kernels fetch whole, with vector loads."""

    def __init__(self, *columns: ArrayLike) -> None:
        table = np.column_stack(columns).astype(np.float32)
        self._width = table.shape[1]
        self._padded_width = -(-self._width // 4) * 4
        self._values = _aligned(mi.Float(np.pad(table, [(0, 0), (0, -self._width % 4)]).ravel()))

    def fetch(self, index: Array, active: Array = True) -> list[Array]:
        shape = (self._padded_width, dr.width(index))
        row = dr.gather(mi.ArrayXf, self._values, index, active, shape=shape)
        return [row[column] for column in range(self._width)]
