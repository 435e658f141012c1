"""A device's lens inside a kernel: rays out of its pixels, and connections back to them."""

from dataclasses import dataclass, replace
from itertools import chain

import drjit as dr
import mitsuba as mi
import numpy as np
from numpy.typing import NDArray

from procam.simulator.lens import Lens
from procam.simulator.tracing.kernels import Array, Rows, integer, number, vector

BOUNDS_MARGIN = 1e-3


@dataclass
class Sight:
    """How a point of the scene lies to a point of the lens."""

    lens_point_m: Array
    x_px: Array
    y_px: Array
    depth_m: Array
    density: Array
    """Ideal image area per unit of area facing the lens, or 0 outside the image."""
    gap_factor: Array
    """0 in the gaps between pixels, and above 1 elsewhere so that its mean is 1."""

    @property
    def x(self) -> Array:
        return mi.UInt32(self.x_px)

    @property
    def y(self) -> Array:
        return mi.UInt32(self.y_px)


class Optics:
    def __init__(self, lens: Lens, origin_m: NDArray[np.floating], pixel_gap: float = 0.0) -> None:
        self.host = lens
        self.width_px = integer(lens.width_px)
        self.position_m = vector(lens.position_m - origin_m)
        self.focal_px = number(np.sqrt(np.prod(lens.focal_px)))
        self._lens = replace(
            lens,
            focal_px=(number(lens.focal_px[0]), number(lens.focal_px[1])),
            centre_px=(number(lens.centre_px[0]), number(lens.centre_px[1])),
            distortion=tuple(map(number, (*lens.distortion, *[0.0] * 8)[:12]))
            if lens.distortion
            else (),
        )
        self._size_px = (number(lens.width_px), number(lens.height_px))
        low_x, low_y, high_x, high_y = lens.ideal_bounds()
        self._middle = (number((low_x + high_x) / 2), number((low_y + high_y) / 2))
        self._reach = [number(s * (0.5 + BOUNDS_MARGIN)) for s in (high_x - low_x, high_y - low_y)]
        self._right, self._down, self.forward = map(vector, lens.to_world.T)
        self._aperture_radius_m = number(lens.aperture_radius_m)
        self._per_focus_distance = number(1 / lens.focus_distance_m)
        self._fill = number(1 - pixel_gap)
        x, y = self.pixels()
        corners = [self._lens.ideal(mi.Float(x + n % 2), mi.Float(y + n // 2)) for n in range(4)]
        self._corners = Rows.computed([*chain(*corners)])

    def pixels(self) -> tuple[Array, Array]:
        """The x and y of every pixel, row by row."""
        pixel = dr.arange(mi.UInt32, self.host.width_px * self.host.height_px)
        return pixel % self.width_px, pixel // self.width_px

    def pixel(self, x: Array, y: Array) -> Array:
        return y * self.width_px + x

    def ray(self, x: Array, y: Array, in_pixel: list[Array], on_lens: list[Array]) -> list[Array]:
        """The origin and direction of a ray of pixel (x, y), from two pairs of uniform numbers."""
        across, down = (0.5 + (uniform - 0.5) * self._fill for uniform in in_pixel)
        # Undoing distortion for each ray is slow, and between a pixel's corners it is linear
        # to within k1 / focal_px of a pixel.
        corners = self._corners.fetch(self.pixel(x, y))
        a, b, c, d = (mi.Vector2f(corners[n : n + 2]) for n in range(0, 8, 2))
        ideal_x, ideal_y = dr.lerp(dr.lerp(a, b, across), dr.lerp(c, d, across), down)
        offset_m = self._offset_m(on_lens)
        ahead = self._right * ideal_x + self._down * ideal_y + self.forward
        return [
            self.position_m + offset_m,
            dr.normalize(ahead - offset_m * self._per_focus_distance),
        ]

    def sight(self, point_m: Array, on_lens: list[Array]) -> Sight:
        """Connect ``point_m`` to the point of the lens that two uniform numbers choose."""
        offset_m = self._offset_m(on_lens)
        apart_m = point_m - self.position_m - offset_m
        depth_m = dr.dot(apart_m, self.forward)
        ahead = apart_m / depth_m + offset_m * self._per_focus_distance
        ideal = (dr.dot(ahead, self._right), dr.dot(ahead, self._down))
        *position_px, area = self._lens.pixel(*ideal)
        in_image, off_gaps = (depth_m > 0) & (area > 0), mi.Bool(True)
        for axis, along_px in enumerate(position_px):
            in_image &= dr.abs(ideal[axis] - self._middle[axis]) <= self._reach[axis]
            in_image &= (along_px >= 0) & (along_px < self._size_px[axis])
            off_gaps &= dr.abs(along_px - dr.floor(along_px) - 0.5) * 2 <= self._fill
        density = dr.select(in_image, area * dr.norm(apart_m) / (depth_m * dr.square(depth_m)), 0)
        gap_factor = dr.select(off_gaps, dr.rcp(dr.square(self._fill)), 0)
        x_px, y_px = position_px
        return Sight(self.position_m + offset_m, x_px, y_px, depth_m, density, gap_factor)

    def depth_m(self, point_m: Array) -> Array:
        return dr.dot(point_m - self.position_m, self.forward)

    def _offset_m(self, on_lens: list[Array]) -> Array:
        disc = mi.warp.square_to_uniform_disk_concentric(mi.Point2f(*on_lens))
        return (self._right * disc.x + self._down * disc.y) * self._aperture_radius_m
