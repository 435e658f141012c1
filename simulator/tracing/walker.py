"""The kernel for light that scatters more than once.

Paths start at one device and connect to the other at every later surface. Connecting through a
sharp lobe is noisy, and through a mirror impossible, so each kind of path is traced in the
direction that connects at its rougher end: from the camera, unless the lobe that the projector
lights is sharper than both ``SHARP_ALPHA`` and the lobe that the camera sees.
"""

from dataclasses import dataclass, replace

import drjit as dr
import mitsuba as mi
import numpy as np

from procam.simulator.pyramid import Pyramid
from procam.simulator.tracing import keys
from procam.simulator.tracing.direct import add_light
from procam.simulator.tracing.footprints import (
    CELLS_PER_SPREAD,
    MEDIUM_SPREAD,
    Cells,
    End,
    fan_angle,
    patch_of,
)
from procam.simulator.tracing.kernels import Array, integer, integers, number
from procam.simulator.tracing.lobes import GLOSS, TRANSMISSION, choose, pick
from procam.simulator.tracing.media import Walk
from procam.simulator.tracing.optics import Optics
from procam.simulator.tracing.samples import Pass, Sample
from procam.simulator.tracing.stage import Stage
from procam.simulator.tracing.sums import Table
from procam.simulator.tracing.surfaces import Point

SHARP_ALPHA = 0.2
LEAST_CONNECTION_ALPHA = 0.04
"""Paths with sharper lobes at both ends are blurred to this at one; no method samples them well."""
ROULETTE_BELOW = 0.25
LONG_PATH_BOUNCES, LONG_PATH_SURVIVAL = 64, 0.95
STEPS_PER_ROUND = 8
"""Steps within a medium before the lanes that reached a surface are shaded."""
MAX_SOURCE_COARSENING = 4
QUEUES, LANES_PER_QUEUE = 2**12, 64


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
    in_medium: Array
    entered_medium: Array
    walk: Walk
    ambient: Array
    """Ambient light so far, less what an unobstructed uniform light would give."""
    ambient_spread_m: Array


