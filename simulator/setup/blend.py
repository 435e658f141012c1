"""The ``[blend]`` table: a .blend file's scene as mesh objects, devices and ambient light."""

import json
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from procam.descriptions import Description, FilePath, validate
from procam.errors import ProcamError
from procam.simulator.blender.assets import cached_mesh, cached_texture
from procam.simulator.blender.process import Worker
from procam.simulator.setup.imported import (
    DEVICES,
    FIELD_OF_VIEW,
    POSE,
    device_table,
    given_size,
    pose_table,
    resized_intrinsics,
)
from procam.simulator.setup.materials import Material

SAVED_FORMAT = 1
"""Of the custom properties in which a saved file keeps what Blender has no setting for."""

Table = dict[str, Any]


class Blend(Description):
    path: FilePath
    scene: str | None = None
    """Needed only if the file has several."""
    camera: str | None = None
    """An object's name; by default the scene's active camera."""
    projector: str | None = None
    """The name of a camera or a spot light; by default ``Projector``, if there is one."""
    materials: dict[str, Material] = Field(default_factory=dict)
    """Replacements, by Blender's name. One without an albedo keeps the file's."""


class _Tables(Description):
    blend: Blend


def with_blend(tables: Table, source: Path) -> Table:
    """A setup's tables, with ``[blend]`` resolved. What the user typed wins over the file."""
    tables = dict(tables)
    typed = tables.pop("blend")
    wanted = validate(_Tables, {"blend": typed}, source).blend
    replacements = typed.get("materials", {})
    given = {device: device_table(tables, device, source) for device in DEVICES}
    sizes = {device: given_size(given[device], device, source) for device in DEVICES}
    if not isinstance(own := tables.get("objects", []), list):
        raise ProcamError(f"{source}: objects: should be a list of tables; write [[objects]]")
    notes: list[str] = []
    try:
        with Worker() as worker:
            found = worker.call(
                "read",
                path=str(wanted.path),
                scene_name=wanted.scene,
                recoloured=[name for name, table in replacements.items() if "albedo" in table],
            )
        if not (objects := [*own, *_objects(found, replacements, notes)]):
            raise ProcamError("holds no mesh that Blender would render; add one, or unhide it")
        chosen = {device: _choose(device, found, wanted, given[device]) for device in DEVICES}
        for device, placed in chosen.items():
            imported = _device(device, placed, found, sizes[device], notes) if placed else {}
            tables[device] = _overlaid(imported, given[device], _is_calibrated(device, tables))
        # Blender's watts mean something beside the projector only if it is a light as well.
        if "ambient" not in tables and "brightness" in (chosen["projector"] or {}):
            tables["ambient"] = _ambient(found, chosen["projector"], notes)
        _restore_rig(tables, _saved(found))
    except ProcamError as error:
        raise ProcamError(f"{wanted.path}: {error}") from None
    notes += [f"{name!r} is not a mesh, so it is left out" for name in found["left_out"]]
    for note in notes:
        warnings.warn(f"{wanted.path}: {note}", stacklevel=3)
    return tables | {"objects": objects}


def _objects(found: Table, replacements: dict[str, Table], notes: list[str]) -> list[Table]:
    """One mesh for each material."""
    names = [piece["material"] for piece in found["pieces"]]
    for name in replacements.keys() - names:
        raise ProcamError(f"blend.materials: nothing uses {name!r}; choose from {_listed(names)}")
    textures = {name: cached_texture(image) for name, image in found["images"].items()}
    objects = []
    approximated: dict[str, list[str]] = {}
    for name, piece in zip(names, found["pieces"], strict=True):
        material, lost = piece["keys"], piece["albedo_notes"]
        if piece["image"] in textures:
            material["albedo"] = str(textures[piece["image"]])
        if name in replacements:
            material = {"albedo": material["albedo"]} | replacements[name]
            lost = [] if "albedo" in replacements[name] else lost
        else:
            lost = piece["notes"] + lost
        if lost:
            approximated.setdefault(", ".join(dict.fromkeys(lost)), []).append(name)
        path = cached_mesh(name, piece["corners"])
        objects.append({"shape": "mesh", "path": str(path), "material": material})
    notes += [f"only approximates {_listed(alike)}: {how}" for how, alike in approximated.items()]
    return objects


def _choose(device: str, found: Table, wanted: Blend, given: Table) -> Table | None:
    usable = {
        placed["name"]: placed
        for placed in found["devices"]
        if "lens" in placed
        or (device == "projector" and (placed["kind"] == "SPOT" or placed["saved"]))
    }
    by_name = next((name for name in usable if name.lower() == "projector"), None)
    name = getattr(wanted, device) or (found["camera"] if device == "camera" else by_name)
    if name in usable:
        return usable[name]
    if getattr(wanted, device) or not given:
        kinds = "camera" if device == "camera" else "camera or spot light"
        raise ProcamError(
            f"has no {kinds} named {name or device.title()!r}; set blend.{device} to one "
            f"({_listed(list(usable))}), or describe the [{device}] in a setup file"
        )
    return None


