"""A .blend file as plain data, in the state that Blender would render it. Nothing in it is run."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from procam.errors import ProcamError
from procam.simulator.blender.worker.axes import DEVICE_FLIP, WORLD_TO_BLENDER
from procam.simulator.blender.worker.lobes import Reading, read_material
from procam.simulator.blender.worker.nodes import pixels
from procam.simulator.blender.worker.projector import energy_per_brightness
from procam.simulator.blender.worker.saving import SAVED_KEY

MAX_TRIANGLES = 20_000_000


def read(path: str, scene_name: str | None, recoloured: list[str]) -> dict[str, Any]:
    """One scene. The images of the materials named in ``recoloured`` are not needed."""
    scene = _append_scene(path, scene_name)
    render = scene.render
    found = {
        "camera": scene.camera and scene.camera.name,
        "size_px": [
            side * render.resolution_percentage // 100
            for side in (render.resolution_x, render.resolution_y)
        ],
        "pixel_aspect": render.pixel_aspect_y / render.pixel_aspect_x,
        "saved": scene.get(SAVED_KEY),
    }
    units = scene.unit_settings
    metres = 1.0 if units.system == "NONE" else units.scale_length
    cameras = [placed for placed in scene.objects if placed.type == "CAMERA"]
    errors: list[Exception] = []

    # Only a render engine is shown the scene as rendered, as opposed to the viewport's.
    class Reader(bpy.types.RenderEngine):
        bl_idname = bl_label = "PROCAM_READER"

        def render(self, depsgraph: Any) -> None:
            try:
                found.update(_contents(depsgraph, cameras, metres, recoloured))
            except Exception as error:  # Blender would only print it.
                errors.append(error)

    bpy.utils.register_class(Reader)
    _prepare(scene, cameras)
    render.engine = Reader.bl_idname
    layer = next((layer for layer in scene.view_layers if layer.use), scene.view_layers[0])
    bpy.ops.render.render(scene=scene.name, layer=layer.name)
    if errors:
        raise errors[0]
    return found


def _append_scene(path: str, name: str | None) -> Any:
    """Appending, unlike opening, neither registers scripts nor evaluates anything."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.context.preferences.filepaths.use_scripts_auto_execute = False
    bpy.context.scene.name = "procam's own"
    try:
        with bpy.data.libraries.load(path) as (stored, wanted):
            names = list(stored.scenes)
            wanted.scenes = [each for each in names if name in (None, each)][:1]
    except OSError:
        raise ProcamError(
            "not a .blend file that Blender 5.0 can read; save it again from Blender"
        ) from None
    if not wanted.scenes or (name is None and len(names) > 1):
        listed = ", ".join(map(repr, sorted(names))) or "none"
        raise ProcamError(f"set blend.scene to one of its scenes: {listed}")
    for block in bpy.data.user_map():
        if block.is_missing:
            raise ProcamError(f"{block.name!r} is linked from {block.library.filepath}; restore it")
        # A driven value stays as it was saved.
        for owner in (block, getattr(block, "node_tree", None)):
            if animation := getattr(owner, "animation_data", None):
                for driver in list(animation.drivers):
                    animation.drivers.remove(driver)
    return wanted.scenes[0]


def _prepare(scene: Any, cameras: list[Any]) -> None:
    """Turn off every part of a render that could write a file or run a script."""
    render = scene.render
    render.use_compositing = render.use_sequencer = render.use_freestyle = False
    render.use_multiview = render.use_border = render.use_stamp = False
    render.resolution_x = render.resolution_y = 4
    render.resolution_percentage = 100
    scene.timeline_markers.clear()
    for camera in cameras:
        camera.hide_render = False
        if camera.name not in scene.collection.objects:
            scene.collection.objects.link(camera)
    if scene.camera is None:
        scene.camera = bpy.data.objects.new("Stand-in", bpy.data.cameras.new("Stand-in"))
        scene.collection.objects.link(scene.camera)


def _contents(
    depsgraph: Any, cameras: list[Any], metres: float, recoloured: list[str]
) -> dict[str, Any]:
    readings: dict[Any, Reading] = {}
    corners, devices, left_out, triangles = defaultdict(list), [], set(), 0
    for instance in depsgraph.object_instances:
        placed, matrix = instance.object, _to_procam(instance.matrix_world, metres)
        if placed.type == "LIGHT":
            devices.append(_device(placed, matrix) | _light(placed.data, metres))
        elif placed.type in ("CURVES", "POINTCLOUD", "VOLUME", "GREASEPENCIL"):
            left_out.add(placed.name)
        # The surface of a curve, a text or a metaball comes as a mesh instance of its own.
        elif placed.type == "MESH" and instance.show_self:
            triangles += len(placed.data.loop_triangles)
            if triangles > MAX_TRIANGLES:
                raise ProcamError(
                    f"over {MAX_TRIANGLES:,} triangles; decimate or hide some objects"
                )
            slots = _values(placed.data.loop_triangles, "material_index", 1, np.int32)[:, 0]
            materials = [slot.material for slot in placed.material_slots] or [None]
            slots = slots.clip(0, len(materials) - 1)
            for slot in np.unique(slots):
                material = materials[slot] and materials[slot].original
                if material not in readings:
                    readings[material] = read_material(material, metres)
                corners[material].append(
                    _corners(placed.data, slots == slot, matrix, readings[material])
                )
    for camera in (camera.evaluated_get(depsgraph) for camera in cameras):
        matrix = _to_procam(camera.matrix_world, metres)
        devices.append(_device(camera, matrix) | _camera(camera, metres))
    pieces = [
        _piece(material.name if material else "", np.concatenate(found), readings[material])
        for material, found in corners.items()
    ]
    images = {
        reading.albedo.image.name_full: _image(reading.albedo.image)
        for material, reading in readings.items()
        if reading.albedo.image and material.name not in recoloured
    }
    return {
        "pieces": pieces,
        "images": images,
        "devices": devices,
        "left_out": sorted(left_out),
        "world": _world(depsgraph.scene_eval.world),
    }


