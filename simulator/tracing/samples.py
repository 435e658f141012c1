"""The paths to trace and their random numbers, which depend on seed, pixel and sample alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np
import torch
from numpy.typing import NDArray

from procam.simulator.tracing.kernels import Array, integer, integers

PATHS_PER_PASS = 2**21
SOBOL_BITS = 14
SOBOL_DIMENSIONS = 8
BLOCK_BITS = 3
"""Square blocks of 2^3 pixels share a Sobol sequence, so pooled light is stratified too."""


def scramble(bits: Array) -> Array:
    """Wellons's ``lowbias32`` integer hash."""
    bits = (bits ^ (bits >> 16)) * 0x7FEB352D
    bits = (bits ^ (bits >> 15)) * 0x846CA68B
    return bits ^ (bits >> 16)


def _unit(bits: Array) -> Array:
    return mi.Float(bits >> 8) * 2.0**-24


@dataclass
class Stream:
    """Independent uniform numbers, for the dimensions that stratification no longer helps."""

    state: Array
    step: Array

    def next(self) -> Array:
        self.state = self.state + self.step
        return _unit(scramble(self.state))


@dataclass
class Sample:
    """One path's identity."""

    x: Array
    y: Array
    weight: Array
    """One over the number of paths of this pixel."""
    sign: Array
    """+1 for the first half of them and −1 for the second; signed sums estimate the noise."""
    stratified: list[Array]
    """``SOBOL_DIMENSIONS`` uniform numbers; the first are the best spread."""
    stream: Stream


class Pass:
    """The paths of one kernel launch, numbered from 0 to ``path_count``."""

    def __init__(self, jobs: NDArray[np.integer], job_size: int, sobol: Array, seed: int) -> None:
        self.path_count = len(jobs) * job_size
        self.pixel_count = 1 + int(np.count_nonzero(np.diff(jobs[:, :2], axis=0).any(axis=1)))
        self._jobs, self._sobol = integers(jobs), sobol
        self._job_bits, self._seed = integer(job_size.bit_length() - 1), integer(seed % 2**32)

    def sample(self, path: Array, active: Array = True) -> Sample:
        job = path >> self._job_bits
        x, y, first, count = dr.gather(mi.Vector4u, self._jobs, job, active)
        number = first + path - (job << self._job_bits)
        in_block = mi.UInt32(0)
        for bit in range(BLOCK_BITS):
            in_block |= ((x >> bit) & 1) << (2 * bit) | ((y >> bit) & 1) << (2 * bit + 1)
        index = in_block * count + number
        block = scramble(((x >> BLOCK_BITS) | (y >> BLOCK_BITS) << 16) ^ self._seed)
        block = scramble(block + (index >> SOBOL_BITS) + (count << 16))
        shape = (SOBOL_DIMENSIONS, dr.width(index))
        point = dr.gather(mi.ArrayXu, self._sobol, index % 2**SOBOL_BITS, active, shape=shape)
        identity = scramble(block + index * 0x9E3779B9)
        return Sample(
            x,
            y,
            weight=dr.rcp(mi.Float(count)),
            sign=dr.select(2 * number < count, mi.Float(1), mi.Float(-1)),
            stratified=[_unit(point[n] ^ scramble(block + n)) for n in range(SOBOL_DIMENSIONS)],
            stream=Stream(identity, scramble(block ^ scramble(index + 1)) | 1),
        )


def passes(counts: NDArray[np.integer], seed: int) -> Iterator[Pass]:
    """Split the work: pixel (y, x) gets ``counts[y, x]`` paths, zero or a power of two."""
    y, x = np.nonzero(counts)
    if not len(x):
        return
    engine = torch.quasirandom.SobolEngine(SOBOL_DIMENSIONS, scramble=True, seed=seed)
    sobol = integers(engine.draw(2**SOBOL_BITS, dtype=torch.float64).numpy() * 2.0**32)
    count = counts[y, x]
    job_size = min(int(count.min()), PATHS_PER_PASS)
    ends = np.cumsum(count // job_size)
    jobs_per_pass = PATHS_PER_PASS // job_size
    for start in range(0, ends[-1], jobs_per_pass):
        job = np.arange(start, min(start + jobs_per_pass, ends[-1]))
        pixel = np.searchsorted(ends, job, side="right")
        first = count[pixel] - (ends[pixel] - job) * job_size
        yield Pass(
            np.column_stack([x[pixel], y[pixel], first, count[pixel]]), job_size, sobol, seed
        )
