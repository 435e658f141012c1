"""Mitsuba plugins for a projector and a camera with lens shift, distortion and an aperture.

They share no code with the tracer's ``optics`` beyond ``Lens``, so that each checks the other.
Mitsuba's base classes exist only once a variant is set, so each class is made on first use.
"""

import functools
import math
from typing import Any

import drjit as dr
import mitsuba as mi

from procam.simulator.lens import Lens


def make_projector(lens: Lens, brightness: float, pixel_gap: float) -> Any:
    """An emitter that shows its ``emitted``: a flat ``mi.Float`` in (row, column, RGB) order."""
    return _projector_class(mi.variant())(lens, brightness, pixel_gap)


def make_camera(lens: Lens, stride: int, sampler: str) -> Any:
    """A sensor whose film holds the pixels ``[::stride, ::stride]``, each at its true size."""
    film = {
        "type": "hdrfilm",
        "width": math.ceil(lens.width_px / stride),
        "height": math.ceil(lens.height_px / stride),
        "filter": {"type": "box"},
    }
    properties = mi.Properties()
    properties["film"] = mi.load_dict(film)
    properties["sampler"] = mi.load_dict({"type": sampler})
    return _camera_class(mi.variant())(properties, lens, stride)


class _Optics:
    """Rays through a thin lens, from the panel outward and from the world inward."""

    def __init__(self, lens: Lens) -> None:
        self.lens = lens
        self.rotation = mi.ScalarMatrix3f(lens.to_world.tolist())
        self.position = mi.ScalarPoint3f(lens.position_m.tolist())
        self.bounds = lens.ideal_bounds()

    def ray(self, x_px: Any, y_px: Any, aperture_sample: Any, time: Any) -> Any:
        x, y = self.lens.ideal(x_px, y_px)
        start = self._on_aperture(aperture_sample)
        heading = dr.normalize(mi.Vector3f(x, y, 1) * self.lens.focus_distance_m - start)
        rotation = mi.Matrix3f(self.rotation)
        return mi.Ray3f(mi.Point3f(rotation @ start + self.position), rotation @ heading, time)

    def connect(self, interaction: Any, aperture_sample: Any) -> tuple[Any, Any, Any]:
        """Join a point to the aperture.

        Returns the direction sample, with the pixel position as its ``uv``; the ideal image
        area per unit area facing the lens at the point; and whether the panel reaches the point.
        """
        lens, rotation = self.lens, mi.Matrix3f(self.rotation)
        start = self._on_aperture(aperture_sample)
        reach = mi.Vector3f(rotation.T @ (interaction.p - self.position)) - start
        x = start.x / lens.focus_distance_m + reach.x / reach.z
        y = start.y / lens.focus_distance_m + reach.y / reach.z
        x_px, y_px, area = lens.pixel(x, y)
        left, top, right, bottom = self.bounds
        inside = (reach.z > 0) & (x >= left) & (x <= right) & (y >= top) & (y <= bottom)
        inside &= (x_px >= 0) & (x_px < lens.width_px) & (y_px >= 0) & (y_px < lens.height_px)

        sample = dr.zeros(mi.DirectionSample3f)
        sample.p = rotation @ start + self.position
        sample.n = rotation @ mi.Vector3f(0, 0, 1)
        sample.uv = mi.Point2f(x_px, y_px)
        sample.time = interaction.time
        sample.dist = dr.norm(reach)
        sample.d = (sample.p - interaction.p) / sample.dist
        sample.delta = mi.Bool(True)
        # area / (cos³ · distance²), where cos = z / distance.
        return sample, area * sample.dist / reach.z**3, inside

    def _on_aperture(self, sample: Any) -> Any:
        if not self.lens.aperture_radius_m:
            return mi.Vector3f(0)
        point = mi.warp.square_to_uniform_disk_concentric(sample) * self.lens.aperture_radius_m
        return mi.Vector3f(point.x, point.y, 0)


