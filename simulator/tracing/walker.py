"""The kernel for light that scatters more than once."""

from dataclasses import replace

import drjit as dr
import mitsuba as mi

from procam.simulator.tracing import keys
from procam.simulator.tracing.connections import Connector
from procam.simulator.tracing.footprints import (
    CELLS_PER_SPREAD,
    MEDIUM_SPREAD,
    End,
    Pooling,
    fan_angle,
    patch_of,
    pixel_side_m,
)
from procam.simulator.tracing.kernels import Array
from procam.simulator.tracing.lobes import GLOSS, TRANSMISSION, choose, pick
from procam.simulator.tracing.paths import SHARP_ALPHA, Path, adjoint_factor
from procam.simulator.tracing.queues import Queues
from procam.simulator.tracing.samples import Pass, Sample
from procam.simulator.tracing.stage import Stage
from procam.simulator.tracing.surfaces import Hit, Point
from procam.simulator.tracing.tables import Table
from procam.simulator.tracing.walks import Walk

ROULETTE_BELOW = 0.25
LONG_PATH_BOUNCES, LONG_PATH_SURVIVAL = 64, 0.95
STEPS_PER_ROUND = 16
"""Steps within a medium before the lanes that reached a surface are shaded."""
FAR_M = 1e30


class Walker:
    def __init__(
        self, stage: Stage, pooling: Pooling, *, from_camera: bool, mirror_caustics: bool
    ) -> None:
        self._stage, self._pooling, self._from_camera = stage, pooling, from_camera
        self._start, _ = stage.devices(from_camera)
        self._connector = Connector(
            stage, pooling, from_camera=from_camera, mirror_caustics=mirror_caustics
        )

    def trace(
        self,
        paths: Pass,
        links: Table,
        ambient: Table | None = None,
        fragments: Table | None = None,
    ) -> None:
        """Link nodes to projector cells. Camera paths also sum ambient light and fragments."""
        queues = Queues(paths.path_count)

        def renew(*_: object) -> tuple[Path, Hit, Array]:
            index, working = queues.take()
            path = self._launch(paths.sample(index, working))
            hit = self._stage.surfaces.first_hit(path.origin_m, path.direction, working)
            path.alive = mi.Bool(hit.found)
            return path, hit, working

        def go_on(path: Path, working: Array) -> tuple[Path, Array]:
            path, hit = self._advance(path)
            if ambient is not None and self._stage.has_ambient:
                self._add_ambient(path, ambient, ~path.alive & (path.bounces > 0))
            # Renewing here, not at the top, gives every lane a surface to shade.
            state = (path, hit, working)
            path, hit, working = dr.if_stmt(state, ~path.alive, renew, lambda *same: same)
            path = dr.if_stmt(
                (path,),
                hit.found,
                lambda path: self._scatter(path, hit, links, fragments),
                lambda same: same,
            )
            return path, working

        waiting = self._launch(paths.sample(queues.of_lane, mi.Bool(False)))
        everywhere = dr.full(mi.Bool, True, len(queues.of_lane))
        dr.while_loop((waiting, everywhere), lambda path, working: working, go_on)

    def _launch(self, sample: Sample) -> Path:
        in_pixel = sample.stratified[2:4] if self._from_camera else sample.stratified[0:2]
        on_lens = [sample.stream.next(), sample.stream.next()]
        origin_m, direction = self._start.ray(sample.x, sample.y, in_pixel, on_lens)
        return Path(
            sample,
            End.unmet(sample.x, sample.y),
            alive=mi.Bool(False),
            bounces=mi.UInt32(0),
            origin_m=origin_m,
            direction=direction,
            throughput=mi.Vector3f(sample.weight),
            last_surface_m=mi.Vector3f(origin_m),
            angle=mi.Float(0),
            spread_m=mi.Float(0),
            off_flat_mirror=mi.Bool(False),
            in_medium=mi.Bool(False),
            entered_medium=mi.Bool(False),
            walk=Walk.numbered(mi.UInt32(0), [mi.Float(1)] * 6, mi.Frame3f(direction)),
            ambient=mi.Vector3f(0),
            ambient_spread_m=mi.Float(FAR_M),
        )

    def _advance(self, path: Path) -> tuple[Path, Hit]:
        """Move toward the next surface. A walk may still be short of it."""

        def step(path: Path, _: Hit, steps: Array) -> tuple[Path, Hit, Array]:
            walk, inside = path.walk, path.in_medium
            reach_m = dr.select(inside, walk.free_path_m(), dr.largest(mi.Float))
            hit = self._stage.surfaces.hit(path.origin_m, path.direction, reach_m, path.alive)
            escaped = path.alive & ~inside & ~hit.found
            distance_m = dr.select(inside, dr.minimum(hit.distance_m, reach_m), 0)
            survives = walk.travel(distance_m, inside & ~hit.found)
            path.alive = dr.select(inside, survives, hit.found)
            path.ambient += dr.select(escaped, path.throughput * self._stage.uniform_light, 0)
            path.origin_m += path.direction * distance_m
            path.direction = dr.select(hit.found, path.direction, walk.next_direction())
            hit.found &= path.alive
            return path, hit, steps + 1

        start = (path, Hit.missed(), mi.UInt32(0))
        if not self._stage.media.exist:
            return step(*start)[:2]
        return dr.while_loop(
            start,
            lambda path, hit, steps: path.alive & ~hit.found & (steps < STEPS_PER_ROUND),
            step,
        )[:2]

    def _scatter(self, path: Path, hit: Hit, links: Table, fragments: Table | None) -> Path:
        point = self._stage.surfaces.point(hit, path.direction)
        segment_m = dr.norm(point.position_m - path.last_surface_m)
        first, second = path.bounces == 0, path.bounces == 1
        path.start.segment_m = dr.select(second, segment_m, path.start.segment_m)
        path.angle = dr.select(path.in_medium, MEDIUM_SPREAD, path.angle)
        path = dr.if_stmt(
            (path,),
            ~first,
            lambda path: self._connector.connect(path, point, segment_m, links),
            lambda same: same,
        )
        path.spread_m += path.angle * segment_m
        path.ambient_spread_m = dr.select(second, path.spread_m, path.ambient_spread_m)

        depth_m = self._start.depth_m(point.position_m)
        patch = patch_of(point, depth_m)
        if fragments is not None:
            pixel = mi.UInt64(self._start.pixel(path.sample.x, path.sample.y))
            seen = [mi.Float(1), depth_m, *point.normal, *point.lobes.albedo]
            key = keys.fragment(pixel, mi.UInt64(patch), mi.UInt64(point.part))
            fragments.add(key, [value * path.sample.weight for value in seen], first)
        pixel_m = pixel_side_m(self._start, depth_m, point, path.direction)
        lobe = self._bounce(path, point, first)
        width = point.lobes.width(lobe)
        start = replace(
            path.start,
            pixel_m=pixel_m,
            patch=patch,
            lobe=lobe,
            lobe_width=width,
            lobe_strength=pick(point.lobes.strengths(), lobe),
            curvature_per_m=point.curvature_per_m,
            segment_m=mi.Float(FAR_M),
        )
        path.start = dr.select(first, start, path.start)
        path.off_flat_mirror |= first & self._stage.flat_mirrors.include(point.part)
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
        for_lobe, *for_turn = (
            dr.select(first, uniform, stream.next()) for uniform in [stratified[4], *turn]
        )
        if self._from_camera:
            # A weak coat is less pooled than the base under it, so it needs more than its share.
            first_odds = dr.sqrt(lobes.weights)
        else:
            traced = (lobes.alpha < SHARP_ALPHA) & (
                (lobes.alpha > 0) | self._connector.mirror_caustics
            )
            first_odds = mi.Vector3f(0, dr.select(traced, lobes.weights[GLOSS], 0), 0)
        lobe, chance = choose(dr.select(first, first_odds, lobes.strengths()), for_lobe)
        frame, back = mi.Frame3f(point.normal), -path.direction
        onward, weight = lobes.sample(lobe, frame.to_local(back), mi.Point2f(*for_turn))
        onward = frame.to_world(onward)
        crosses = lobe == TRANSMISSION
        if self._stage.media.exist:
            enters = crosses & ~point.from_inside
            walk, walk_weight = self._stage.media.enter(point.part, point.normal, for_turn, enters)
            onward = dr.select(enters, walk.first_direction(), onward)
            weight *= dr.select(enters, walk_weight, 1)
            # A reflected walk keeps its hero, so its weight must span all of it.
            path.throughput = dr.select(crosses, path.carried(), path.throughput)
            path.walk = dr.select(enters, walk, path.walk)
            path.in_medium = dr.select(crosses, enters, path.in_medium)
            path.entered_medium |= crosses
        colour = lobes.colour(lobe)
        if self._from_camera:
            colour = dr.select(first, 1, colour)
            unobstructed = self._stage.uniform_light * path.sample.weight / chance
            path.ambient -= dr.select(first, unobstructed, 0)
        else:
            weight *= adjoint_factor(point, back, onward)
        path.throughput *= colour * (weight / chance)

        survival = dr.minimum(dr.max(path.throughput) / (ROULETTE_BELOW * path.sample.weight), 1)
        survival *= dr.select(path.bounces < LONG_PATH_BOUNCES, 1, LONG_PATH_SURVIVAL)
        path.throughput /= survival
        # Under a shading normal, a direction can fall on the wrong side of the real surface.
        consistent = (dr.dot(onward, point.face_normal) < 0) == crosses
        path.alive = (chance > 0) & consistent & (stream.next() < survival)
        path.origin_m, path.direction = point.leaving(onward), onward
        return lobe

    def _add_ambient(self, path: Path, ambient: Table, active: Array) -> None:
        dither = path.sample.stratified[6]
        node = self._pooling.ambient_node(path.start, path.ambient_spread_m, dither)
        ambient.add_light(node, path.ambient, path.sample.sign, active & dr.any(path.ambient != 0))
