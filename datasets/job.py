"""Telling whether a folder holds part of this job, another job, or someone else's data."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from procam.datasets.content import Content
from procam.datasets.manifest import INPUTS, MANIFEST, FileState, Manifest, is_file_name, setup_path
from procam.datasets.options import GenerateOptions
from procam.errors import ProcamError
from procam.files import ANOTHER_FOLDER, require_empty_folder, sha256
from procam.simulator.setup import Setup


def input_shapes(setups: Mapping[str, Setup], options: GenerateOptions) -> list[tuple[int, int]]:
    panels = ((s.projector.height_px, s.projector.width_px) for s in setups.values())
    return sorted(set(map(options.input_shape, panels)))


def check_names(names: list[str]) -> None:
    if not names:
        raise ProcamError("no setups to generate; name at least one")
    seen = set()
    for name in names:
        if not is_file_name(name):
            raise ProcamError(f"{name!r} cannot name a setup's file; rename it")
        if name.casefold() in seen:
            raise ProcamError(f"two setups are named {name}; rename one")
        seen.add(name.casefold())


def earlier_manifest(folder: Path) -> Manifest | None:
    """That of the dataset in ``folder``, or None if the folder is free to use."""
    if (folder / MANIFEST).exists():
        return Manifest.read(folder)
    require_empty_folder(folder)
    return None


def plan(setups: Mapping[str, Setup], options: GenerateOptions, content: Content) -> Manifest:
    """The job's manifest before any of it is done."""
    return Manifest(
        seed=options.seed,
        options=options.recorded(),
        inputs=FileState(recipe=_digest([content.identity(), input_shapes(setups, options)])),
        setups={name: FileState(recipe=_digest(s.model_dump())) for name, s in setups.items()},
    )


def resume(wanted: Manifest, earlier: Manifest, folder: Path) -> Manifest:
    """``wanted``, with what ``earlier`` has finished. A setup not yet written may have changed."""
    defaults = GenerateOptions().model_dump(mode="json")
    for key in sorted(wanted.options | earlier.options, key=lambda key: key != "task"):
        before, value = ((defaults | job.options).get(key) for job in (earlier, wanted))
        if before != value:
            raise ProcamError(
                f"{folder}: holds a dataset made with {key} = {before}, not {value}; "
                + ANOTHER_FOLDER
            )
    if names := sorted(set(earlier.setups) ^ set(wanted.setups)):
        raise ProcamError(f"{folder}: holds other setups ({names[0]} differs); {ANOTHER_FOLDER}")
    setups = {
        name: _kept(
            state, earlier.setups[name], setup_path(folder, name), "another setup or assets"
        )
        for name, state in wanted.setups.items()
    }
    # Even when inputs.h5 is lost, captures of it remain, so it must come back the same.
    if earlier.inputs.state == "complete" and earlier.inputs.recipe != wanted.inputs.recipe:
        raise ProcamError(f"{folder}: holds other images or panel sizes; {ANOTHER_FOLDER}")
    inputs = _kept(wanted.inputs, earlier.inputs, folder / INPUTS, "other images")
    return wanted.model_copy(update={"inputs": inputs, "setups": setups})


def _kept(wanted: FileState, earlier: FileState, path: Path, otherwise: str) -> FileState:
    if earlier.state != "complete" or not path.exists():
        return wanted
    if earlier.recipe != wanted.recipe:
        raise ProcamError(f"{path}: was made from {otherwise}; {ANOTHER_FOLDER}")
    if earlier.bytes != path.stat().st_size:
        raise ProcamError(f"{path}: has changed since it was written; delete it to make it again")
    return earlier


def _digest(recipe: Any) -> str:
    # What JSON cannot hold is a path, which counts by its contents and not by where it is.
    return hashlib.sha256(json.dumps(recipe, default=sha256).encode()).hexdigest()
