"""Handing batches from a ``DataLoader``'s workers to the training, in memory that is used again.

torch puts each batch in new shared memory, whose pages cost more to fault in than a stored pair
costs to read. Here a worker keeps its buffers, and refills one once both processes have dropped
every tensor that it backs.
"""

import os
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch import Tensor
from torch.utils import data
from torch.utils.data._utils.collate import collate, default_collate_fn_map

MAX_BUFFERS = 32
"""Of a worker. It forgets the oldest, or a training that keeps its batches would pin them all."""


class _Buffer:
    """Shared floats. The last is 1 while the training holds the others."""

    def __init__(self, count: int) -> None:
        self.memory = torch.zeros(count + 1, dtype=torch.float32, device="cpu").share_memory_()
        self.in_worker: Callable[[], object] = lambda: None

    def is_free(self, count: int) -> bool:
        return len(self.memory) == count + 1 and self.in_worker() is None and not self.memory[-1]


_buffers: deque[_Buffer] = deque(maxlen=MAX_BUFFERS)


class _InWorker(dict[str, Any]):
    """An item or a batch. It arrives in the training as a plain dictionary."""


def handed_over(item: Mapping[str, Any]) -> Any:
    """The item, marked in a worker so that ``default_collate`` stacks it into reused memory."""
    return _InWorker(item) if data.get_worker_info() else item


def _collate(items: Sequence[_InWorker], *, collate_fn_map: dict[Any, Any]) -> _InWorker:
    rules = collate_fn_map | {Tensor: _stack}
    return _InWorker(
        {key: collate([item[key] for item in items], collate_fn_map=rules) for key in items[0]}
    )


def _stack(tensors: Sequence[Tensor], **_: object) -> Tensor:
    if not all(map(_is_plain, tensors)):
        return data.default_collate(list(tensors))
    count = len(tensors) * tensors[0].numel()
    buffer = next((each for each in _buffers if each.is_free(count)), None)
    if buffer is None:
        _buffers.append(buffer := _Buffer(count))
    # torch keeps this array for as long as any view of the tensor lives.
    values = buffer.memory[:-1].numpy().reshape(len(tensors), *tensors[0].shape)
    buffer.in_worker = weakref.ref(values)
    return torch.stack(list(tensors), out=torch.from_numpy(values))


def _is_plain(value: object) -> bool:
    if type(value) is not Tensor:
        return False
    kind = value.dtype, value.layout
    return kind == (torch.float32, torch.strided) and value.is_cpu and not value.requires_grad


def _send(batch: _InWorker) -> tuple[Any, ...]:
    return dict, ({key: _lent(v) if _is_plain(v) else v for key, v in batch.items()},)


def _lent(tensor: Tensor) -> object:
    """What a ``collate_fn`` has put in place of a stack, or sends twice, goes torch's usual way."""
    # A copy of the list, since this runs in the queue's thread.
    for buffer in list(_buffers):
        if buffer.memory.data_ptr() == tensor.data_ptr() and not buffer.memory[-1]:
            buffer.memory[-1] = 1
            return _Loan(buffer.memory, tensor.shape, tensor.stride())
    return tensor


class _Loan:
    """It is unpickled as a tensor."""

    def __init__(self, *arguments: object) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive, self._arguments


def _receive(memory: Tensor, shape: torch.Size, strides: tuple[int, ...]) -> Tensor:
    values = memory[:-1].numpy()
    weakref.finalize(values, _release, memory[-1:].numpy(), os.getpid())
    return torch.from_numpy(values).as_strided(shape, strides)


def _release(flag: Any, holder: int) -> None:
    # A forked child has a copy of the batch, and may drop it while its parent still reads.
    if os.getpid() == holder:
        flag[0] = 0


default_collate_fn_map[_InWorker] = _collate
ForkingPickler.register(_InWorker, _send)
