"""`manifest.json`: which job a folder holds, and how much of it is done."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import field_validator

from procam.descriptions import Description
from procam.errors import ProcamError
from procam.files import replacing, sha256
from procam.simulator.storage import FORMAT, FORMAT_VERSION, check_format

MANIFEST = "manifest.json"
INPUTS = "inputs.h5"
SETUPS = "setups"
SUITE = "suite.json"
MAX_MANIFEST_BYTES = 256 * 2**20
MAX_NAME_BYTES = 200


def setup_path(folder: Path, name: str) -> Path:
    return folder / SETUPS / f"{name}.h5"


def is_file_name(name: str) -> bool:
    """Whether a setup of this name stays inside the setups folder, on any system."""
    plain = name.isprintable() and not set(name) & set('/\\:*?"<>|')
    return plain and 0 < len(name.encode()) <= MAX_NAME_BYTES


class FileState(Description):
    state: Literal["pending", "complete"] = "pending"
    recipe: str = ""
    """A hash of what the file is made from."""
    sha256: str | None = None
    bytes: int | None = None

    def completed(self, path: Path) -> "FileState":
        size = path.stat().st_size
        return FileState(state="complete", recipe=self.recipe, sha256=sha256(path), bytes=size)


class Manifest(Description):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    seed: int
    options: dict[str, Any]
    inputs: FileState
    setups: dict[str, FileState]

    @field_validator("setups")
    @classmethod
    def _inside_the_folder(cls, setups: dict[str, FileState]) -> dict[str, FileState]:
        if not all(map(is_file_name, setups)):
            raise ValueError("a setup's name is not a file name")
        return setups

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise ProcamError(f"{folder}: has no {MANIFEST}; name a folder from `procam generate`")
        try:
            small = path.stat().st_size <= MAX_MANIFEST_BYTES
            fields = json.loads(path.read_bytes()) if small else None
            check_format(fields if isinstance(fields, dict) else {}, path)
            return cls.model_validate(fields)
        except ValueError:
            raise ProcamError(f"{path}: is damaged or not procam's; use another folder") from None

    def write(self, folder: Path) -> None:
        with replacing(folder / MANIFEST) as partial:
            partial.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
