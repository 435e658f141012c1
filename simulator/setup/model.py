"""The whole of a setup, and its TOML file."""

import re
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import tomli_w
from pydantic import Field, model_validator

from procam.descriptions import Description, read_toml, validate
from procam.simulator.setup.devices import Ambient, Camera, Device, Projector
from procam.simulator.setup.imported import FIELD_OF_VIEW, POSE, resized_intrinsics
from procam.simulator.setup.objects import SceneObject

_NUMBERS = re.compile(r"\[\n([-+.\de,\s]+),\n *\]")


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
        """Read a TOML or .blend file. Raises ``ProcamError``, naming the field, for a fault.

        ``[blend]`` and ``[calibration]`` tables are resolved here, into plain objects and keys.
        """
        path = Path(path)
        is_blend = path.suffix.lower() == ".blend"
        tables = {"blend": {"path": str(path.absolute())}} if is_blend else read_toml(path)
        return validate(cls, with_imports(tables, path), path)

    def to_toml(self) -> str:
        """The setup as ``load`` reads it, with absolute paths."""
        tables = self.model_dump(mode="json", exclude_defaults=True)
        tables["objects"] = [
            {"shape": described.shape} | table
            for described, table in zip(self.objects, tables["objects"], strict=True)
        ]
        return format_toml(tables)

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
        shared = [*POSE, "width_px", "height_px"]
        if not any(key in camera for key in FIELD_OF_VIEW):
            shared += [*FIELD_OF_VIEW, "lens_shift"]
        return tables | {"camera": {k: projector[k] for k in shared if k in projector} | camera}

    @model_validator(mode="after")
    def _coaxial_means_one_pose(self) -> Self:
        for key in POSE if self.rig == "coaxial" else ():
            if getattr(self.camera, key) != getattr(self.projector, key):
                raise ValueError(f"camera.{key}: a coaxial camera takes the projector's; remove it")
        return self


class TwinSetup(Setup):
    """The devices of a fitted rig. It has no objects, and its lenses and poses are placeholders."""

    objects: tuple[SceneObject, ...] = Field((), max_length=0)


def with_imports(tables: dict[str, Any], path: Path) -> dict[str, Any]:
    """A setup's tables from the file ``path``, with ``[blend]`` and ``[calibration]`` resolved."""
    # The importers load slow libraries, which most setups have no use for.
    if "blend" in tables:
        from procam.simulator.setup.blend import with_blend

        tables = with_blend(tables, path)
    if "calibration" in tables:
        from procam.simulator.setup.calibration import with_calibration

        tables = with_calibration(tables, path)
    return tables


def format_toml(tables: dict[str, Any]) -> str:
    """TOML with each vector on one line; tomli_w would give every number its own."""
    return _NUMBERS.sub(lambda found: f"[{' '.join(found[1].split())}]", tomli_w.dumps(tables))


def _rescaled(device: Device, factor: float) -> dict[str, Any]:
    width_px, height_px = (max(2, round(s * factor)) for s in (device.width_px, device.height_px))
    fields = dict(device) | {"width_px": width_px, "height_px": height_px}
    if device.intrinsics is not None:
        from_px = (device.width_px, device.height_px)
        fields["intrinsics"] = resized_intrinsics(device.intrinsics, from_px, (width_px, height_px))
    return fields
