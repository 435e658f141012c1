"""Users' code draws from global generators, and must repeat all the same."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from procam.seeds import derive_seed


@contextmanager
def seeded(seed: int, stage: str) -> Iterator[None]:
    """The global generators of Python, NumPy and torch. The caller's states are kept."""
    seed = derive_seed(seed, "own method", stage)
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    in_use = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with torch.random.fork_rng(devices=in_use):
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        torch.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002
