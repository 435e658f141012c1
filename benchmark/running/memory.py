"""How much more memory a piece of work needs than was in use before it."""

import ctypes
import gc
import platform
import threading
from typing import Self

import psutil
import torch

SAMPLE_EVERY_S = 0.005


class PeakMemory:
    """A context that measures tensors on CUDA, and the process's resident memory on a CPU.

    Resident memory is sampled, because resetting the kernel's own peak would also falsify what
    ``time`` and a cluster's accounting report. It needs glibc.
    """

    rise_mb: float | None = None

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._ended = threading.Event()
        self._sampler = threading.Thread(target=self._sample, daemon=True)

    def __enter__(self) -> Self:
        gc.collect()
        if self._device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(self._device)
            self._before = torch.cuda.memory_allocated(self._device)
        elif platform.libc_ver()[0] == "glibc":
            # Or the work would reuse, unseen, the pages that earlier work has freed.
            ctypes.CDLL(None).malloc_trim(0)
            self._before = self._peak = _resident_bytes()
            self._sampler.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._device.type == "cuda":
            self._peak = torch.cuda.max_memory_allocated(self._device)
        elif self._sampler.is_alive():
            self._ended.set()
            self._sampler.join()
        else:
            return
        self.rise_mb = round((self._peak - self._before) / 1e6, 1)

    def _sample(self) -> None:
        ended = False
        while not ended:
            ended = self._ended.wait(SAMPLE_EVERY_S)
            self._peak = max(self._peak, _resident_bytes())


def _resident_bytes() -> int:
    """Without the pages of files, such as a library's code on its first use."""
    memory = psutil.Process().memory_info()
    return memory.rss - memory.shared
