"""Joining a path to the device that it did not start from, and recording its light."""

from dataclasses import dataclass, replace

import drjit as dr
import mitsuba as mi
import numpy as np

from procam.simulator.tracing import keys
from procam.simulator.tracing.footprints import End, Pooling, fan_angle, patch_of, pixel_side_m
from procam.simulator.tracing.kernels import Array, integer, number
from procam.simulator.tracing.lobes import GLOSS, choose, pick
from procam.simulator.tracing.optics import Sight
from procam.simulator.tracing.paths import SHARP_ALPHA, Path, adjoint_factor
from procam.simulator.tracing.stage import Stage
from procam.simulator.tracing.surfaces import Point
from procam.simulator.tracing.tables import Table

LEAST_ALPHA = 0.04
"""A path with sharper lobes at both ends is blurred to this at one: nothing samples it well."""


@dataclass
class _Route:
    """A straight line, or one through a flat mirror, from a point to a lens."""

    sight: Sight
    onward: Array
    reflectance: Array
    """Of the mirror; 1 without one; 0 where the route is blocked."""


class Connector:
    def __init__(
        self, stage: Stage, pooling: Pooling, *, from_camera: bool, mirror_caustics: bool
    ) -> None:
        self._stage, self._pooling, self._from_camera = stage, pooling, from_camera
        start, self._goal = stage.devices(from_camera)
        pixel_ratio = np.prod(stage.camera.host.focal_px) / np.prod(start.host.focal_px)
        self._flux = number(np.pi * pixel_ratio)
        self._mirror_caustics = integer(mirror_caustics)

    @property
    def mirror_caustics(self) -> Array:
        return self._mirror_caustics > 0

    def connect(self, path: Path, point: Point, segment_m: Array, links: Table) -> Path:
        """Add the light that ``path`` has if it ends at ``point``, ``segment_m`` further on."""
        mirrors = self._stage.flat_mirrors
        if self._from_camera:
            back, uniform = -path.direction, path.sample.stream.next()
            lamplight = self._stage.lamplight(point, back, uniform, True, self._least_alpha(point))
            path.ambient += path.carried() * lamplight
        if not (self._from_camera and mirrors.exist):
            self._link(path, point, segment_m, self._straight(path, point), mi.Bool(False), links)
            return path

        def link_by(path: Path, way: Array) -> tuple[Path, Array]:
            path, route = dr.if_stmt(
                (path,),
                way == 0,
                lambda path: (path, self._straight(path, point)),
                lambda path: (path, self._mirrored(path, point, way - 1)),
            )
            self._link(path, point, segment_m, route, way > 0, links)
            return path, way + 1

        is_ours = self.mirror_caustics & (path.start.lobe_width < SHARP_ALPHA)
        last = dr.select(is_ours, mirrors.count, 0)
        return dr.while_loop((path, mi.UInt32(0)), lambda path, way: way <= last, link_by)[0]

    def _straight(self, path: Path, point: Point) -> _Route:
        stream = path.sample.stream
        sight = self._goal.sight(point.position_m, [stream.next(), stream.next()])
        onward = dr.normalize(sight.lens_point_m - point.position_m)
        facing = (sight.density > 0) & point.opens_toward(onward)
        seen = self._stage.surfaces.visible(point, sight.lens_point_m, facing)
        return _Route(sight, onward, dr.select(seen, mi.Vector3f(1), 0))

    def _mirrored(self, path: Path, point: Point, index: Array) -> _Route:
        stream, surfaces = path.sample.stream, self._stage.surfaces
        mirror = self._stage.flat_mirrors.get(index)
        sight = self._goal.sight(mirror.image(point.position_m), [stream.next(), stream.next()])
        onward = dr.normalize(mirror.image(sight.lens_point_m) - point.position_m)
        facing = (sight.density > 0) & point.opens_toward(onward)
        hit = surfaces.hit(point.leaving(onward), onward, dr.largest(mi.Float), facing)
        glass = surfaces.point(hit, onward)
        found = hit.found & (glass.part == mirror.part)
        found &= glass.opens_toward(sight.lens_point_m - glass.position_m)
        seen = surfaces.visible(glass, sight.lens_point_m, found)
        return _Route(sight, onward, dr.select(seen, glass.lobes.colour(mi.UInt32(GLOSS)), 0))

    def _link(
        self,
        path: Path,
        point: Point,
        segment_m: Array,
        route: _Route,
        mirrored: Array,
        links: Table,
    ) -> None:
        lobes, sight, back = point.lobes, route.sight, -path.direction
        frame = mi.Frame3f(point.normal)
        shapes = lobes.shapes(
            frame.to_local(back), frame.to_local(route.onward), self._least_alpha(point)
        )
        is_ours = self._takes(path, point) | mirrored
        shapes[GLOSS] = dr.select(is_ours, shapes[GLOSS], 0)
        # Toward the camera the light leaves out this point's colour, so the odds must too.
        odds = shapes * (lobes.strengths() if self._from_camera else lobes.weights)
        lobe, chance = choose(odds, path.sample.stream.next())
        light = path.carried() * route.reflectance
        light *= pick(shapes, lobe) * self._flux * sight.density / chance
        if self._from_camera:
            light *= lobes.colour(lobe)
        else:
            light *= adjoint_factor(point, back, route.onward)

        width = dr.maximum(lobes.width(lobe), LEAST_ALPHA)
        # A path that leaves a medium meets the surface from behind; nodes face the camera.
        seen = replace(point, normal=dr.select(path.in_medium, -point.normal, point.normal))
        end = End(
            sight.x,
            sight.y,
            pixel_side_m(self._goal, sight.depth_m, point, route.onward),
            patch_of(seen, sight.depth_m),
            lobe,
            width,
            pick(lobes.strengths(), lobe),
            point.curvature_per_m,
            segment_m,
        )
        angle = dr.select(width < 1, dr.minimum(path.angle, fan_angle(width)), path.angle)
        spread_m = path.spread_m + angle * segment_m
        # Light that has spread over a pixel no longer shows the gaps, which would only add noise.
        light *= dr.lerp(sight.gap_factor, 1, dr.minimum(spread_m / end.pixel_m, 1))
        receiver, source = (path.start, end) if self._from_camera else (end, path.start)
        node, cell = self._pooling.link(
            receiver, source, spread_m, light, path.sample.stratified[6]
        )
        subsurface = mi.UInt64(dr.select(path.entered_medium, mi.UInt32(1), 0))
        key = keys.link(keys.layered(subsurface, node), cell)
        links.add_light(key, light, path.sample.sign, (chance > 0) & (dr.max(light) > 0))

    def _takes(self, path: Path, point: Point) -> Array:
        """Whether paths that end in the gloss of ``point`` are traced in this direction."""
        alpha = point.lobes.alpha
        if self._from_camera:
            rougher = (alpha >= SHARP_ALPHA) | (alpha >= path.start.lobe_width)
            return rougher & ~self._stage.flat_mirrors.include(point.part)
        # Camera paths join the projector's mirror image, but not from their first surface.
        mirrored = path.off_flat_mirror & (alpha < SHARP_ALPHA) & (path.bounces > 1)
        return (alpha > path.start.lobe_width) & ~mirrored

    def _least_alpha(self, point: Point) -> Array:
        return dr.select((point.lobes.alpha > 0) | self.mirror_caustics, LEAST_ALPHA, 0)
