"""How far the transport operator is from per-frame renderers, and they from each other.

A setup goes in. `run` has each renderer make the `probes`' frames, and `comparisons` come out.
"""

from procam.simulator.verification.comparisons import Check, Comparison
from procam.simulator.verification.run import VerifyOptions, verify, verify_with_cycles

__all__ = ["Check", "Comparison", "VerifyOptions", "verify", "verify_with_cycles"]
