"""The kernel for light that scatters once: from the projector and the lamps, and the backdrop."""

import drjit as dr
import mitsuba as mi

from procam.simulator.tracing import keys
from procam.simulator.tracing.kernels import Array
from procam.simulator.tracing.samples import Pass
from procam.simulator.tracing.stage import Stage
from procam.simulator.tracing.sums import Table


def add_light(table: Table, key: Array, light: Array, sign: Array, active: Array) -> None:
    """Add RGB ``light``, and a fourth channel in which all but the noise cancels."""
    table.add(key, [*light, dr.mean(light) * sign], active)


def trace_direct(stage: Stage, paths: Pass, links: Table, ambient: Table) -> None:
    """Link camera pixels to the projector pixels that light them, and sum their other light."""
    sample = paths.sample(dr.arange(mi.UInt32, paths.path_count))
    uniform = sample.stratified
    origin_m, direction = stage.camera.ray(sample.x, sample.y, uniform[0:2], uniform[4:6])
    point, found = stage.surfaces.first_point(origin_m, direction)
    pixel = mi.UInt64(sample.y * stage.camera.width_px + sample.x)

    sight = stage.projector.sight(point.position_m, uniform[2:4])
    onward = dr.normalize(sight.lens_point_m - point.position_m)
    facing = found & (sight.density > 0) & point.opens_toward(onward)
    frame = mi.Frame3f(point.normal)
    reflected = point.lobes.reflected(frame.to_local(-direction), frame.to_local(onward))
    add_light(
        links,
        keys.link(pixel, mi.UInt64(sight.y * stage.projector.width_px + sight.x)),
        reflected * (dr.pi * sight.density * sample.weight),
        sample.sign,
        stage.surfaces.visible(point, sight.lens_point_m, facing & (dr.max(reflected) > 0)),
    )
    if stage.has_ambient:
        lamplight = stage.lamplight(point, -direction, uniform[6], found)
        light = dr.select(found, lamplight, stage.uniform_light) * sample.weight
        add_light(ambient, pixel, light, sample.sign, dr.max(light) > 0)
