"""Choosing where and how torch computes."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch

from procam.errors import ProcamError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MMAP_THRESHOLD_MAX = 32 * 2**20
"""These three are glibc's; see mallopt(3)."""


def torch_device(name: str | torch.device | None = None) -> torch.device:
    """The CPU or CUDA device of that name; by default CUDA if there is one."""
    known = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if len(known) > 1:
        known.append("cuda")
    if name is not None and str(name) not in known:
        raise ProcamError(f"device: {str(name)!r} is not available; choose from {', '.join(known)}")
    return torch.device(name or known[-1])


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device, enabled: bool = True) -> AbstractContextManager[object]:
    """A context for a training step's layers: in bfloat16, where that is faster."""
    if enabled and has_bfloat16(device):
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Have glibc keep what a step frees for the next, which otherwise faults every page in anew.

    It leaves the thresholds where glibc's own tuning ends once large blocks have been freed.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_MAX)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _MMAP_THRESHOLD_MAX)