class Walker:
    def __init__(
        self,
        stage: Stage,
        receivers: Pyramid,
        sources: Pyramid,
        *,
        from_camera: bool,
        mirror_caustics: bool,
    ) -> None:
        self._stage, self._from_camera = stage, from_camera
        self._receivers, self._sources = Cells(receivers), Cells(sources)
        self._start, self._goal = stage.camera, stage.projector
        if not from_camera:
            self._start, self._goal = self._goal, self._start
        pixel_ratio = np.prod(stage.camera.host.focal_px) / np.prod(self._start.host.focal_px)
        self._flux = number(np.pi * pixel_ratio)
        self._mirror_caustics = integer(mirror_caustics) > 0

    def trace(
        self,
        paths: Pass,
        links: Table,
        ambient: Table | None = None,
        fragments: Table | None = None,
    ) -> None:
        """Link nodes to projector cells. Camera paths also sum ambient light and fragments."""
        # A lane whose path ends takes the next from its queue, so long walks hold nobody up.
        bounds = np.linspace(0, paths.path_count, QUEUES + 1).round()
        next_path, ends = integers(bounds[:-1]), integers(bounds[1:])
        queue = dr.arange(mi.UInt32, QUEUES * LANES_PER_QUEUE) // LANES_PER_QUEUE
        end = dr.gather(mi.UInt32, ends, queue)

        def renew(path: Path) -> tuple[Path, Array]:
            index = dr.scatter_inc(next_path, queue)
            return self._launch(paths.sample(index, index < end), index < end), index < end

        def go_on(path: Path, working: Array) -> tuple[Path, Array]:
            path, working = dr.if_stmt((path,), ~path.alive, renew, lambda same: (same, working))
            was_alive = mi.Bool(path.alive)
            path, face, barycentric, arrived = self._advance(path)
            path = dr.if_stmt(
                (path,),
                arrived,
                lambda path: self._scatter(path, face, barycentric, links, fragments),
                lambda same: same,
            )
            if ambient is not None and self._stage.has_ambient:
                self._add_ambient(path, ambient, was_alive & ~path.alive & (path.bounces > 0))
            return path, working

        idle = mi.Bool(False)
        waiting = self._launch(paths.sample(queue, idle), idle)
        dr.while_loop((waiting, queue < QUEUES), lambda path, working: working, go_on)

    def _launch(self, sample: Sample, alive: Array) -> Path:
        in_pixel = sample.stratified[0:2] if not self._from_camera else sample.stratified[2:4]
        on_lens = [sample.stream.next(), sample.stream.next()]
        origin_m, direction = self._start.ray(sample.x, sample.y, in_pixel, on_lens)
        return Path(
            sample,
            End(sample.x, sample.y, *map(_zero, "fuufff")),
            alive=mi.Bool(alive),
            bounces=mi.UInt32(0),
            origin_m=origin_m,
            direction=direction,
            throughput=mi.Vector3f(sample.weight),
            last_surface_m=mi.Vector3f(origin_m),
            angle=mi.Float(0),
            spread_m=mi.Float(0),
            in_medium=mi.Bool(False),
            entered_medium=mi.Bool(False),
            walk=self._stage.media.enter(mi.UInt32(0), mi.Float(0), mi.Bool(False)),
            ambient=mi.Vector3f(0),
            ambient_spread_m=dr.largest(mi.Float) + mi.Float(0),
        )

    def _advance(self, path: Path) -> tuple[Path, Array, Array, Array]:
        """Move toward the next surface. Returns the face, the place on it and whether it is met."""

        def step(path: Path, face: Array, place: Array, arrived: Array, steps: Array) -> tuple:
            stream, walk, inside = path.sample.stream, path.walk, path.in_medium
            reach_m = dr.select(inside, walk.free_path_m(stream), dr.largest(mi.Float))
            hit = self._stage.surfaces.intersect(path.origin_m, path.direction, reach_m, True)
            arrived = hit.is_valid()
            distance_m = dr.select(inside, dr.minimum(hit.t, reach_m), 0)
            survives = walk.travel(distance_m, inside & ~arrived, stream)
            path.alive = dr.select(inside, survives, arrived)
            escaped = ~inside & ~arrived
            path.ambient += dr.select(escaped, path.throughput * self._stage.uniform_light, 0)
            path.origin_m += path.direction * distance_m
            turned = mi.warp.square_to_uniform_sphere(mi.Point2f(stream.next(), stream.next()))
            path.direction = dr.select(arrived, path.direction, turned)
            return path, hit.prim_index, hit.prim_uv, arrived & path.alive, steps + 1

        return dr.while_loop(
            (path, mi.UInt32(0), mi.Point2f(0), mi.Bool(False), mi.UInt32(0)),
            lambda path, face, place, arrived, steps: (
                path.alive & ~arrived & (steps < STEPS_PER_ROUND)
            ),
            step,
        )[:4]

    def _scatter(
        self, path: Path, face: Array, place: Array, links: Table, fragments: Table | None
    ) -> Path:
        point = self._stage.surfaces.point(face, place, path.direction, True)
        segment_m = dr.norm(point.position_m - path.last_surface_m)
        first, second = path.bounces == 0, path.bounces == 1
        path.throughput *= dr.select(path.in_medium, path.walk.weight(), 1)
        path.start.segment_m = dr.select(second, segment_m, path.start.segment_m)
        angle = dr.select(path.in_medium, MEDIUM_SPREAD, path.angle)
        path = dr.if_stmt(
            (path,),
            ~first,
            lambda path: self._connect(path, point, angle, segment_m, links),
            lambda same: same,
        )
        path.spread_m += angle * segment_m
        path.ambient_spread_m = dr.select(second, path.spread_m, path.ambient_spread_m)

        depth_m = self._start.depth_m(point.position_m)
        patch = patch_of(point, depth_m)
        if fragments is not None:
            pixel = mi.UInt64(path.sample.y * self._start.width_px + path.sample.x)
            seen = [mi.Float(1), depth_m, *point.normal, *point.lobes.albedo]
            key = keys.fragment(pixel, mi.UInt64(patch), mi.UInt64(point.part))
            fragments.add(key, [value * path.sample.weight for value in seen], first)
        pixel_m = _pixel_m(self._start, depth_m, point, path.direction)
        lobe = self._bounce(path, point, first)
        width = point.lobes.width(lobe)
        start = replace(
            path.start,
            pixel_m=pixel_m,
            patch=patch,
            lobe=lobe,
            lobe_width=width,
            curvature_per_m=point.curvature_per_m,
            segment_m=dr.largest(mi.Float) + mi.Float(0),
        )
        path.start = dr.select(first, start, path.start)
        # A curved mirror fans out even the rays of one pixel.
        magnified = CELLS_PER_SPREAD * point.curvature_per_m * path.start.pixel_m
        path.angle = dr.minimum(dr.maximum(path.angle, fan_angle(width) + magnified), 1)
        path.last_surface_m = point.position_m
        path.bounces += 1
        return path

    def _bounce(self, path: Path, point: Point, first: Array) -> Array:
        """Send ``path`` on from ``point``, and return the lobe that it took."""
        lobes, stream, stratified = point.lobes, path.sample.stream, path.sample.stratified
        turn = stratified[0:2] if self._from_camera else stratified[2:4]
        for_lobe, for_hero, *for_turn = (
            dr.select(first, uniform, stream.next()) for uniform in [*stratified[4:6], *turn]
        )
        if self._from_camera:
            # A weak coat is less pooled than the base under it, so it needs more than its share.
            first_odds = dr.sqrt(lobes.weights)
        else:
            traced = (lobes.alpha < SHARP_ALPHA) & ((lobes.alpha > 0) | self._mirror_caustics)
            first_odds = mi.Vector3f(0, dr.select(traced, lobes.weights[GLOSS], 0), 0)
        lobe, chance = choose(dr.select(first, first_odds, lobes.strengths()), for_lobe)
        frame, back = mi.Frame3f(point.normal), -path.direction
        onward, weight = lobes.sample(lobe, frame.to_local(back), mi.Point2f(*for_turn))
        onward = frame.to_world(onward)
        colour = lobes.colour(lobe)
        if self._from_camera:
            colour = dr.select(first, 1, colour)
            unobstructed = self._stage.uniform_light * path.sample.weight / chance
            path.ambient -= dr.select(first, unobstructed, 0)
        path.throughput *= colour * (weight * self._adjoint_factor(point, back, onward) / chance)

        survival = dr.minimum(dr.max(path.throughput) / (ROULETTE_BELOW * path.sample.weight), 1)
        survival *= dr.select(path.bounces < LONG_PATH_BOUNCES, 1, LONG_PATH_SURVIVAL)
        path.throughput /= survival
        crosses = lobe == TRANSMISSION
        # Under a shading normal, a direction can fall on the wrong side of the real surface.
        consistent = (dr.dot(onward, point.face_normal) < 0) == crosses
        path.alive = (chance > 0) & consistent & (stream.next() < survival)
        path.origin_m, path.direction = point.leaving(onward), onward

        path.in_medium = dr.select(crosses, ~point.from_inside, path.in_medium)
        path.entered_medium |= crosses
        walk = replace(path.walk, likelihood=mi.Vector3f(1), survived=mi.Vector3f(1))
        path.walk = dr.select(crosses, self._stage.media.enter(point.part, for_hero, crosses), walk)
        return lobe

    def _connect(
        self, path: Path, point: Point, angle: Array, segment_m: Array, links: Table
    ) -> Path:
        """Add the light of ``path`` if it went from ``point`` straight to the other device."""
        lobes, stream, back = point.lobes, path.sample.stream, -path.direction
        least_alpha = dr.select(
            (lobes.alpha > 0) | self._mirror_caustics, LEAST_CONNECTION_ALPHA, 0
        )
        if self._from_camera:
            lamplight = self._stage.lamplight(point, back, stream.next(), True, least_alpha)
            path.ambient += path.throughput * lamplight
            gloss_is_ours = (lobes.alpha >= SHARP_ALPHA) | (lobes.alpha >= path.start.lobe_width)
        else:
            gloss_is_ours = lobes.alpha > path.start.lobe_width

        sight = self._goal.sight(point.position_m, [stream.next(), stream.next()])
        onward = dr.normalize(sight.lens_point_m - point.position_m)
        frame = mi.Frame3f(point.normal)
        shapes = lobes.shapes(frame.to_local(back), frame.to_local(onward), least_alpha)
        shapes[GLOSS] = dr.select(gloss_is_ours, shapes[GLOSS], 0)
        lobe, chance = choose(shapes * lobes.strengths(), stream.next())
        scale = self._flux * sight.density * self._adjoint_factor(point, back, onward) / chance
        light = path.throughput * (pick(shapes, lobe) * scale)
        if self._from_camera:
            light *= lobes.colour(lobe)
        facing = (chance > 0) & (sight.density > 0) & point.opens_toward(onward)
        seen = self._stage.surfaces.visible(point, sight.lens_point_m, facing)

        width = lobes.width(lobe)
        end = End(
            sight.x,
            sight.y,
            _pixel_m(self._goal, sight.depth_m, point, onward),
            patch_of(point, sight.depth_m),
            lobe,
            width,
            point.curvature_per_m,
            segment_m,
        )
        spread_m = path.spread_m + segment_m * dr.select(
            width < 1, dr.minimum(angle, fan_angle(width)), angle
        )
        receiver, source = (path.start, end) if self._from_camera else (end, path.start)
        receiver_px, source_px = receiver.cell_px(spread_m), source.cell_px(spread_m)
        # Where gloss keeps the receiver fine, few paths share it: noise outweighs the source's blur.
        unpooled = spread_m / (CELLS_PER_SPREAD * receiver.pixel_m * dr.maximum(receiver_px, 1))
        source_px *= dr.clip(dr.sqrt(unpooled), 1, MAX_SOURCE_COARSENING)
        dither = path.sample.stratified[6]
        node = self._node(receiver, receiver_px, dither)
        key = keys.link(
            keys.layered(mi.UInt64(dr.select(path.entered_medium, 1, mi.UInt32(0))), node),
            self._sources.at(source, source_px, dither),
        )
        add_light(links, key, light, path.sample.sign, seen)
        return path

    def _add_ambient(self, path: Path, ambient: Table, active: Array) -> None:
        cell_px = path.start.cell_px(path.ambient_spread_m)
        key = self._node(path.start, cell_px, path.sample.stratified[6])
        active &= dr.any(path.ambient != 0)
        add_light(ambient, key, path.ambient, path.sample.sign, active)

    def _node(self, receiver: End, cell_px: Array, dither: Array) -> Array:
        cell = self._receivers.at(receiver, cell_px, dither)
        return keys.node(cell, mi.UInt64(receiver.patch), mi.UInt64(receiver.lobe))

    def _adjoint_factor(self, point: Point, back: Array, onward: Array) -> Array:
        """Shading normals make a BSDF asymmetric: Veach's thesis (1997), section 5.3."""
        if self._from_camera:
            return 1.0
        shaded = dr.dot(back, point.normal) * dr.dot(onward, point.face_normal)
        return dr.abs(shaded / (dr.dot(back, point.face_normal) * dr.dot(onward, point.normal)))


def _zero(kind: str) -> Array:
    return mi.Float(0) if kind == "f" else mi.UInt32(0)


def _pixel_m(device: Optics, depth_m: Array, point: Point, direction: Array) -> Array:
    slant = dr.maximum(dr.abs(dr.dot(direction, point.normal)), 0.1)
    return depth_m / (device.focal_px * dr.sqrt(slant))
