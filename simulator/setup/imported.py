"""What the importers share: they write a device's keys as a user would have typed them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from procam.errors import ProcamError
from procam.simulator.setup.values import Matrix

DEVICES = ("camera", "projector")
POSE = ("position_m", "look_at_m", "up")
FIELD_OF_VIEW = ("fov_x_deg", "throw_ratio", "intrinsics")


def device_table(tables: dict[str, Any], device: str, source: Path) -> dict[str, Any]:
    """What the user typed for a device, if anything."""
    if not isinstance(table := tables.get(device, {}), dict):
        raise ProcamError(f"{source}: {device}: should be a table; write [{device}]")
    return table


def given_size(table: dict[str, Any], device: str, source: Path) -> tuple[int, int] | None:
    """The width and height that the user typed, if any."""
    sides = {key: table.get(key) for key in ("width_px", "height_px")}
    if set(map(type, sides.values())) == {type(None)}:
        return None
    for key, side in sides.items():
        if not isinstance(side, int | float) or side < 1 or side % 1:
            raise ProcamError(f"{source}: {device}.{key}: give both sides, in whole pixels")
    return int(table["width_px"]), int(table["height_px"])


def pose_table(
    position_m: NDArray[np.float64], to_world: NDArray[np.float64], depth_m: float
) -> dict[str, Any]:
    """The pose whose right, down and forward are the columns of ``to_world``."""
    return {
        "position_m": position_m.tolist(),
        "look_at_m": (position_m + depth_m * to_world[:, 2]).tolist(),
        "up": (-to_world[:, 1]).tolist(),
    }


def resized_intrinsics(matrix: Matrix, from_px: Sequence[int], to_px: Sequence[int]) -> Matrix:
    """OpenCV's matrix for the same picture at another width and height."""
    (fx, _, cx), (_, fy, cy), last = matrix
    across, down = to_px[0] / from_px[0], to_px[1] / from_px[1]
    return (
        (fx * across, 0, (cx + 0.5) * across - 0.5),
        (0, fy * down, (cy + 0.5) * down - 0.5),
        last,
    )
