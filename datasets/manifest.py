"""`manifest.json`: which job a folder holds, and how much of it is done."""

import json
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import SerializerFunctionWrapHandler, field_validator, model_serializer

from procam.descriptions import Description
from procam.errors import ProcamError
from procam.files import flush, replacing, sha256
from procam.simulator.storage import FORMAT, FORMAT_VERSION, check_format

MANIFEST = "manifest.json"
INPUTS = "inputs.h5"
SETUPS = "setups"
SUITE = "suite.json"
RECEIPT = ".receipt"
MAX_MANIFEST_BYTES = 256 * 2**20
MAX_NAME_BYTES = 200
WRITING_SHARE = 0.02
"""The most of a run's time that goes on rewriting the manifest, however long that grows."""


def setup_path(folder: Path, name: str) -> Path:
    return folder / SETUPS / f"{name}.h5"


def beside_setup(folder: Path, name: str, suffix: str) -> Path:
    """A hidden file that belongs to a setup while a job runs."""
    return folder / SETUPS / f".{name}{suffix}"


def is_file_name(name: str) -> bool:
    """Whether a setup of this name stays inside the setups folder, on any system."""
    plain = name.isprintable() and not set(name) & set('/\\:*?"<>|')
    return plain and 0 < len(name.encode()) <= MAX_NAME_BYTES


class FileState(Description):
    state: Literal["pending", "complete", "failed"] = "pending"
    recipe: str = ""
    """A hash of what the file is made from."""
    sha256: str | None = None
    bytes: int | None = None
    error: str | None = None
    """Why it failed."""
    companions: str | None = None
    """A hash of the files that the setup's meshes name, such as materials and textures."""

    def completed(self, path: Path) -> "FileState":
        with ThreadPoolExecutor(1) as disk:
            flushed = disk.submit(flush, path)
            found = {"sha256": sha256(path), "bytes": path.stat().st_size}
        flushed.result()
        return self.model_copy(update={"state": "complete", "error": None} | found)

    def made_alike(self, other: "FileState") -> bool:
        # Datasets from before `companions` have none.
        companions = {self.companions, other.companions} - {None}
        return self.recipe == other.recipe and len(companions) < 2

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        optional = ("error", "companions")
        return {key: value for key, value in dump(self).items() if value or key not in optional}


def read_receipts(folder: Path) -> dict[str, FileState]:
    """The setups that were committed since the manifest was last written.

    A worker commits by writing a receipt, so that its cost does not depend on the job's size.
    """
    receipts = {}
    for path in (folder / SETUPS).glob(f".*{RECEIPT}"):
        # One that has gone is in the manifest by now. One that is damaged commits nothing.
        with suppress(FileNotFoundError, ValueError):
            receipts[path.stem[1:]] = FileState.model_validate_json(path.read_bytes())
    return receipts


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
    def read(cls, folder: Path, receipts: Mapping[str, FileState] | None = None) -> Self:
        """With the folder's receipts entered, or with these."""
        # Receipts first: a running job deletes them only after it has written the manifest.
        receipts = read_receipts(folder) if receipts is None else receipts
        return cls._stored(folder).entering(receipts)

    def entering(self, states: Mapping[str, FileState]) -> Self:
        """With these outcomes, but for those of another job, or of a setup that is complete."""
        entered = {
            name: state
            for name, state in states.items()
            if (own := self.setups.get(name)) and own.state != "complete" and own.made_alike(state)
        }
        return self.model_copy(update={"setups": self.setups | entered})

    @classmethod
    def _stored(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise ProcamError(f"{folder}: has no {MANIFEST}; name a dataset's folder")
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
            flush(partial)


class WritingPace:
    """When to rewrite the manifest. After every setup, the time would grow with their square."""

    def __init__(self) -> None:
        self._due_s = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due_s

    @contextmanager
    def writing(self) -> Iterator[None]:
        began_s = time.monotonic()
        yield
        self._due_s = began_s + (time.monotonic() - began_s) / WRITING_SHARE
