"""Handing a pass's paths to lanes as they fall idle, so that long paths hold nobody up."""

import drjit as dr
import mitsuba as mi
import numpy as np

from procam.simulator.tracing.kernels import Array, integers

QUEUES, LANES_PER_QUEUE = 2**8, 2**10
"""Enough lanes to fill a GPU. On a CPU a queue's first vector of lanes drains it, and idles only
at its end, so long queues waste the least."""


class Queues:
    """Each holds a run of consecutive paths, which share pixels and so memory and tree nodes."""

    def __init__(self, path_count: int) -> None:
        bounds = np.linspace(0, path_count, QUEUES + 1).round()
        self._next_path = integers(bounds[:-1])
        self.of_lane = dr.arange(mi.UInt32, QUEUES * LANES_PER_QUEUE) // LANES_PER_QUEUE
        self._end = dr.gather(mi.UInt32, integers(bounds[1:]), self.of_lane)

    def take(self) -> tuple[Array, Array]:
        """The next path for each active lane, and whether there was one left."""
        path = dr.scatter_inc(self._next_path, self.of_lane)
        return path, path < self._end
