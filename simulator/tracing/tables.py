"""Hash tables in which a kernel sums samples by key, whatever order its threads run in."""

import math
from collections.abc import Sequence

import drjit as dr
import mitsuba as mi
import numpy as np
from numpy.typing import NDArray

from procam.simulator.tracing.kernels import Array, channel_mean, integer, number

# Integer addition is associative and float addition is not. This leaves room for sums of
# 5e8 times a typical value.
FIXED_POINT_BITS = 34
MAX_PROBES = 256


class Table:
    """Open addressing with linear probing. Keys are below 2^63.

    Dr.Jit allows one call of ``add`` per table and kernel, though it may stand in a loop.
    """

    def __init__(self, slot_bits: int, channels: int, typical: float) -> None:
        # A slot holds its key, then its sums, so that finding the one fetches the others.
        self._slot_count, self._slot_size = 2**slot_bits, 1 + channels
        self._shift, self._last_slot = integer(32 - slot_bits), integer(self._slot_count - 1)
        self._scale = number(2.0 ** (FIXED_POINT_BITS - round(math.log2(typical))))
        self._lost = dr.opaque(mi.UInt32, 0, 2)
        self._memory = dr.opaque(mi.UInt64, 0, self._slot_count * self._slot_size)
        # A kernel may use an array in one way only, so each use has its own view of the memory.
        # If these were copies, the sums would be the same, only slower.
        views = (mi.UInt64(self._memory.__dlpack__()) for _ in range(3))
        self._keys, self._seen_keys, self._sums = views

    def add(self, key: Array, values: Sequence[Array], active: Array) -> None:
        slot, lost = self._find(key + 1, active)  # 0 marks a free slot
        dr.scatter_add(self._lost, 1, slot & 1, lost, dr.ReduceMode.Local)
        for place, value in enumerate(values, 1):
            fixed = mi.Int64(dr.round(dr.select(dr.isfinite(value), value, 0) * self._scale))
            dr.scatter_add(
                self._sums,
                dr.reinterpret_array(mi.UInt64, fixed),
                slot * self._slot_size + place,
                active & ~lost,
                dr.ReduceMode.Local,  # Neighbouring lanes share a pixel, and so most keys.
            )

    def add_light(self, key: Array, light: Array, sign: Array, active: Array) -> None:
        """Add RGB ``light``, and a fourth channel in which all but the noise cancels."""
        self.add(key, [*light, channel_mean(light) * sign], active)

    def overflowed(self) -> bool:
        return bool(self._lost.numpy().any())

    def read(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The keys in no order, and ``(keys, channels)`` sums. No free slot leaves the device."""

        def held(view: Array, slot: Array, place: int) -> Array:
            bits = dr.gather(mi.UInt64, view, slot * self._slot_size + place)
            return dr.reinterpret_array(mi.Int64, bits)

        places = range(1, self._slot_size)
        used = dr.compress(held(self._keys, dr.arange(mi.UInt32, self._slot_count), 0) != 0)
        if not len(used):
            return np.empty(0, np.int64), np.empty((0, len(places)), np.float32)
        keys = held(self._keys, used, 0) - 1
        channels = [mi.Float(held(self._sums, used, place)) / self._scale for place in places]
        sums = dr.ravel(mi.ArrayXf(channels))
        dr.eval(keys, sums)
        return keys.numpy(), sums.numpy().reshape(-1, len(places))

    def _find(self, stored: Array, active: Array) -> tuple[Array, Array]:
        """The slot that holds ``stored``, claimed if it is new, and whether none was free."""

        def claim(start: Array) -> Array:
            return dr.scatter_cas(self._keys, mi.UInt64(0), stored, start)[0]

        def probe(slot: Array, probes: Array, seeking: Array) -> tuple[Array, ...]:
            # A key never changes once set, so only a slot that looks free needs the slow atomic.
            start = slot * self._slot_size
            seen = dr.gather(mi.UInt64, self._seen_keys, start)
            held = dr.if_stmt((start,), seen == 0, claim, lambda _: seen)
            seeking = (held != 0) & (held != stored)
            return dr.select(seeking, (slot + 1) & self._last_slot, slot), probes + 1, seeking

        mixed = (stored ^ (stored >> 29)) * mi.UInt64(0x1E3779B97F4A7C15)
        slot, _, lost = dr.while_loop(
            (mi.UInt32(mixed >> 32) >> self._shift, mi.UInt32(0), mi.Bool(active)),
            lambda slot, probes, seeking: seeking & (probes < MAX_PROBES),
            probe,
        )
        return slot, lost
