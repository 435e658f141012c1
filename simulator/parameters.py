"""Device parameters, which stay frozen until a user asks for their gradients."""

from typing import Any

import torch
from torch import Tensor, nn


def frozen(value: Any) -> nn.Parameter:
    """A parameter that leaves no graph behind until ``requires_grad_()`` is called on it."""
    return nn.Parameter(torch.tensor(value, dtype=torch.float32), requires_grad=False)


def matters(parameter: Tensor, absent: Tensor | float = 0.0) -> bool:
    """Whether an effect must be computed: it is present, or its gradient is wanted."""
    return parameter.requires_grad or bool((parameter != absent).any())


def per_channel(values: Tensor) -> Tensor:
    """Three values, shaped to broadcast over ``(..., 3, H, W)``."""
    return values[:, None, None]
