"""Saving a setup as a .blend file."""

import json
import shutil
import tempfile
import warnings
from os import PathLike
from pathlib import Path
from typing import Any

from torch import Tensor

from procam.errors import ProcamError
from procam.simulator.blender.process import Worker
from procam.simulator.blender.stage import stage
from procam.simulator.patterns import checkers
from procam.simulator.projector import ProjectorModel
from procam.simulator.setup import Setup
from procam.simulator.setup.blend import SAVED_FORMAT
from procam.simulator.setup.devices import Device
from procam.simulator.setup.imported import FIELD_OF_VIEW, POSE

_SQUARES_ACROSS = 16


def save_blend(setup: Setup, path: str | PathLike[str], image: Tensor | None = None) -> None:
    """Write a new .blend file whose projector shows ``image``, with every image packed in it.

    Args:
        image: ``(1, 3, H, W)`` in 0..1, as a rig takes it. By default a checker.
    """
    path = Path(path)
    if path.suffix.lower() != ".blend":
        raise ProcamError(f"{path}: Blender opens only names that end in .blend; add that")
    if path.exists():
        raise ProcamError(f"{path}: already exists; choose another name, or remove it")
    projector = ProjectorModel(setup.projector)
    if image is None:
        image = checkers(projector.shape, max(1, setup.projector.width_px // _SQUARES_ACROSS))
    emitted = projector(image)
    if len(emitted) != 1:
        raise ProcamError(f"image: a .blend file shows one image; got a batch of {len(emitted)}")
    saved = {
        "scene": {"rig": setup.rig},
        "camera": _beyond_blender(setup.camera),
        "projector": _beyond_blender(setup.projector) | _lens(setup.projector),
    }
    with tempfile.TemporaryDirectory() as scratch, Worker() as worker:
        draft = Path(scratch) / "setup.blend"
        worker.call(
            "save",
            staged=stage(setup),
            emitted=emitted[0].detach().permute(1, 2, 0).cpu().numpy(),
            saved={k: json.dumps({"format": SAVED_FORMAT, "keys": v}) for k, v in saved.items()},
            path=str(draft),
        )
        _copy_to_new_file(draft, path)
    if any(setup.camera.distortion):
        warnings.warn(
            f"{path}: Blender's camera shows no distortion; procam restores it on loading",
            stacklevel=2,
        )


def _beyond_blender(device: Device) -> dict[str, Any]:
    """The keys that neither a Blender object nor its camera data hold."""
    held = {*POSE, *FIELD_OF_VIEW, "lens_shift", "width_px", "height_px", "brightness"}
    held |= {"aperture_radius_m", "focus_distance_m"}
    return device.model_dump(mode="json", exclude_defaults=True, exclude=held)


def _lens(device: Device) -> dict[str, Any]:
    lens = device.lens()
    (fx, fy), (cx, cy) = lens.focal_px, lens.centre_px
    return {
        "width_px": lens.width_px,
        "height_px": lens.height_px,
        "intrinsics": [[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]],
        "aperture_radius_m": lens.aperture_radius_m,
        "focus_distance_m": lens.focus_distance_m,
    }


def _copy_to_new_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # Exclusive creation also spares a file that appeared while Blender was at work.
    with source.open("rb") as reading, target.open("xb") as writing:
        try:
            shutil.copyfileobj(reading, writing)
            writing.flush()
        except BaseException:
            target.unlink()
            raise
