"""A quick look before the trace: the true geometry, and where paths are most needed."""

from dataclasses import dataclass
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
from numpy.typing import NDArray

from procam.errors import ProcamError
from procam.simulator.geometry import Geometry
from procam.simulator.tracing.direct import Glance
from procam.simulator.tracing.footprints import pixel_side_m
from procam.simulator.tracing.kernels import Array, to_numpy
from procam.simulator.tracing.optics import Optics
from procam.simulator.tracing.samples import passes
from procam.simulator.tracing.stage import Stage
from procam.simulator.tracing.surfaces import Point

NOTHING = -1
PILOT_PATHS = 8
NEAR_PX = 16
"""Light from a surface nearer than this is hardly pooled."""
_LEVELS = 255


@dataclass(frozen=True, eq=False)
class Survey:
    geometry: Geometry
    seen: NDArray[np.int32]
    """The part at the centre of each camera pixel, or ``NOTHING``."""
    lit: NDArray[np.int32]
    """The same for the projector."""
    white: float
    """The typical radiance of a white surface that faces the projector where it shines."""
    reached: NDArray[np.bool_]
    """The camera pixels on any part of which the projector shines."""
    enclosed: NDArray[np.float32]
    """For each camera pixel, the share of its hemisphere within ``NEAR_PX``, times its albedo."""


def survey(stage: Stage, seed: int) -> Survey:
    point, found = _centre_points(stage, stage.camera)
    sight = stage.projector.sight(point.position_m, _centre())
    facing = point.opens_toward(sight.lens_point_m - point.position_m)
    is_lit = stage.surfaces.visible(point, sight.lens_point_m, found & facing & (sight.density > 0))
    *arrays, seen, white = _as_images(
        stage.camera,
        dr.select(found, stage.camera.depth_m(point.position_m), 0),
        dr.select(found, point.normal, 0),
        dr.select(found, point.lobes.albedo, 0),
        dr.select(is_lit, mi.Vector2f(sight.x_px, sight.y_px) - 0.5, dr.nan),
        is_lit,
        dr.select(found, mi.Int32(point.part), NOTHING),
        dr.rcp(dr.square(sight.depth_m)),
    )
    geometry = Geometry(*arrays)
    if not geometry.lit.any():
        raise ProcamError(
            "the projector lights nothing that the camera sees; aim both look_at_m at the same "
            "side of an object, and give every length in metres"
        )
    point, found = _centre_points(stage, stage.projector)
    (lit,) = _as_images(stage.projector, dr.select(found, mi.Int32(point.part), NOTHING))
    return Survey(geometry, seen, lit, float(np.median(white[geometry.lit])), *_pilot(stage, seed))


def _pilot(stage: Stage, seed: int) -> tuple[NDArray[np.bool_], NDArray[np.float32]]:
    shape = (stage.camera.host.height_px, stage.camera.host.width_px)
    reached, enclosed = (dr.zeros(mi.UInt32, shape[0] * shape[1]) for _ in range(2))
    for paths in passes(np.full(shape, PILOT_PATHS), seed):
        glance = Glance(stage, paths)
        dr.scatter(reached, 1, glance.pixel, glance.is_lit)
        point, turn = glance.point, mi.Point2f(*glance.sample.stratified[6:8])
        onward = mi.Frame3f(point.normal).to_world(mi.warp.square_to_cosine_hemisphere(turn))
        depth_m = stage.camera.depth_m(point.position_m)
        reach_m = NEAR_PX * pixel_side_m(stage.camera, depth_m, point, glance.back)
        near = ~stage.surfaces.visible(point, point.position_m + onward * reach_m, glance.found)
        albedo = mi.UInt32(dr.sum(point.lobes.strengths()) * _LEVELS)
        # The default mode would compile the image's size in, and so a new kernel for each camera.
        dr.scatter_add(enclosed, albedo, glance.pixel, glance.found & near, dr.ReduceMode.Local)
        dr.eval(reached, enclosed)
    reached, enclosed = _as_images(stage.camera, reached, enclosed)
    return reached > 0, np.divide(enclosed, _LEVELS * PILOT_PATHS, dtype=np.float32)


def _centre() -> list[Array]:
    return [mi.Float(0.5), mi.Float(0.5)]


def _centre_points(stage: Stage, device: Optics) -> tuple[Point, Array]:
    return stage.surfaces.first_point(*device.ray(*device.pixels(), _centre(), _centre()))


def _as_images(device: Optics, *arrays: Array) -> list[NDArray[Any]]:
    dr.eval(*arrays)
    flat = [to_numpy(array).T for array in arrays]
    size = (device.host.height_px, device.host.width_px)
    return [np.array(values.reshape(*size, *values.shape[1:]), order="C") for values in flat]