@functools.cache
def _projector_class(variant: str) -> Any:
    class Projector(mi.Emitter):
        def __init__(self, lens: Lens, brightness: float, pixel_gap: float) -> None:
            super().__init__(mi.Properties())
            # No ray can hit the aperture, so to the integrators it is a point.
            self.m_flags = +mi.EmitterFlags.DeltaPosition
            self.optics, self.gap = _Optics(lens), pixel_gap
            self.intensity = math.pi * brightness / (1 - pixel_gap) ** 2
            self.emitted = dr.opaque(mi.Float, 0, 3 * lens.width_px * lens.height_px)

        def sample_direction(self, it: Any, sample: Any, active: Any = True) -> tuple[Any, Any]:
            connection, spread, inside = self.optics.connect(it, sample)
            light = self._intensity_at(connection.uv, inside & active)
            # A zero density spares the shadow ray of a point that gets no light anyway.
            shines = dr.any(light != 0)
            connection.pdf = dr.select(shines, 1.0, 0.0)
            connection.emitter = mi.EmitterPtr(self)
            return connection, dr.select(shines, light * spread, 0)

        def sample_ray(
            self, time: Any, sample1: Any, sample2: Any, sample3: Any, active: Any = True
        ) -> tuple[Any, Any]:
            lens = self.optics.lens
            at_px = sample3 * mi.Point2f(lens.width_px, lens.height_px)
            panel_area = lens.width_px * lens.height_px / math.prod(lens.focal_px)
            ray = self.optics.ray(at_px.x, at_px.y, sample2, time)
            return ray, self._intensity_at(at_px, active) * panel_area

        def eval(self, si: Any, active: Any = True) -> Any:
            return mi.Color3f(0)

        def eval_direction(self, it: Any, ds: Any, active: Any = True) -> Any:
            return mi.Color3f(0)

        def pdf_direction(self, it: Any, ds: Any, active: Any = True) -> Any:
            return mi.Float(0)

        def sample_position(self, time: Any, sample: Any, active: Any = True) -> tuple[Any, Any]:
            return dr.zeros(mi.PositionSample3f), mi.Float(0)

        def sample_wavelengths(self, si: Any, sample: Any, active: Any = True) -> tuple[Any, Any]:
            return si.wavelengths, mi.Color3f(0)

        def bbox(self) -> Any:
            return mi.ScalarBoundingBox3f()

        def _intensity_at(self, at_px: Any, active: Any) -> Any:
            lens = self.optics.lens
            cell = dr.floor(at_px)
            if self.gap:
                active = active & dr.all(dr.abs(at_px - cell - 0.5) <= (1 - self.gap) / 2)
            column = dr.minimum(mi.UInt32(cell.x), lens.width_px - 1)
            row = dr.minimum(mi.UInt32(cell.y), lens.height_px - 1)
            index = row * lens.width_px + column
            return dr.gather(mi.Color3f, self.emitted, index, active) * self.intensity

    return Projector


@functools.cache
def _camera_class(variant: str) -> Any:
    class Camera(mi.Sensor):
        def __init__(self, properties: Any, lens: Lens, stride: int) -> None:
            super().__init__(properties)
            self.m_needs_sample_3 = lens.aperture_radius_m > 0
            self.optics, self.stride = _Optics(lens), stride
            self.film_px = mi.ScalarVector2f(self.film().size())

        def sample_ray(
            self, time: Any, sample1: Any, sample2: Any, sample3: Any, active: Any = True
        ) -> tuple[Any, Any]:
            on_film = sample2 * self.film_px
            at_px = on_film + dr.floor(on_film) * (self.stride - 1)
            return self.optics.ray(at_px.x, at_px.y, sample3, time), mi.Color3f(1)

        def sample_ray_differential(
            self, time: Any, sample1: Any, sample2: Any, sample3: Any, active: Any = True
        ) -> tuple[Any, Any]:
            ray, weight = self.sample_ray(time, sample1, sample2, sample3, active)
            return mi.RayDifferential3f(ray), weight

        def sample_direction(self, it: Any, sample: Any, active: Any = True) -> tuple[Any, Any]:
            connection, spread, inside = self.optics.connect(it, sample)
            cell = dr.floor(connection.uv / self.stride)
            within = connection.uv - cell * self.stride
            seen = inside & dr.all(within < 1) & active
            connection.uv = cell + within
            connection.pdf = dr.select(seen, 1.0, 0.0)
            per_film = math.prod(self.optics.lens.focal_px) / math.prod(self.film_px)
            return connection, mi.Color3f(dr.select(seen, spread * per_film, 0))

        def bbox(self) -> Any:
            return mi.ScalarBoundingBox3f(self.optics.position)

    return Camera
