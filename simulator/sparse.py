"""Sparse matrices that act on each colour channel of a batch of images."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import embedding_bag


class SparseMap(nn.Module):
    """Maps ``(C, columns, B)`` to ``(C, rows, B)``, with one sparsity pattern for all channels.

    The batch comes last, so each entry costs one vector multiply-add. Rows are summed in a fixed
    order, so results do not depend on the thread count.
    """

    row_starts: Tensor
    """``(rows + 1,)``: where each row's entries begin, as in a CSR matrix."""
    columns: Tensor
    """``(entries,)``"""
    weights: Tensor
    """``(C, entries)``, or ``(1, entries)`` when the channels share them."""

    def __init__(self, row_starts: Tensor, columns: Tensor, weights: Tensor) -> None:
        super().__init__()
        self.register_buffer("row_starts", row_starts.int())
        self.register_buffer("columns", columns.int())
        self.register_buffer("weights", weights.contiguous())
        self._adjoints: dict[tuple[Any, ...], SparseMap] = {}

    @classmethod
    def from_entries(cls, rows: Tensor, columns: Tensor, weights: Tensor, row_count: int) -> Self:
        """Build from entries in any order."""
        if not bool((rows[1:] >= rows[:-1]).all()):
            rows, order = rows.sort(stable=True)
            columns, weights = columns[order], weights[:, order]
        every_row = torch.arange(row_count + 1, dtype=rows.dtype, device=rows.device)
        return cls(torch.searchsorted(rows.contiguous(), every_row), columns, weights)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Self:
        """Rebuild from the part of a ``state_dict`` whose keys are ``prefix/name``."""
        names = ("row_starts", "columns", "weights")
        starts, columns, weights = (np.asarray(arrays[f"{prefix}/{name}"]) for name in names)
        steps = np.diff(starts, prepend=0, append=len(columns))
        fits = weights.shape in [(1, len(columns)), (3, len(columns))]
        if not fits or steps[0] or steps[-1] or (steps < 0).any() or (columns < 0).any():
            raise ValueError(f"{prefix} is not a sparse matrix")
        return cls(*map(torch.from_numpy, (starts, columns, weights)))

    @property
    def row_count(self) -> int:
        return len(self.row_starts) - 1

    @property
    def is_empty(self) -> bool:
        return len(self.columns) == 0

    def forward(self, values: Tensor) -> Tensor:
        return torch.stack([self.on_channel(plane, index) for index, plane in enumerate(values)])

    def on_channel(self, values: Tensor, channel: int) -> Tensor:
        """``(columns, B)`` to ``(rows, B)``."""
        return _Product.apply(values, self, channel)

    def adjoint(self, column_count: int) -> "SparseMap":
        """The transpose. It is built on first use, as only gradients need it."""
        key = (column_count, self.weights.device, self.weights.dtype)
        if key not in self._adjoints:
            rows = torch.repeat_interleave(self.row_starts.diff())
            self._adjoints = {
                key: self.from_entries(self.columns, rows, self.weights, column_count)
            }
        return self._adjoints[key]


class _Product(torch.autograd.Function):
    """``embedding_bag``'s own backward pass sorts the entries again on every call."""

    @staticmethod
    def forward(context: Any, values: Tensor, matrix: SparseMap, channel: int) -> Tensor:
        context.matrix, context.channel, context.column_count = matrix, channel, len(values)
        return embedding_bag(
            matrix.columns,
            values.detach().contiguous(),
            matrix.row_starts,
            mode="sum",
            per_sample_weights=matrix.weights[channel % len(matrix.weights)].to(values.dtype),
            include_last_offset=True,
        )

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        adjoint = context.matrix.adjoint(context.column_count)
        return adjoint.on_channel(gradients[0], context.channel), None, None
