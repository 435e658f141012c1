"""The kernel for light that scatters once: from the projector and the lamps, and the backdrop."""

import drjit as dr
import mitsuba as mi

from procam.simulator.tracing import keys
from procam.simulator.tracing.samples import Pass
from procam.simulator.tracing.stage import Stage
from procam.simulator.tracing.tables import Table


class Glance:
    """Each path's first surface, and the light that the projector sends it."""

    def __init__(self, stage: Stage, paths: Pass) -> None:
        self.sample = sample = paths.sample(dr.arange(mi.UInt32, paths.path_count))
        uniform = sample.stratified
        origin_m, direction = stage.camera.ray(sample.x, sample.y, uniform[0:2], uniform[4:6])
        point, self.found = stage.surfaces.first_point(origin_m, direction)
        self.point, self.back = point, -direction
        self.pixel = stage.camera.pixel(sample.x, sample.y)

        sight = stage.projector.sight(point.position_m, uniform[2:4])
        self.source = stage.projector.pixel(sight.x, sight.y)
        onward = dr.normalize(sight.lens_point_m - point.position_m)
        frame = mi.Frame3f(point.normal)
        reflected = point.lobes.reflected(frame.to_local(self.back), frame.to_local(onward))
        self.light = reflected * (dr.pi * sight.density * sight.gap_factor * sample.weight)
        facing = self.found & point.opens_toward(onward) & (dr.max(self.light) > 0)
        self.is_lit = stage.surfaces.visible(point, sight.lens_point_m, facing, coherent=True)


def trace_direct(stage: Stage, paths: Pass, links: Table, ambient: Table) -> None:
    """Link camera pixels to the projector pixels that light them, and sum their other light."""
    glance = Glance(stage, paths)
    sample, pixel = glance.sample, mi.UInt64(glance.pixel)
    key = keys.link(pixel, mi.UInt64(glance.source))
    links.add_light(key, glance.light, sample.sign, glance.is_lit)
    if stage.has_ambient:
        lamplight = stage.lamplight(
            glance.point, glance.back, sample.stratified[6], glance.found, coherent=True
        )
        light = dr.select(glance.found, lamplight, stage.uniform_light) * sample.weight
        ambient.add_light(pixel, light, sample.sign, dr.max(light) > 0)
