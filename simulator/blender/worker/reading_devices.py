"""Blender's cameras, lights and world as plain data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from procam.simulator.blender.worker.axes import DEVICE_FLIP
from procam.simulator.blender.worker.projector import energy_per_brightness
from procam.simulator.blender.worker.saving import SAVED_KEY


def read_pose(placed: Any, matrix: NDArray[np.float64]) -> dict[str, Any]:
    axes = matrix[:, :3] @ DEVICE_FLIP
    return {
        "name": placed.name,
        "position_m": matrix[:, 3],
        "to_world": axes / np.linalg.norm(axes, axis=0).clip(1e-30),
        "saved": placed.original.get(SAVED_KEY),
    }


def read_camera(camera: Any, metres: float) -> dict[str, Any]:
    data, dof = camera.data, camera.data.dof
    focus = dof.focus_distance
    if dof.focus_object:
        reach = dof.focus_object.matrix_world.translation - camera.matrix_world.translation
        focus = abs(reach.dot(camera.matrix_world.col[2].xyz.normalized()))
    names = ("lens", "sensor_fit", "sensor_width", "sensor_height", "shift_x", "shift_y")
    return {name: getattr(data, name) for name in names} | {
        "kind": data.type,
        "focus_distance_m": focus * metres or 1.0,
        "aperture_radius_m": dof.use_dof * metres * data.lens / 1000 / (2 * dof.aperture_fstop),
    }


def read_light(light: Any, metres: float) -> dict[str, Any]:
    power = light.energy * 2**light.exposure * metres**2
    colour = np.multiply(light.color, light.temperature_color if light.use_temperature else 1)
    nodes = light.node_tree.nodes if light.node_tree else ()
    images = [node.image for node in nodes if node.type == "TEX_IMAGE" and node.image]
    return {
        "kind": light.type,
        "brightness": (colour * power / energy_per_brightness(light)).tolist(),
        "cone_rad": getattr(light, "spot_size", None),
        "size_px": next((list(image.size) for image in images if all(image.size)), None),
    }


def read_world(world: Any) -> list[float] | None:
    """The environment's radiance, or None if it is not uniform."""
    output = world and world.node_tree and world.node_tree.get_output_node("CYCLES")
    if not output or not output.inputs["Surface"].is_linked:
        return [0.0, 0.0, 0.0]
    node = output.inputs["Surface"].links[0].from_node
    if node.type != "BACKGROUND" or any(socket.is_linked for socket in node.inputs):
        return None
    return [value * node.inputs[1].default_value for value in node.inputs[0].default_value[:3]]
