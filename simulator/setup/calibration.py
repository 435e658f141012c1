"""The ``[calibration]`` table: the devices' lenses and relative pose, from OpenCV files."""

from pathlib import Path
from typing import Annotated, Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, PositiveInt, ValidationError, model_validator

from procam.descriptions import Description, FilePath, validate
from procam.errors import ProcamError
from procam.simulator.setup.devices import Device
from procam.simulator.setup.imported import (
    DEVICES,
    FIELD_OF_VIEW,
    POSE,
    device_table,
    given_size,
    pose_table,
    resized_intrinsics,
)
from procam.simulator.setup.opencv import Entry, read_entries
from procam.simulator.setup.values import Positive

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
_AT_THE_ORIGIN = {"position_m": (0.0, 0.0, 0.0), "look_at_m": (0.0, 0.0, -1.0)}

Entries = dict[str, Entry]


def _metres(unit: Any) -> Any:
    if isinstance(unit, str) and unit not in METRES_PER_UNIT:
        raise ValueError(f"give one of {', '.join(METRES_PER_UNIT)}, or a length in metres")
    return METRES_PER_UNIT[unit] if isinstance(unit, str) else unit


class Calibration(Description):
    path: FilePath | None = None
    """One file for both devices."""
    camera: FilePath | None = None
    projector: FilePath | None = None
    extrinsics: FilePath | None = None
    """A file for the rotation and translation, which take camera coordinates to the projector's."""
    unit: Annotated[Positive, BeforeValidator(_metres)] | None = None
    """Of the translation. No file says what it is."""
    use_pose: bool = True
    camera_size_px: tuple[PositiveInt, PositiveInt] | None = None
    projector_size_px: tuple[PositiveInt, PositiveInt] | None = None
    """The width and height that the matrix was calibrated at, if the file does not say."""

    @model_validator(mode="after")
    def _one_file_or_two(self) -> Self:
        if bool(self.path) == bool(self.camera or self.projector):
            raise ValueError("give either path, or a file for camera, projector or each")
        return self


class _Tables(Description):
    calibration: Calibration | None = None
    camera: Device | None = None
    projector: Device | None = None


def with_calibration(tables: dict[str, Any], source: Path) -> dict[str, Any]:
    """A setup's tables, with ``[calibration]`` turned into keys of the two devices."""
    tables = dict(tables)
    wanted = validate(_Tables, {"calibration": tables.pop("calibration")}, source).calibration
    assert wanted is not None
    files = {
        device: read_entries(path, "camera" if wanted.path else device)
        for device in DEVICES
        if (path := wanted.path or getattr(wanted, device))
    }
    for device in DEVICES:
        tables[device] = given = device_table(tables, device, source)
        if device in files:
            tables[device] = given | _lens(device, files[device], wanted, given, source)
    if not wanted.use_pose or not (motion := _camera_to_projector(files, wanted)):
        return tables
    if wanted.unit is None:
        raise ProcamError(
            f"{source}: calibration.unit: is missing; add the translation's, such as unit = "
            f'"mm" (the devices are {np.linalg.norm(motion[1]):.4g} units apart)'
        )
    return tables | _placed(tables, motion[0], motion[1] * wanted.unit, source)


def _lens(
    device: str, entries: Entries, wanted: Calibration, given: dict[str, Any], source: Path
) -> dict[str, Any]:
    for key in given.keys() & {*FIELD_OF_VIEW, "lens_shift", "distortion"}:
        raise ProcamError(f"{source}: {device}.{key}: the calibration gives the lens; remove it")
    path = wanted.path or getattr(wanted, device)
    if not (matrix := entries.get(f"{device} matrix")):
        example = "cam_int or camera_matrix" if device == "camera" else "proj_int or proj_K"
        raise ProcamError(
            f"{path}: holds no {device} matrix; name it {example}, or give calibration.camera "
            "and calibration.projector a file each"
        )
    if not (distortion := entries.get(f"{device} distortion")):
        raise ProcamError(
            f"{path}: holds no {device} distortion; name it {device}_dist, with zeros for none"
        )
    _refuse_fisheye(device, entries)
    size_px = given_size(given, device, source)
    calibrated_px = getattr(wanted, f"{device}_size_px") or _size(device, entries) or size_px
    if calibrated_px is None:
        raise ProcamError(
            f"{source}: {device}.width_px: is missing, and {path.name} holds no {device} size; "
            "add the width_px and height_px that it was calibrated at"
        )
    lens = _checked_lens(matrix, distortion, calibrated_px)
    if size_px is not None and size_px != calibrated_px:
        # Each side may be off by the rounding of a pixel.
        if abs(size_px[0] * calibrated_px[1] - size_px[1] * calibrated_px[0]) > max(calibrated_px):
            raise ProcamError(
                f"{source}: {device}.width_px: {size_px[0]}×{size_px[1]} is not the shape of the "
                f"calibration's {calibrated_px[0]}×{calibrated_px[1]}; scale both sides alike"
            )
        resized = resized_intrinsics(lens["intrinsics"], calibrated_px, size_px)
        lens |= {"width_px": size_px[0], "height_px": size_px[1], "intrinsics": resized}
    return lens


