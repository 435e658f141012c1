"""Everything about a setup that the kernels read. Light is in units of the projector's."""

import math
from collections.abc import Sequence

import drjit as dr
import mitsuba as mi
import numpy as np

from procam.simulator.scene.parts import Part
from procam.simulator.setup import Setup
from procam.simulator.tracing.kernels import Array, Rows, number, vector
from procam.simulator.tracing.media import Media
from procam.simulator.tracing.mirrors import FlatMirrors
from procam.simulator.tracing.optics import Optics
from procam.simulator.tracing.surfaces import Point, Surfaces


class Stage:
    def __init__(self, setup: Setup, parts: Sequence[Part], quality: float, seed: int) -> None:
        origin_m = np.median([part.triangles.vertices_m.mean(axis=0) for part in parts], axis=0)
        self.surfaces = Surfaces(parts, origin_m)
        self.media = Media(parts, setup.camera.lens(), quality, seed)
        self.flat_mirrors = FlatMirrors(parts, origin_m)
        self.camera = Optics(setup.camera.lens(), origin_m)
        self.projector = Optics(setup.projector.lens(), origin_m, setup.projector.pixel_gap)

        unit = setup.projector.brightness
        lamps = setup.ambient.lamps
        self.has_ambient = not setup.ambient.is_dark
        self.uniform_light = vector(np.divide(setup.ambient.uniform, unit))
        self.typical_ambient = max(setup.ambient.uniform) / unit
        for lamp in lamps:
            distance_m = max(
                math.dist(lamp.position_m, origin_m), self.camera.host.focus_distance_m
            )
            self.typical_ambient += max(lamp.brightness) / (unit * distance_m**2)
        self._lamp_count = number(len(lamps))
        self._lamps = None
        if lamps:
            self._lamps = Rows.of(
                [lamp.position_m - origin_m for lamp in lamps],
                [np.multiply(lamp.brightness, np.pi * len(lamps) / unit) for lamp in lamps],
            )

    def devices(self, from_camera: bool) -> tuple[Optics, Optics]:
        """The device that paths start from, and the one that they connect to."""
        return (self.camera, self.projector) if from_camera else (self.projector, self.camera)

    def lamplight(
        self,
        point: Point,
        back: Array,
        uniform: Array,
        active: Array,
        least_alpha: Array = 0.0,
        coherent: bool = False,
    ) -> Array:
        """The radiance that ``point`` sends ``back`` from the lamps, estimated from one of them."""
        if self._lamps is None:
            return mi.Vector3f(0)
        lamp = self._lamps.fetch(mi.UInt32(uniform * self._lamp_count), active)
        position_m, intensity = mi.Vector3f(lamp[:3]), mi.Vector3f(lamp[3:])
        apart_m = position_m - point.position_m
        frame = mi.Frame3f(point.normal)
        onward = dr.normalize(apart_m)
        reflected = point.lobes.reflected(frame.to_local(back), frame.to_local(onward), least_alpha)
        facing = active & point.opens_toward(onward)
        lit = self.surfaces.visible(point, position_m, facing, coherent)
        return dr.select(lit, reflected * intensity / dr.squared_norm(apart_m), 0)
