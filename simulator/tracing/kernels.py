"""Moving numbers between NumPy and Dr.Jit kernels.

A setup's numbers enter kernels as *opaque* variables. Literals would be compiled in, and every
new setup would then cost seconds of compilation instead of hitting Dr.Jit's cache.
"""

from collections.abc import Sequence
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
from numpy.typing import ArrayLike, NDArray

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


def to_numpy(array: Array) -> NDArray[Any]:
    """``(lanes,)``, or ``(3, lanes)`` for a vector, whose own ``numpy`` compiles its size in."""
    return np.stack([row.numpy() for row in array]) if array.ndim > 1 else array.numpy()


def channel_mean(colour: Array) -> Array:
    """``dr.mean`` would compile the number of lanes in."""
    return dr.sum(colour) * (1 / 3)


def _aligned(mapped: Array) -> Array:
    """A copy. Dr.Jit maps NumPy's memory, and compiles other code where that is not aligned."""
    copy = dr.empty(type(mapped), dr.width(mapped))
    dr.scatter(copy, mapped, dr.arange(mi.UInt32, dr.width(mapped)))
    dr.eval(copy)
    return copy


class Rows:
    """A table of floats whose rows kernels fetch whole, with vector loads."""

    def __init__(self, values: Array, width: int) -> None:
        self._values, self._width = values, width

    @classmethod
    def of(cls, *columns: ArrayLike) -> "Rows":
        """From NumPy's columns, each ``(rows,)`` or ``(rows, n)``."""
        blocks = [np.reshape(block, (np.shape(block)[0], -1)) for block in columns]
        width = sum(block.shape[1] for block in blocks)
        table = np.zeros((len(blocks[0]), _padded(width)), np.float32)
        np.concatenate(blocks, axis=1, out=table[:, :width])
        return cls(_aligned(mi.Float(table.ravel())), width)

    @classmethod
    def computed(cls, columns: Sequence[Array]) -> "Rows":
        """From a kernel's columns, with a row for each lane."""
        padding = [mi.Float(0)] * (_padded(len(columns)) - len(columns))
        values = dr.ravel(mi.ArrayXf([*columns, *padding]))
        dr.eval(values)
        return cls(values, len(columns))

    def fetch(self, index: Array, active: Array = True) -> list[Array]:
        shape = (_padded(self._width), dr.width(index))
        row = dr.gather(mi.ArrayXf, self._values, index, active, shape=shape)
        return [row[column] for column in range(self._width)]


def _padded(width: int) -> int:
    return -(-width // 4) * 4
