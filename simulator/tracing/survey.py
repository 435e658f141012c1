"""One ray through the centre of each pixel: the true geometry, and what each pixel meets."""

import drjit as dr
import mitsuba as mi
import numpy as np
from numpy.typing import NDArray

from procam.simulator.geometry import Geometry
from procam.simulator.tracing.kernels import Array
from procam.simulator.tracing.optics import Optics
from procam.simulator.tracing.stage import Stage
from procam.simulator.tracing.surfaces import Point

NOTHING = -1


def survey_camera(stage: Stage) -> tuple[Geometry, NDArray[np.int32]]:
    """The geometry behind the camera's pixels, and the part that each sees, or ``NOTHING``."""
    point, found = _centre_points(stage, stage.camera)
    sight = stage.projector.sight(point.position_m, _centre())
    facing = point.opens_toward(sight.lens_point_m - point.position_m)
    lit = stage.surfaces.visible(point, sight.lens_point_m, found & facing & sight.in_image)
    *geometry, part = _as_images(
        stage.camera,
        dr.select(found, stage.camera.depth_m(point.position_m), 0),
        dr.select(found, point.normal, 0),
        dr.select(found, point.lobes.albedo, 0),
        dr.select(lit, mi.Vector2f(sight.x_px, sight.y_px) - 0.5, dr.nan),
        lit,
        dr.select(found, mi.Int32(point.part), NOTHING),
    )
    return Geometry(*geometry), part


def survey_projector(stage: Stage) -> NDArray[np.int32]:
    """The part that each projector pixel lights, or ``NOTHING``."""
    point, found = _centre_points(stage, stage.projector)
    return _as_images(stage.projector, dr.select(found, mi.Int32(point.part), NOTHING))[0]


def _centre() -> list[Array]:
    return [mi.Float(0.5), mi.Float(0.5)]


def _centre_points(stage: Stage, device: Optics) -> tuple[Point, Array]:
    pixel = dr.arange(mi.UInt32, device.host.width_px * device.host.height_px)
    ray = device.ray(pixel % device.width_px, pixel // device.width_px, _centre(), _centre())
    return stage.surfaces.first_point(*ray)


def _as_images(device: Optics, *arrays: Array) -> list[NDArray]:
    dr.eval(*arrays)
    flat = [array.numpy().T for array in arrays]
    size = (device.host.height_px, device.host.width_px)
    return [np.array(values.reshape(*size, *values.shape[1:]), order="C") for values in flat]
