"""The size of a real projector, as a user types it or as its images have it."""

import re

from procam.errors import ProcamError
from procam.simulator.patterns import Shape
from procam.simulator.setup.devices import MAX_PIXELS, MAX_SIDE_PX


def parse_size(text: str, option: str = "--size") -> Shape:
    """``1920x1080`` as (height, width)."""
    if not (found := re.fullmatch(r"\s*(\d{1,9})\s*[x×X]\s*(\d{1,9})\s*", text)):
        raise ProcamError(f"{option}: {text!r} is not a size; write it like 1920x1080")
    return checked_shape(int(found[2]), int(found[1]), option)


def checked_shape(height: int, width: int, source: str) -> Shape:
    if min(height, width) < 2 or max(height, width) > MAX_SIDE_PX or height * width > MAX_PIXELS:
        raise ProcamError(
            f"{source}: {width}x{height} cannot be a projector's size; use sides of 2 to "
            f"{MAX_SIDE_PX}, and at most {MAX_PIXELS:,} pixels"
        )
    return height, width
