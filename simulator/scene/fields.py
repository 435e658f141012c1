"""Smooth random fields."""

import numpy as np

from procam.simulator.scene.triangles import Array, unit


class Ripples:
    """A smooth random function of position, with unit variance and a wavelength of about 1."""

    def __init__(self, rng: np.random.Generator, dimensions: int, count: int = 8) -> None:
        directions = unit(rng.normal(size=(count, dimensions)))
        self.wavevectors = 2 * np.pi * directions * rng.uniform(0.6, 1.3, (count, 1))
        self.phases = rng.uniform(0, 2 * np.pi, count)

    def __call__(self, *coordinates: Array) -> Array:
        """The coordinates broadcast against each other."""
        total = np.zeros(np.broadcast_shapes(*(np.shape(c) for c in coordinates)))
        for wavevector, phase in zip(self.wavevectors, self.phases, strict=True):
            angle = sum((k * c for k, c in zip(wavevector, coordinates, strict=True)), phase)
            # Single-precision sines are vectorised, and ten times faster.
            total += np.sin(angle, dtype=np.float32)
        return total * np.sqrt(2 / len(self.phases))
