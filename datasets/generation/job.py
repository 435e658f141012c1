"""Telling whether a folder holds part of this job, another job, or someone else's data."""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from procam.datasets.content import Content
from procam.datasets.manifest import INPUTS, MANIFEST, FileState, Manifest, is_file_name, setup_path
from procam.datasets.options import GenerateOptions
from procam.errors import ProcamError
from procam.files import ANOTHER_FOLDER, require_empty_folder, sha256
from procam.simulator.setup import Setup
from procam.simulator.setup.objects import Mesh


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
    try:
        require_empty_folder(folder)
    except ProcamError:
        # In this order, since another shard may begin the dataset at any moment.
        if not (folder / MANIFEST).exists():
            raise
        return Manifest.read(folder)
    return None


def plan(setups: Mapping[str, Setup], options: GenerateOptions, content: Content) -> Manifest:
    """The job's manifest before any of it is done."""
    # Many setups may share a texture or a mesh.
    contents, companions = cache(sha256), cache(_companions)

    def pending(setup: Setup) -> FileState:
        meshes = (each.path for each in setup.objects if isinstance(each, Mesh))
        named = [checksum for path in meshes for checksum in companions(path)]
        recipe = _digest(setup.model_dump(), contents)
        return FileState(recipe=recipe, companions=_digest(named, contents) if named else None)

    inputs = _digest([content.identity(), input_shapes(setups, options)], contents)
    return Manifest(
        seed=options.seed,
        options=options.recorded(),
        inputs=FileState(recipe=inputs),
        setups={name: pending(setup) for name, setup in setups.items()},
    )


def resume(wanted: Manifest, earlier: Manifest, folder: Path, in_use: bool = False) -> Manifest:
    """``wanted``, with what ``earlier`` has finished. It may have more setups.

    A setup that is not written yet may have changed, unless the folder is ``in_use`` by a run.
    """
    if earlier.options.get("origin") == "real":
        raise ProcamError(f"{folder}: holds imported captures; name a new folder for --out")
    defaults = GenerateOptions().model_dump(mode="json")
    for key in sorted(wanted.options | earlier.options, key=lambda key: key != "task"):
        before, value = ((defaults | job.options).get(key) for job in (earlier, wanted))
        if before != value:
            raise ProcamError(
                f"{folder}: holds a dataset made with {key} = {before}, not {value}; "
                + ANOTHER_FOLDER
            )
    if names := sorted(set(earlier.setups) - set(wanted.setups)):
        raise ProcamError(
            f"{folder}: holds {len(earlier.setups)} setups, and this command lacks {names[0]}; "
            + ANOTHER_FOLDER
        )
    setups = dict(wanted.setups)
    for name, before in earlier.setups.items():
        if in_use and not before.made_alike(setups[name]):
            raise ProcamError(f"{folder}: a run is making another {name} in it; {ANOTHER_FOLDER}")
        otherwise = "another setup or assets, or by another seed or ranges"
        setups[name] = _kept(setups[name], before, setup_path(folder, name), otherwise)
    # Even when inputs.h5 is lost, captures of it remain, so it must come back the same.
    is_begun = any(each.state == "complete" for each in (earlier.inputs, *earlier.setups.values()))
    if is_begun and earlier.inputs.recipe != wanted.inputs.recipe:
        raise ProcamError(f"{folder}: holds other images or panel sizes; {ANOTHER_FOLDER}")
    inputs = _kept(wanted.inputs, earlier.inputs, folder / INPUTS, "other images")
    return wanted.model_copy(update={"inputs": inputs, "setups": setups})


def _kept(wanted: FileState, earlier: FileState, path: Path, otherwise: str) -> FileState:
    if earlier.state == "failed" and earlier.made_alike(wanted):
        return earlier  # It may be another shard's to try again.
    if earlier.state != "complete" or not path.exists():
        return wanted
    if not earlier.made_alike(wanted):
        raise ProcamError(f"{path}: was made from {otherwise}; {ANOTHER_FOLDER}")
    if earlier.bytes != path.stat().st_size:
        raise ProcamError(f"{path}: has changed since it was written; delete it to make it again")
    return earlier


def _companions(mesh: Path) -> list[str]:
    # trimesh is slow to import, and most setups have no use for it.
    from procam.simulator.scene.mesh_files import companion_checksums

    return companion_checksums(mesh)


def _digest(recipe: Any, contents: Callable[[Path], str]) -> str:
    # What JSON cannot hold is a path, which counts by its contents and not by where it is.
    return hashlib.sha256(json.dumps(recipe, default=contents).encode()).hexdigest()
