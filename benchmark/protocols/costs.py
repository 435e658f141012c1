"""What a method costs: captures, parameters, arithmetic, time and the projector's range."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from procam.baselines.own.adapters import networks_of


@dataclass
class Usage:
    """Running totals, which the protocols add to as they go."""

    captures: int = 0
    has_read_pairs: bool = False
    frames: int = 0
    elapsed_s: float = 0.0
    pixels: int = 0
    clipped_pixels: int = 0

    @contextmanager
    def timing(self, frames: int, device: torch.device) -> Iterator[None]:
        """Charge the block's wall-clock time to this many frames."""
        synchronise = torch.get_device_module(device).synchronize
        synchronise(device)
        started_s = time.perf_counter()
        yield
        synchronise(device)
        self.elapsed_s += time.perf_counter() - started_s
        self.frames += frames

    def note_pairs(self) -> None:
        self.has_read_pairs = True

    def count_clipped(self, codes: Tensor) -> None:
        """Count the pixels of uint8 ``(B, 3, H, W)`` that have a channel at 0 or 255."""
        clipped = ((codes == 0) | (codes == 255)).any(dim=1)
        self.pixels += clipped.numel()
        self.clipped_pixels += int(clipped.sum())

    def per_frame(self) -> dict[str, Any]:
        """As columns of the results."""
        return {
            "frame_s": float(f"{self.elapsed_s / self.frames:.3g}"),
            "clipped_share": self.clipped_pixels / self.pixels if self.pixels else None,
        }


def count_parameters(method: object) -> int | None:
    """The size of the modules that a method is or holds, frozen or not. None if there are none."""
    return sum(parameter.numel() for parameter in networks_of(method).parameters()) or None


@torch.no_grad()
def count_flops(call: Callable[[Tensor], object], images: Tensor) -> int:
    """The arithmetic that torch does in one call. A multiply-add counts as two.

    Torch's own formulas cover convolutions and matrix products, which are nearly all of a network
    and hardly any of a per-pixel method.
    """
    with _Arithmetic() as counter:
        call(images)
    return counter.flops


_REDUCTIONS = {"sum", "mean", "amin", "amax", "aminmax"}
_TAPS = {"grid_sampler_2d": 4, "upsample_bilinear2d": 4, "upsample_bicubic2d": 16}


class _Arithmetic(TorchDispatchMode):
    """Adds one per value of an elementwise function or reduction, and two per resampling weight."""

    flops = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Autograd splits up the likes of conv2d before they get here, except in inference mode.
        if torch.is_inference_mode_enabled() and func.overloadpacket not in flop_registry:
            with self:
                if (parts := func.decompose(*args, **(kwargs or {}))) is not NotImplemented:
                    return parts
        output = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        if formula := flop_registry.get(func.overloadpacket):
            self.flops += formula(*args, **(kwargs or {}), out_val=output)
        elif name in _REDUCTIONS:
            self.flops += args[0].numel()
        elif name in _TAPS:
            self.flops += 2 * _TAPS[name] * output.numel()
        elif name in ("_embedding_bag", "_embedding_bag_forward_only"):  # the rig's sparse products
            self.flops += 2 * args[1].numel() * args[0].shape[1]
        elif torch.Tag.pointwise in func.tags and name != "clone" and isinstance(output, Tensor):
            self.flops += output.numel()
        return output
