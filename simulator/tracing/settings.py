"""How hard a trace works."""

from pydantic import Field

from procam.descriptions import Description


class TraceSettings(Description):
    quality: float = Field(1.0, gt=0, le=256)
    """Multiplies every sample count, rounded to a power of two. Noise falls as its square root."""
    mirror_caustics: bool = True
    """Whether to carry light from a source off a perfect mirror onto another surface.

    Per-frame renderers cannot, so comparisons with them leave it out.
    """
