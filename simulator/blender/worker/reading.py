"""A .blend file as plain data, in the state that Blender would render it. Nothing in it is run."""

from collections import defaultdict
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from procam.errors import ProcamError
from procam.simulator.blender.worker.axes import WORLD_TO_BLENDER
from procam.simulator.blender.worker.reading_devices import (
    read_camera,
    read_light,
    read_pose,
    read_world,
)
from procam.simulator.blender.worker.reading_materials import Reading, read_material
from procam.simulator.blender.worker.reading_meshes import (
    material_slots,
    piece,
    read_corners,
    read_image,
)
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
            devices.append(read_pose(placed, matrix) | read_light(placed.data, metres))
        elif placed.type in ("CURVES", "POINTCLOUD", "VOLUME", "GREASEPENCIL"):
            left_out.add(placed.name)
        # The surface of a curve, a text or a metaball comes as a mesh instance of its own.
        elif placed.type == "MESH" and instance.show_self:
            triangles += len(placed.data.loop_triangles)
            if triangles > MAX_TRIANGLES:
                raise ProcamError(
                    f"over {MAX_TRIANGLES:,} triangles; decimate or hide some objects"
                )
            slots = material_slots(placed.data)
            materials = [slot.material for slot in placed.material_slots] or [None]
            slots = slots.clip(0, len(materials) - 1)
            for slot in np.unique(slots):
                material = materials[slot] and materials[slot].original
                if material not in readings:
                    readings[material] = read_material(material, metres)
                corners[material].append(
                    read_corners(placed.data, slots == slot, matrix, readings[material])
                )
    for camera in (camera.evaluated_get(depsgraph) for camera in cameras):
        matrix = _to_procam(camera.matrix_world, metres)
        devices.append(read_pose(camera, matrix) | read_camera(camera, metres))
    pieces = [
        piece(material.name if material else "", np.concatenate(found), readings[material])
        for material, found in corners.items()
    ]
    images = {
        reading.albedo.image.name_full: read_image(reading.albedo.image)
        for material, reading in readings.items()
        if reading.albedo.image and material.name not in recoloured
    }
    return {
        "pieces": pieces,
        "images": images,
        "devices": devices,
        "left_out": sorted(left_out),
        "world": read_world(depsgraph.scene_eval.world),
    }


def _to_procam(matrix: Any, metres: float) -> NDArray[np.float64]:
    """``(3, 4)``, from an object's own frame to procam's world."""
    return metres * WORLD_TO_BLENDER.T @ np.array(matrix, dtype=np.float64)[:3]
