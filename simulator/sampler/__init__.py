"""Ranges and a seed in, varied and valid setups out.

`sample` draws one of the `subjects` from the `studio`'s pieces, then aims the `devices` at it.
`close_ups` are the separation suites' scenes.
"""

from procam.simulator.sampler.ranges import Ranges
from procam.simulator.sampler.sample import sample_setup, sample_setups

__all__ = ["Ranges", "sample_setup", "sample_setups"]
