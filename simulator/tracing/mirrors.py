"""Flat mirrors, in which the projector has a mirror image that paths can connect to.

That is the only way to find light that a mirror throws on a wall when the camera sees the wall
in a mirror too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np
from numpy.typing import NDArray

from procam.simulator.scene.parts import Part
from procam.simulator.tracing.kernels import Array, Rows, integer, integers

MAX_FLAT_MIRRORS = 8
"""The largest are taken. Any others are treated as curved ones are."""
FLATNESS = 1e-5


@dataclass
class Mirror:
    part: Array
    normal: Array
    offset_m: Array

    def image(self, point_m: Array) -> Array:
        return point_m - self.normal * (2 * (dr.dot(point_m, self.normal) - self.offset_m))


class FlatMirrors:
    def __init__(self, parts: Sequence[Part], origin_m: NDArray[np.floating]) -> None:
        planes: list[tuple[float, ...]] = []
        for index, part in enumerate(parts):
            if part.material.is_mirror:
                normals, points_m = part.triangles.normals, part.triangles.vertices_m - origin_m
                heights_m, size_m = points_m @ normals[0], np.ptp(points_m, axis=0).max()
                if max(np.ptp(heights_m) / size_m, np.ptp(normals, axis=0).max()) < FLATNESS:
                    planes.append((size_m, index, *normals[0], heights_m.mean()))
        planes = sorted(planes, reverse=True)[:MAX_FLAT_MIRRORS]
        self.exist = bool(planes)
        self.count = integer(len(planes))
        self._planes = Rows.of(np.array(planes or [(0.0,) * 6])[:, 1:])
        self._is_flat = integers(np.isin(np.arange(len(parts) + 1), [plane[1] for plane in planes]))

    def get(self, index: Array) -> Mirror:
        part, *normal, offset_m = self._planes.fetch(index)
        return Mirror(mi.UInt32(part), mi.Vector3f(normal), offset_m)

    def include(self, part: Array) -> Array:
        return dr.gather(mi.UInt32, self._is_flat, part) > 0 if self.exist else mi.Bool(False)
