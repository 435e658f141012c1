"""Folders of users' textures and meshes, for the sampler."""

from pathlib import Path

from procam.datasets.photos import find_photos, walk
from procam.errors import ProcamError
from procam.simulator.sampler import Ranges
from procam.simulator.scene.textures import count_texels


def with_assets(ranges: Ranges, textures: Path | None, meshes: Path | None) -> Ranges:
    """With the files in these folders and those below them, in place of any that it names.

    Bad textures are refused now: removing one later would change which setup gets which.
    """
    found: dict[str, tuple[Path, ...]] = {}
    if textures:
        found["textures"] = tuple(find_photos(_folder(textures, "--textures")))
        for path in found["textures"]:
            count_texels(path)
    if meshes:
        found["meshes"] = tuple(_find_meshes(_folder(meshes, "--meshes")))
    return ranges.model_copy(update={"scene": ranges.scene.model_copy(update=found)})


def _folder(path: Path, option: str) -> Path:
    if not path.is_dir():
        raise ProcamError(f"{path}: not a folder; give {option} one")
    return path.resolve()


def _find_meshes(folder: Path) -> list[Path]:
    from procam.simulator.scene.mesh_files import MESH_FORMATS

    files = sorted(top / name for top, _, names in walk(folder) for name in names)
    meshes = [path for path in files if path.suffix[1:].lower() in MESH_FORMATS]
    if not meshes:
        raise ProcamError(f"{folder}: holds no meshes; add {', '.join(MESH_FORMATS)} files")
    return meshes
