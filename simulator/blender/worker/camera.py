"""The camera. Blender's own does everything but distortion, which takes an OSL camera."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from procam.simulator.blender.worker.axes import DEVICE_FLIP, WORLD_TO_BLENDER
from procam.simulator.blender.worker.formula import Term
from procam.simulator.lens import Lens

_SENSOR_WIDTH_MM = 36.0

# An OSL camera looks along +z with y up, and its raster runs from 0 to 1, upward.
_SHADER = """
shader camera(output point position = 0, output vector direction = 0, output color throughput = 1)
{{
    point raster = camera_shader_raster_position();
    float x_px = raster.x * {lens.width_px}, y_px = (1 - raster.y) * {lens.height_px};
    {steps}
    vector draw = camera_shader_random_sample();
    float radius = {lens.aperture_radius_m!r} * sqrt(draw.x), angle = M_2PI * draw.y;
    position = point(radius * cos(angle), radius * sin(angle), 0);
    direction = normalize(point({x}, -{y}, 1) * {lens.focus_distance_m!r} - position);
}}
"""


def place(name: str, data: Any, lens: Lens) -> Any:
    """A new object in the scene, at the lens's centre and looking along its axis."""
    pose = np.eye(4)
    pose[:3] = WORLD_TO_BLENDER @ np.c_[lens.to_world @ DEVICE_FLIP, lens.position_m]
    placed = bpy.data.objects.new(name, data)
    placed.matrix_world = Matrix(pose.tolist())
    bpy.context.scene.collection.objects.link(placed)
    return placed


def add_camera(lens: Lens, distorted: bool) -> None:
    """Make ``lens`` the scene's camera, with its distortion if ``distorted``."""
    (fx, fy), (cx, cy) = lens.focal_px, lens.centre_px
    scene, data = bpy.context.scene, bpy.data.cameras.new("Camera")
    scene.camera = place("Camera", data, lens)
    scene.render.resolution_x, scene.render.resolution_y = lens.width_px, lens.height_px
    scene.render.resolution_percentage = 100
    scene.render.pixel_aspect_x, scene.render.pixel_aspect_y = max(fy / fx, 1), max(fx / fy, 1)
    data.sensor_fit, data.sensor_width = "HORIZONTAL", _SENSOR_WIDTH_MM
    data.lens = fx * _SENSOR_WIDTH_MM / lens.width_px
    data.shift_x = 0.5 - cx / lens.width_px
    data.shift_y = (cy - lens.height_px / 2) * fx / fy / lens.width_px
    data.clip_start, data.clip_end = 1e-4, 1e5
    data.dof.focus_distance = lens.focus_distance_m
    if lens.aperture_radius_m:
        data.dof.use_dof = True
        data.dof.aperture_fstop = data.lens / 1000 / (2 * lens.aperture_radius_m)
    if distorted and lens.distortion:
        _distort(data, lens)


def _distort(data: Any, lens: Lens) -> None:
    bpy.utils.expose_bundled_modules()
    from cycles.osl import update_custom_camera_shader

    steps: list[str] = []

    def emit(symbol: str, left: Any, right: Any) -> str:
        steps.append(f"float t{len(steps)} = ({left}) {symbol} ({right});")
        return f"t{len(steps) - 1}"

    x, y = lens.ideal(Term("x_px", emit), Term("y_px", emit))
    text = bpy.data.texts.new("lens.osl")
    text.write(_SHADER.format(lens=lens, steps="\n    ".join(steps), x=x.handle, y=y.handle))
    # The shader holds the principal point, and Cycles would shift its raster as well.
    data.shift_x = data.shift_y = 0
    data.type, data.custom_mode, data.custom_shader = "CUSTOM", "INTERNAL", text
    if not update_custom_camera_shader(data, report=print):
        raise RuntimeError("the camera's distortion did not compile as OSL")
