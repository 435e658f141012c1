"""Sums of samples by key, which come out the same whatever order the threads ran in."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np
from numpy.typing import NDArray

from procam.simulator.tracing.kernels import Array, integer, number

# Integer addition is associative and float addition is not. This leaves room for sums of
# 5e8 times a typical value.
FIXED_POINT_BITS = 34
MAX_PROBES = 256


@dataclass(frozen=True, eq=False)
class Sums:
    keys: NDArray[np.int64]
    """``(N,)``, rising."""
    values: NDArray[np.float32]
    """``(N, channels)``"""

    def __len__(self) -> int:
        return len(self.keys)

    def where(self, chosen: NDArray[np.bool_] | slice) -> "Sums":
        return Sums(self.keys[chosen], self.values[chosen])


class Table:
    """A hash table with linear probing, which a kernel adds to. Keys are below 2^63.

    Dr.Jit allows one call of ``add`` per table and kernel, though it may stand in a loop.
    """

    def __init__(self, slot_bits: int, channels: int, typical: float) -> None:
        self._channels = channels
        self._one = 2.0 ** (FIXED_POINT_BITS - round(math.log2(typical)))
        self._scale = number(self._one)
        self._shift, self._last_slot = integer(32 - slot_bits), integer(2**slot_bits - 1)
        self._keys = dr.zeros(mi.UInt64, 2**slot_bits)
        self._sums = dr.zeros(mi.Int64, 2**slot_bits * channels)
        self._lost = dr.zeros(mi.UInt32, 2)
        dr.eval(self._keys, self._sums, self._lost)

    def add(self, key: Array, values: Sequence[Array], active: Array) -> None:
        stored = key + 1  # 0 marks a free slot

        def probe(slot: Array, probes: Array, seeking: Array) -> tuple[Array, ...]:
            held, _ = dr.scatter_cas(self._keys, mi.UInt64(0), stored, slot)
            seeking = (held != 0) & (held != stored)
            return dr.select(seeking, (slot + 1) & self._last_slot, slot), probes + 1, seeking

        mixed = (stored ^ (stored >> 29)) * mi.UInt64(0x1E3779B97F4A7C15)
        slot, _, lost = dr.while_loop(
            (mi.UInt32(mixed >> 32) >> self._shift, mi.UInt32(0), mi.Bool(active)),
            lambda slot, probes, seeking: seeking & (probes < MAX_PROBES),
            probe,
        )
        dr.scatter(self._lost, 1, slot & 1, lost)
        for channel, value in enumerate(values):
            fixed = mi.Int64(dr.round(dr.select(dr.isfinite(value), value, 0) * self._scale))
            index = slot * self._channels + channel
            dr.scatter_add(self._sums, fixed, index, active & ~lost, mode=dr.ReduceMode.Direct)

    def overflowed(self) -> bool:
        return bool(self._lost.numpy().any())

    def read(self) -> Sums:
        stored = self._keys.numpy().view(np.int64)
        slots = np.flatnonzero(stored)
        slots = slots[np.argsort(stored[slots])]
        sums = self._sums.numpy().reshape(-1, self._channels).take(slots, axis=0)
        return Sums(stored[slots] - 1, sums.astype(np.float32) / np.float32(self._one))


class Tally:
    """Gathers the tables of successive passes. Its memory follows the keys, not the samples."""

    def __init__(self, channels: int, typical: float = 1.0) -> None:
        """``typical`` is a value's rough size, which places the fixed point."""
        self._channels, self._typical = channels, typical
        self._slot_bits = 4
        self._pieces = [Sums(np.empty(0, np.int64), np.empty((0, channels), np.float32))]

    def new_table(self, expected_keys: int) -> Table:
        self._make_room(expected_keys)
        return Table(self._slot_bits, self._channels, self._typical)

    def grow(self) -> None:
        self._slot_bits += 1

    def take(self, table: Table) -> None:
        self._pieces.append(table.read())
        self._make_room(len(self._pieces[-1]))
        if sum(map(len, self._pieces[1:])) > max(len(self._pieces[0]), 2**22):
            self.total()

    def total(self) -> Sums:
        pieces = [piece for piece in self._pieces if len(piece)] or self._pieces[:1]
        self._pieces = pieces if len(pieces) == 1 else [_merge(pieces)]
        return self._pieces[0]

    def _make_room(self, key_count: int) -> None:
        self._slot_bits = max(self._slot_bits, (2 * key_count - 1).bit_length())


def fill(kernel: Callable[..., None], *wanted: tuple[Tally, int]) -> None:
    """Run ``kernel`` on a table for each (tally, expected keys), again if one is too small."""
    while True:
        tables = [tally.new_table(expected_keys) for tally, expected_keys in wanted]
        kernel(*tables)
        dr.eval()
        pairs = [(tally, table) for (tally, _), table in zip(wanted, tables, strict=True)]
        too_small = [tally for tally, table in pairs if table.overflowed()]
        if not too_small:
            break
        for tally in too_small:
            tally.grow()
    for tally, table in pairs:
        tally.take(table)


def _merge(pieces: list[Sums]) -> Sums:
    keys = np.concatenate([piece.keys for piece in pieces])
    keys.sort(kind="stable")  # merges the sorted runs
    keys = keys[np.concatenate([[True], keys[1:] != keys[:-1]])]
    values = np.zeros((len(keys), pieces[0].values.shape[1]), np.float32)
    for piece in pieces:
        values[np.searchsorted(keys, piece.keys)] += piece.values
    return Sums(keys, values)