def _checked_lens(matrix: Entry, distortion: Entry, size_px: tuple[int, int]) -> dict[str, Any]:
    """The lens's keys. What ``Device`` would refuse is blamed on the file's own field."""
    lens = {
        "width_px": size_px[0],
        "height_px": size_px[1],
        "intrinsics": matrix.numbers(9).reshape(3, 3).tolist(),
        "distortion": distortion.numbers(4, 5, 8, 12, 14).tolist(),
    }
    try:
        Device.model_validate(lens | _AT_THE_ORIGIN)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        at_fault = distortion if "distortion" in (*first["loc"], reason.split()[0]) else matrix
        raise at_fault.error(f"at {size_px[0]}×{size_px[1]} pixels, {reason}") from None
    return lens


def _refuse_fisheye(device: str, entries: Entries) -> None:
    advice = "the fisheye model is not supported; recalibrate with cv2.calibrateCamera"
    model, flag = entries.get(f"{device} model"), entries.get(f"{device} fisheye")
    if model and model.values in (["equidistant"], ["fisheye"]):
        raise model.error(advice)
    if flag and flag.values not in ([0], ["false"]):
        raise flag.error(advice)


def _size(device: str, entries: Entries) -> tuple[int, int] | None:
    width, height = entries.get(f"{device} width"), entries.get(f"{device} height")
    if width and height:
        entry, sides = width, np.r_[width.numbers(1), height.numbers(1)]
    elif size := entries.get(f"{device} size"):
        entry, sides = size, size.numbers(2)
    elif shape := entries.get(f"{device} shape"):
        entry, sides = shape, shape.numbers(2, 3)[1::-1]
    else:
        return None
    if sides.min() < 1 or (sides % 1).any():
        raise entry.error(f"{sides[0]:g}×{sides[1]:g} is not a size; give whole pixels")
    return int(sides[0]), int(sides[1])


Motion = tuple[NDArray[np.float64], NDArray[np.float64]]


def _camera_to_projector(files: dict[str, Entries], wanted: Calibration) -> Motion | None:
    if wanted.extrinsics:
        if not (motion := _motion(read_entries(wanted.extrinsics, "camera"))):
            raise ProcamError(f"{wanted.extrinsics}: holds no rotation; name it R or rotation")
        return motion
    if len(files) < 2 or not (projector := _motion(files["projector"])):
        return None
    if wanted.path or wanted.camera == wanted.projector:
        return projector
    if not (camera := _motion(files["camera"])):
        return projector
    # With a pose in each file, both start from the same board.
    rotation = projector[0] @ camera[0].T
    return rotation, projector[1] - rotation @ camera[1]


def _motion(entries: Entries) -> Motion | None:
    turn, shift = entries.get("rotation"), entries.get("translation")
    if not (turn and shift):
        if alone := turn or shift:
            raise alone.error("needs both a rotation (R) and a translation (T); add the other")
        return None
    numbers = turn.numbers(9, 3)
    rotation = numbers.reshape(3, 3) if len(numbers) == 9 else cv2.Rodrigues(numbers)[0]
    # Loose enough for a matrix that was typed in to three decimals.
    if np.abs(rotation @ rotation.T - np.eye(3)).max() > 3e-3 or np.linalg.det(rotation) < 0:
        raise turn.error("is not a rotation; give a 3×3 rotation matrix or a Rodrigues vector")
    return rotation, shift.numbers(3)


def _placed(
    tables: dict[str, Any],
    rotation: NDArray[np.float64],
    shift_m: NDArray[np.float64],
    source: Path,
) -> dict[str, Any]:
    """The setup places one device, and the calibration the other."""
    placed = [device for device in DEVICES if tables[device].keys() & set(POSE)]
    if len(placed) == 2 or tables.get("rig") == "coaxial":
        raise ProcamError(
            f"{source}: calibration: both it and the setup place the devices; give position_m, "
            "look_at_m and up for one device only, or set use_pose = false"
        )
    anchor, other = ("projector", "camera") if placed == ["projector"] else ("camera", "projector")
    if anchor == "projector":
        rotation, shift_m = rotation.T, -rotation.T @ shift_m
    table = tables[anchor] | ({} if placed else _AT_THE_ORIGIN)
    geometry = {key: value for key, value in table.items() if key in Device.model_fields}
    described: Device = getattr(validate(_Tables, {anchor: geometry}, source), anchor)
    to_world = described.lens().to_world @ rotation.T
    position_m = described.position_m - to_world @ shift_m
    # By default, both devices are focused on the point that the placed one looks at.
    depth_m = abs(float((described.look_at_m - position_m) @ to_world[:, 2])) or 1.0
    return {anchor: table, other: tables[other] | pose_table(position_m, to_world, depth_m)}
