"""A setup: a projector, a camera, some objects and the ambient light, as frozen data.

TOML, OpenCV's `calibration` files and `blend` files come in. The `Setup` of `model` goes out, to
every renderer. Nothing here imports torch.
"""

from procam.simulator.setup.model import Setup

__all__ = ["Setup"]