def _device(
    device: str, placed: Table, found: Table, size_px: tuple[int, int] | None, notes: list[str]
) -> Table:
    keys = _saved(placed)
    if placed["kind"] == "PERSP":
        # The scene's pixel shape is the camera's alone.
        aspect = found["pixel_aspect"] if device == "camera" else 1.0
        width_px, height_px = size_px or found["size_px"]
        keys |= {key: placed[key] for key in ("aperture_radius_m", "focus_distance_m")}
        keys["intrinsics"] = _camera_matrix(placed, width_px, height_px, aspect)
    elif "lens" in placed:
        raise ProcamError(f"{placed['name']!r} is not a perspective camera; change its lens type")
    elif "intrinsics" in keys:
        saved_px = (keys["width_px"], keys["height_px"])
        width_px, height_px = size_px or saved_px
        keys["intrinsics"] = resized_intrinsics(keys["intrinsics"], saved_px, (width_px, height_px))
    else:
        width_px, height_px = size_px or placed["size_px"] or found["size_px"]
        across = math.tan(placed["cone_rad"] / 2) * width_px / math.hypot(width_px, height_px)
        keys["fov_x_deg"] = math.degrees(2 * math.atan(across))
        notes.append(
            f"only approximates the spot light {placed['name']!r}: a white "
            f"{width_px}×{height_px} picture whose corners touch the cone"
        )
    if "brightness" in placed:
        keys["brightness"] = max(placed["brightness"])
    pose = pose_table(placed["position_m"], placed["to_world"], keys.get("focus_distance_m", 1.0))
    return keys | pose | {"width_px": width_px, "height_px": height_px}


def _camera_matrix(camera: Table, width_px: int, height_px: int, aspect: float) -> Any:
    """OpenCV's matrix for a Blender camera whose pixels are ``aspect`` times as tall as wide."""
    fit = camera["sensor_fit"]
    wide = fit == "HORIZONTAL" or (fit == "AUTO" and width_px >= aspect * height_px)
    fitted_px = width_px if wide else aspect * height_px
    fx = (
        camera["lens"]
        * fitted_px
        / camera["sensor_height" if fit == "VERTICAL" else "sensor_width"]
    )
    cx = (width_px - 1) / 2 - camera["shift_x"] * fitted_px
    cy = (height_px - 1) / 2 + camera["shift_y"] * fitted_px / aspect
    return [[fx, 0, cx], [0, fx / aspect, cy], [0, 0, 1]]


def _is_calibrated(device: str, tables: Table) -> bool:
    calibration = tables.get("calibration")
    return isinstance(calibration, dict) and ("path" in calibration or device in calibration)


def _overlaid(imported: Table, given: Table, calibrated: bool) -> Table:
    superseded: set[str] = set()
    if calibrated:
        superseded |= {*FIELD_OF_VIEW, "distortion", "width_px", "height_px"}
    if given.keys() & set(FIELD_OF_VIEW):
        superseded |= set(FIELD_OF_VIEW)
    if "look_at_m" in given:
        superseded.add("up")
    return {key: value for key, value in imported.items() if key not in superseded} | given


def _ambient(found: Table, projector: Table | None, notes: list[str]) -> Table:
    lamps = []
    for light in found["devices"]:
        if light is projector or "brightness" not in light:
            continue
        if light["kind"] == "POINT":
            position_m = light["position_m"].tolist()
            lamps.append({"position_m": position_m, "brightness": light["brightness"]})
        else:
            notes.append(f"{light['name']!r} is not a point light, so it is left out")
    if found["world"] is None:
        notes.append("the world is not one plain colour, so it is left out")
    return {"uniform": found["world"] or 0.0, "lamps": lamps}


def _restore_rig(tables: Table, saved: Table) -> None:
    """A coaxial rig stays one, unless a device has been moved."""
    camera, projector = tables["camera"], tables["projector"]
    if tables.get("rig", saved.get("rig")) != "coaxial":
        return
    if not all(key in table for table in (camera, projector) for key in POSE):
        return
    frames = []
    for table in (camera, projector):
        axis = np.subtract(table["look_at_m"], table["position_m"])
        frames.append([table["position_m"], axis / np.linalg.norm(axis), table["up"]])
    if np.allclose(frames[0], frames[1], atol=1e-6):
        tables["rig"] = "coaxial"
        tables["camera"] = camera | {key: projector[key] for key in POSE}


def _saved(owner: Table) -> Table:
    if not owner["saved"]:
        return {}
    try:
        saved = json.loads(owner["saved"])
        if saved["format"] == SAVED_FORMAT:
            return dict(saved["keys"])
    except (ValueError, TypeError, KeyError):
        pass
    raise ProcamError(
        f"the custom property 'procam' of {owner.get('name', 'the scene')} is damaged or from a "
        "newer procam; upgrade, or delete the property"
    )


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names)) or "there is none"
