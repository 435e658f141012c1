"""The training pairs that a compensator is handed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from procam.baselines.compensation.protocol import Pairs
from procam.benchmark.protocols.sealing import sealed
from procam.datasets.reader import Frames, Index

MAX_HELD_VALUES = 2**31
"""A larger stack of frames is read from its file at each step."""
GPU_BYTES_PER_HELD_VALUE = 16
"""On a GPU the limit follows its memory, and leaves most of that to the method."""


class StoredPairs:
    """Frames kept on the device at their stored bit depth, and read only if a method asks."""

    def __init__(
        self,
        inputs: Frames,
        captures: Frames,
        prepare_captures: Callable[[Tensor], Tensor],
        device: torch.device,
    ) -> None:
        self._inputs, self._captures = inputs, captures
        self._prepare_captures, self._device = prepare_captures, device
        self._held: dict[Frames, Tensor] = {}

    def __len__(self) -> int:
        return len(self._inputs)

    def __getitem__(self, indices: Index) -> tuple[Tensor, Tensor]:
        inputs, captures = (
            self._read(frames, indices) for frames in (self._inputs, self._captures)
        )
        return inputs, self._prepare_captures(captures)

    def _read(self, frames: Frames, indices: Index) -> Tensor:
        if math.prod(frames.shape) > _most_held_values(self._device):
            return frames[indices].to(self._device)
        if frames not in self._held:
            self._held[frames] = torch.from_numpy(frames.array()).to(self._device).movedim(3, 1)
        held = self._held[frames]
        rows = np.arange(len(held))[indices.tolist() if isinstance(indices, Tensor) else indices]
        images = held.new_empty(*rows.shape, *held.shape[1:], dtype=torch.float32)
        # One by one, since sending an index tensor to a GPU waits for all its work.
        for place, row in np.ndenumerate(rows):
            images[place] = held[int(row)]
        return images if held.is_floating_point() else images.div_(torch.iinfo(held.dtype).max)


def _most_held_values(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory // GPU_BYTES_PER_HELD_VALUE
    return MAX_HELD_VALUES


@dataclass(frozen=True)
class SealedPairs:
    count: int
    read: Callable[[Tensor], tuple[Tensor, Tensor]]

    @classmethod
    def of(cls, pairs: Pairs, on_read: Callable[[], None]) -> Self:
        def read(indices: Tensor) -> tuple[Tensor, Tensor]:
            on_read()
            return pairs[indices]

        return cls(len(pairs), sealed(read))

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        return self.read(indices)
