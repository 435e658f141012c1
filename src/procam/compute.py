"""Choosing where and how torch computes."""

from contextlib import AbstractContextManager, nullcontext

import torch

from procam.errors import ProcamError

CACHE_PIXELS = 2**18


def torch_device(name: str | torch.device | None = None) -> torch.device:
    """The CPU or CUDA device of that name; by default CUDA if there is one."""
    known = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if len(known) > 1:
        known.append("cuda")
    if name is not None and str(name) not in known:
        raise ProcamError(f"device: {str(name)!r} is not available; choose from {', '.join(known)}")
    return torch.device(name or known[-1])


def cache_pixels(device: torch.device) -> int:
    """How much of a batch a chain of operations should take at once: on a CPU, a cache's worth."""
    return CACHE_PIXELS if device.type == "cpu" else 2**31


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
