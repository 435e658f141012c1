"""The whole of a setup, and its TOML file."""

from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import tomli_w
from pydantic import Field, model_validator

from procam.descriptions import Description, read_toml, validate
from procam.simulator.setup.devices import Ambient, Camera, Device, Projector
from procam.simulator.setup.objects import SceneObject

_POSE = ("position_m", "look_at_m", "up")
_FIELD_OF_VIEW = ("fov_x_deg", "throw_ratio", "intrinsics")


class Setup(Description):
    """Metres, right-handed, y up. Colours are linear; 8-bit textures are sRGB."""

    rig: Literal["side-by-side", "coaxial"] = "side-by-side"
    """A coaxial camera shares the projector's centre and axis, through an ideal half mirror."""
    projector: Projector
    camera: Camera
    objects: tuple[SceneObject, ...] = Field(min_length=1, max_length=4096)
    ambient: Ambient = Ambient()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a TOML file. Raises ``ProcamError``, naming the field, if it is not a setup."""
        path = Path(path)
        return validate(cls, read_toml(path), path)

    def to_toml(self) -> str:
        """The setup as ``load`` reads it, with absolute paths."""
        tables = self.model_dump(mode="json", exclude_defaults=True)
        tables["objects"] = [
            {"shape": described.shape} | table
            for described, table in zip(self.objects, tables["objects"], strict=True)
        ]
        return tomli_w.dumps(tables)

    def rescaled(self, factor: float) -> Self:
        """The same scene through the same lenses, with ``factor`` times the pixels per side."""
        camera = _rescaled(self.camera, factor)
        camera["blur_sigma_px"] *= factor
        devices = {"projector": _rescaled(self.projector, factor), "camera": camera}
        return self.model_validate(dict(self) | devices)

    @model_validator(mode="before")
    @classmethod
    def _share_the_axis(cls, tables: Any) -> Any:
        if not isinstance(tables, dict) or tables.get("rig") != "coaxial":
            return tables
        projector, camera = tables.get("projector"), tables.get("camera", {})
        if not (isinstance(projector, dict) and isinstance(camera, dict)):
            return tables
        shared = [*_POSE, "width_px", "height_px"]
        if not any(key in camera for key in _FIELD_OF_VIEW):
            shared += [*_FIELD_OF_VIEW, "lens_shift"]
        return tables | {"camera": {k: projector[k] for k in shared if k in projector} | camera}

    @model_validator(mode="after")
    def _coaxial_means_one_pose(self) -> Self:
        for key in _POSE if self.rig == "coaxial" else ():
            if getattr(self.camera, key) != getattr(self.projector, key):
                raise ValueError(f"camera.{key}: a coaxial camera takes the projector's; remove it")
        return self


def _rescaled(device: Device, factor: float) -> dict[str, Any]:
    width_px, height_px = (max(2, round(s * factor)) for s in (device.width_px, device.height_px))
    fields = dict(device) | {"width_px": width_px, "height_px": height_px}
    if device.intrinsics is not None:
        (fx, _, cx), (_, fy, cy), last = device.intrinsics
        across, down = width_px / device.width_px, height_px / device.height_px
        fields["intrinsics"] = (
            (fx * across, 0, (cx + 0.5) * across - 0.5),
            (0, fy * down, (cy + 0.5) * down - 0.5),
            last,
        )
    return fields
