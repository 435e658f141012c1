"""Sums of samples by key, gathered on the host from the tables of successive passes."""

from collections.abc import Callable
from dataclasses import dataclass

import drjit as dr
import numpy as np
from numpy.typing import NDArray

from procam.simulator.tracing.tables import Table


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


class Tally:
    """One kind of sum over a whole trace. Its memory follows the keys, not the samples."""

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
        keys, values = table.read()
        order = np.argsort(keys)
        self._pieces.append(Sums(keys.take(order), values.take(order, axis=0)))
        self._make_room(len(keys))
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
