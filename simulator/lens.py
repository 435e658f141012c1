"""A thin lens with OpenCV's distortion. The same maths runs on NumPy and Dr.Jit arrays.

The device frame is OpenCV's: x right, y down, z forward. *Ideal* coordinates are (x/z, y/z).
Pixel coordinates have their origin at the image's corner, so they are OpenCV's plus one half.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

NEWTON_STEPS = 8


def look_at(position_m: ArrayLike, target_m: ArrayLike, up: ArrayLike) -> NDArray[np.float64]:
    """The rotation whose columns are the device's right, down and forward, in the world."""
    forward = np.subtract(target_m, position_m, dtype=np.float64)
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, np.asarray(up, dtype=np.float64))
    right /= np.linalg.norm(right)
    return np.stack([right, np.cross(forward, right), forward], axis=1)


def distort(x: Any, y: Any, coefficients: Sequence[Any]) -> tuple[Any, Any, tuple[Any, ...]]:
    """Distorted coordinates, and their Jacobian as (dx/dx, dx/dy, dy/dx, dy/dy)."""
    if not coefficients:
        return x, y, (1.0, 0.0, 0.0, 1.0)
    k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = [*coefficients, *[0.0] * 8][:12]
    r2 = x * x + y * y
    below = 1 + r2 * (k4 + r2 * (k5 + r2 * k6))
    radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / below
    slope = (k1 + r2 * (2 * k2 + 3 * k3 * r2) - radial * (k4 + r2 * (2 * k5 + 3 * k6 * r2))) / below
    # Each is the derivative, with respect to r², of the terms that depend on r² alone.
    by_r2_x = x * slope + p2 + s1 + 2 * s2 * r2
    by_r2_y = y * slope + p1 + s3 + 2 * s4 * r2
    return (
        x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (s1 + s2 * r2),
        y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + r2 * (s3 + s4 * r2),
        (
            radial + 2 * p1 * y + 4 * p2 * x + 2 * x * by_r2_x,
            2 * p1 * x + 2 * y * by_r2_x,
            2 * p2 * y + 2 * x * by_r2_y,
            radial + 2 * p2 * x + 4 * p1 * y + 2 * y * by_r2_y,
        ),
    )


def undistort(seen_x: Any, seen_y: Any, coefficients: Sequence[Any]) -> tuple[Any, Any]:
    """Invert ``distort`` by Newton's method."""
    x, y = seen_x, seen_y
    for _ in range(NEWTON_STEPS if coefficients else 0):
        at_x, at_y, (a, b, c, d) = distort(x, y, coefficients)
        miss_x, miss_y, area = at_x - seen_x, at_y - seen_y, a * d - b * c
        x, y = x - (d * miss_x - b * miss_y) / area, y - (a * miss_y - c * miss_x) / area
    return x, y


@dataclass(frozen=True, eq=False)
class Lens:
    """Where a device's pixels look. Dr.Jit kernels use a copy whose numbers are Dr.Jit arrays."""

    width_px: int
    height_px: int
    focal_px: tuple[Any, Any]
    centre_px: tuple[Any, Any]
    distortion: tuple[Any, ...]
    position_m: NDArray[np.float64]
    to_world: NDArray[np.float64]
    aperture_radius_m: float
    focus_distance_m: float

    def ideal(self, x_px: Any, y_px: Any) -> tuple[Any, Any]:
        """The ideal coordinates of the ray through a pixel position and the lens's centre."""
        (fx, fy), (cx, cy) = self.focal_px, self.centre_px
        return undistort((x_px - cx) / fx, (y_px - cy) / fy, self.distortion)

    def pixel(self, x: Any, y: Any) -> tuple[Any, Any, Any]:
        """The pixel position of ideal coordinates, and how much distortion enlarges area there.

        Only meaningful within ``ideal_bounds``: beyond them the polynomial may turn back.
        """
        (fx, fy), (cx, cy) = self.focal_px, self.centre_px
        x, y, (a, b, c, d) = distort(x, y, self.distortion)
        return fx * x + cx, fy * y + cy, a * d - b * c

    def ideal_bounds(self) -> tuple[float, float, float, float]:
        """The least x, least y, greatest x and greatest y of the image, in ideal coordinates."""
        x, y = self.ideal(*self._lattice_px())
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    def project(self, points_m: ArrayLike) -> NDArray[np.float64]:
        """World points ``(..., 3)`` to pixel positions ``(..., 2)`` in OpenCV's convention."""
        local = np.subtract(points_m, self.position_m) @ self.to_world
        x_px, y_px, _ = self.pixel(local[..., 0] / local[..., 2], local[..., 1] / local[..., 2])
        return np.stack([x_px, y_px], axis=-1) - 0.5

    def directions(self, x_px: ArrayLike, y_px: ArrayLike) -> NDArray[np.float64]:
        """World directions ``(..., 3)`` through pixel positions, scaled to unit depth."""
        x, y = self.ideal(np.asarray(x_px, dtype=float), np.asarray(y_px, dtype=float))
        return np.stack([x, y, np.ones_like(x)], axis=-1) @ self.to_world.T

    def folds_over(self) -> bool:
        """Whether some pixel has no ray, or lies beyond a turning point of the distortion."""
        x_px, y_px = self._lattice_px()
        with np.errstate(all="ignore"):
            x, y = self.ideal(x_px, y_px)
            back_x, back_y, _ = self.pixel(x, y)
            outward = np.linspace(0, 1, 33)[:, None, None]
            area = self.pixel(x * outward, y * outward)[2]
            return not (np.all(np.hypot(back_x - x_px, back_y - y_px) < 0.01) and np.all(area > 0))

    def _lattice_px(self) -> tuple[NDArray[np.float64], ...]:
        steps = np.linspace(0, 1, 65)
        return tuple(np.meshgrid(steps * self.width_px, steps * self.height_px))
