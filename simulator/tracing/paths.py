"""A path under way, and the two directions in which paths are traced.

Paths start at one device and connect to the other at every later surface. Connecting through a
sharp lobe is noisy, and through a mirror impossible, so each kind of path is traced in the
direction that connects at its rougher end: from the camera, unless the lobe that the projector
lights is sharper than both ``SHARP_ALPHA`` and the lobe that the camera sees.
"""

from dataclasses import dataclass

import drjit as dr

from procam.simulator.tracing.footprints import End
from procam.simulator.tracing.kernels import Array
from procam.simulator.tracing.samples import Sample
from procam.simulator.tracing.surfaces import Point
from procam.simulator.tracing.walks import Walk

SHARP_ALPHA = 0.2
MAX_ADJOINT_FACTOR = 8
"""One path in millions leaves exactly along the shading plane, where the factor has no bound."""


@dataclass
class Path:
    sample: Sample
    start: End
    alive: Array
    bounces: Array
    origin_m: Array
    direction: Array
    throughput: Array
    """From the camera, it leaves out the first lobe's colour, which F puts back."""
    last_surface_m: Array
    angle: Array
    spread_m: Array
    off_flat_mirror: Array
    """Whether its first surface was one."""
    in_medium: Array
    entered_medium: Array
    walk: Walk
    ambient: Array
    """Ambient light so far, less what an unobstructed uniform light would give."""
    ambient_spread_m: Array

    def carried(self) -> Array:
        """``throughput``, times the weight of the walk that is under way, if one is."""
        return self.throughput * dr.select(self.in_medium, self.walk.weight(), 1)


def adjoint_factor(point: Point, back: Array, onward: Array) -> Array:
    """For paths from the projector, as shading normals make a BSDF asymmetric."""
    shaded = dr.dot(back, point.normal) * dr.dot(onward, point.face_normal)
    factor = dr.abs(shaded / (dr.dot(back, point.face_normal) * dr.dot(onward, point.normal)))
    return dr.select(factor < MAX_ADJOINT_FACTOR, factor, MAX_ADJOINT_FACTOR)
