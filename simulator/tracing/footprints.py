"""How much a path's light may be pooled at either end, and the cells that it then falls in.

Light that has fanned out over a distance carries no detail much finer than that distance. A
path's *spread* adds up each segment's length times the angle of the fan so far.
"""

import math
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from procam.simulator.pyramid import Pyramid
from procam.simulator.tracing import keys
from procam.simulator.tracing.kernels import Array, channel_mean, integer, integers, number
from procam.simulator.tracing.lobes import DIFFUSE
from procam.simulator.tracing.optics import Optics
from procam.simulator.tracing.surfaces import Point

CELLS_PER_SPREAD = 8
ANGLE_PER_ALPHA = 4
"""A GGX lobe blurs about as much as a Lambertian one does from 4α times the distance."""
MEDIUM_SPREAD = 4
"""Per unit of distance from where a walk enters a medium to where it leaves."""
MAX_COARSENING = 4
MATTE_SOURCE_COARSENING = 3
"""A matte surface averages the pattern over its hemisphere; finer cells would only add noise."""
GRAIN = 1 / 256
"""A path that would add more than this share of white to a pixel is spread over a larger cell."""
MATTE_SPECK_COARSENING = 2
"""Only light between matte surfaces is smooth enough to gain from more."""
AMBIENT_SIDE_PX = 64
"""Ambient light's finest cell is one pixel at this size, and doubles at four times the side."""
NORMAL_STEPS = 2.9
DEPTH_STEPS_PER_OCTAVE = 8


def fan_angle(lobe_width: Array) -> Array:
    return dr.minimum(ANGLE_PER_ALPHA * lobe_width, 1)


def pixel_side_m(device: Optics, depth_m: Array, point: Point, direction: Array) -> Array:
    slant = dr.maximum(dr.abs(dr.dot(direction, point.normal)), 0.1)
    return depth_m / (device.focal_px * dr.sqrt(slant))


def patch_of(point: Point, depth_m: Array) -> Array:
    """A hash that tells apart the surfaces within a camera cell."""
    steps = [*dr.round(point.normal * NORMAL_STEPS), dr.log2(depth_m) * DEPTH_STEPS_PER_OCTAVE]
    patch = point.part * 433
    for step, stride in zip(steps, (1, 7, 49, 343), strict=True):
        patch += mi.UInt32(dr.floor(step) + 2**12) * stride
    return patch & (2**keys.PATCH_BITS - 1)


@dataclass
class End:
    """Where a path meets the surface that a device sees."""

    x: Array
    y: Array
    pixel_m: Array
    """The side of a pixel on the surface."""
    patch: Array
    lobe: Array
    lobe_width: Array
    lobe_strength: Array
    curvature_per_m: Array
    segment_m: Array
    """The length of the next segment inward."""

    @classmethod
    def unmet(cls, x: Array, y: Array) -> "End":
        """For a ray of pixel (x, y) that has met nothing yet."""
        return cls(x, y, mi.Float(0), mi.UInt32(0), mi.UInt32(0), *(mi.Float(0) for _ in range(4)))

    def cell_px(self, spread_m: Array) -> Array:
        """The largest cell across which this path's light changes little."""
        # A glossy lobe reflects what it faces, whatever blurs the light later on. On a curved
        # surface it also turns away within a short distance.
        reach_m = dr.minimum(self.segment_m, dr.rcp(self.curvature_per_m))
        glossy_m = dr.minimum(spread_m, fan_angle(self.lobe_width) * reach_m)
        return dr.select(self.lobe_width < 1, glossy_m, spread_m) / (
            CELLS_PER_SPREAD * self.pixel_m
        )


class _Cells:
    """A ``Pyramid`` inside a kernel."""

    def __init__(self, pyramid: Pyramid) -> None:
        self._starts = integers(pyramid.starts)
        self._last_x, self._top = integer(pyramid.width_px - 1), number(pyramid.levels - 1)

    def at(self, end: End, cell_px: Array, dither: Array) -> Array:
        """The cell of ``end``, on one of the two levels nearest to ``cell_px``.

        Choosing between them at random leaves no seams in the image.
        """
        level = mi.UInt32(dr.minimum(dr.log2(dr.maximum(cell_px, 1)) + dither, self._top))
        in_level = (end.y >> level) * ((self._last_x >> level) + 1) + (end.x >> level)
        return mi.UInt64(dr.gather(mi.UInt32, self._starts, level) + in_level)


class Pooling:
    """Chooses the node and the projector cell that a path's light goes to."""

    def __init__(self, receivers: Pyramid, sources: Pyramid, white: float, effort: float) -> None:
        """``white`` is the typical radiance of a white surface under the projector."""
        self._receivers, self._sources = _Cells(receivers), _Cells(sources)
        self._per_grain = number(effort / (GRAIN * white))
        side_px = math.sqrt(receivers.width_px * receivers.height_px)
        level = math.floor(math.log2(side_px / (AMBIENT_SIDE_PX * effort)) / 2 + 0.25)
        self._ambient_px = number(2 ** max(level, 0))

    def ambient_node(self, receiver: End, spread_m: Array, dither: Array) -> Array:
        """On a matte surface, one of two fine levels, since a single image needs no pooling.

        Coarser cells would blur the shading of folds, and each level that a pixel's paths are
        dealt to undoes some of their stratification.
        """
        cell_px = receiver.cell_px(spread_m)
        matte_px = dr.clip(cell_px, self._ambient_px, 2 * self._ambient_px)
        return self._node(receiver, dr.select(receiver.lobe == DIFFUSE, matte_px, cell_px), dither)

    def link(
        self, receiver: End, source: End, spread_m: Array, light: Array, dither: Array
    ) -> tuple[Array, Array]:
        matte = (receiver.lobe == DIFFUSE) & (source.lobe_width == 1)
        # Rare bright paths would show as specks. Spreading them keeps their energy.
        speck_px = dr.sqrt(channel_mean(light) * receiver.lobe_strength * self._per_grain)
        speck_px *= dr.select(matte, MATTE_SPECK_COARSENING, mi.Float(1))
        fanned_px = spread_m / (CELLS_PER_SPREAD * receiver.pixel_m)
        speck_px = dr.minimum(speck_px, fanned_px * MAX_COARSENING)
        receiver_px = dr.maximum(receiver.cell_px(spread_m), speck_px)
        # Where gloss keeps the receiver fine, few paths share it: noise outweighs a source's blur.
        unpooled = fanned_px / dr.maximum(receiver_px, 1)
        least = dr.select(matte, MATTE_SOURCE_COARSENING, mi.Float(1))
        source_px = source.cell_px(spread_m) * dr.clip(dr.sqrt(unpooled), least, MAX_COARSENING)
        return self._node(receiver, receiver_px, dither), self._sources.at(
            source, source_px, dither
        )

    def _node(self, receiver: End, cell_px: Array, dither: Array) -> Array:
        cell = self._receivers.at(receiver, cell_px, dither)
        return keys.node(cell, mi.UInt64(receiver.patch), mi.UInt64(receiver.lobe))