def _to_procam(matrix: Any, metres: float) -> NDArray[np.float64]:
    """``(3, 4)``, from an object's own frame to procam's world."""
    return metres * WORLD_TO_BLENDER.T @ np.array(matrix, dtype=np.float64)[:3]


def _values(items: Any, name: str, width: int, dtype: Any = np.float32) -> NDArray[Any]:
    values = np.empty(len(items) * width, dtype)
    items.foreach_get(name, values)
    return values.reshape(-1, width)


def _corners(
    mesh: Any, chosen: NDArray[np.bool_], matrix: NDArray[np.float64], reading: Reading
) -> NDArray[np.float32]:
    """Position, normal and UV of each corner of the chosen triangles: ``(3 F, 8)``."""
    linear = matrix[:, :3]
    loops = _values(mesh.loop_triangles, "loops", 3, np.int32)[chosen]
    loops = loops[:, :: -1 if np.linalg.det(linear) < 0 else 1].ravel()
    vertices_m = _values(mesh.vertices, "co", 3) @ linear.T + matrix[:, 3]
    normals = _values(mesh.corner_normals, "vector", 3)[loops] @ np.linalg.pinv(linear)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
    default = next((layer for layer in mesh.uv_layers if layer.active_render), None)
    uv = np.zeros((len(loops), 2))
    if layer := mesh.uv_layers.get(reading.albedo.uv_map) or default:
        mapping = np.reshape(reading.albedo.mapping, (2, 3))
        uv = _values(layer.uv, "vector", 2)[loops] @ mapping[:, :2].T + mapping[:, 2]
    elif reading.albedo.image:
        reading.albedo_notes.append("one texel of its image, on a mesh with no UV map")
    index = _values(mesh.loops, "vertex_index", 1, np.int32)[loops, 0]
    return np.hstack([vertices_m[index], normals, uv], dtype=np.float32)


def _piece(name: str, corners: NDArray[np.float32], reading: Reading) -> dict[str, Any]:
    return {
        "material": name,
        "corners": corners,
        "keys": reading.keys | {"albedo": reading.albedo.rgb},
        "image": reading.albedo.image and reading.albedo.image.name_full,
        "notes": reading.notes,
        "albedo_notes": reading.albedo_notes,
    }


def _image(image: Any) -> NDArray[Any]:
    """``(H, W, 3)``: sRGB codes if that is what it holds, else linear floats."""
    if 0 in image.size:
        where = Path(bpy.path.abspath(image.filepath, library=image.library)).resolve()
        raise ProcamError(
            f"cannot read the image {where}; restore it, or use File > External Data > "
            "Pack Resources before saving"
        )
    values = pixels(image)[..., [0, 1, 2] if image.channels >= 3 else [0, 0, 0]]
    if image.is_float or image.colorspace_settings.name != "sRGB":
        return values
    return (values * 255).round().astype(np.uint8)


def _device(placed: Any, matrix: NDArray[np.float64]) -> dict[str, Any]:
    axes = matrix[:, :3] @ DEVICE_FLIP
    return {
        "name": placed.name,
        "position_m": matrix[:, 3],
        "to_world": axes / np.linalg.norm(axes, axis=0).clip(1e-30),
        "saved": placed.original.get(SAVED_KEY),
    }


def _camera(camera: Any, metres: float) -> dict[str, Any]:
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


def _light(light: Any, metres: float) -> dict[str, Any]:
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


def _world(world: Any) -> list[float] | None:
    """The environment's radiance, or None if it is not uniform."""
    output = world and world.node_tree and world.node_tree.get_output_node("CYCLES")
    if not output or not output.inputs["Surface"].is_linked:
        return [0.0, 0.0, 0.0]
    node = output.inputs["Surface"].links[0].from_node
    if node.type != "BACKGROUND" or any(socket.is_linked for socket in node.inputs):
        return None
    return [value * node.inputs[1].default_value for value in node.inputs[0].default_value[:3]]
