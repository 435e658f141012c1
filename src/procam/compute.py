"""Choosing where torch computes."""

import torch

from procam.errors import ProcamError


def torch_device(name: str | torch.device | None = None) -> torch.device:
    """The CPU or CUDA device of that name; by default CUDA if there is one."""
    known = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if len(known) > 1:
        known.append("cuda")
    if name is not None and str(name) not in known:
        raise ProcamError(f"device: {str(name)!r} is not available; choose from {', '.join(known)}")
    return torch.device(name or known[-1])
