"""A setup: a projector, a camera, some objects and the ambient light, as frozen data."""

from procam.simulator.setup.model import Setup

__all__ = ["Setup"]
