"""Varied, valid setups, drawn from ranges."""

from procam.simulator.sampler.ranges import Ranges
from procam.simulator.sampler.sample import sample_setup, sample_setups

__all__ = ["Ranges", "sample_setup", "sample_setups"]
