"""Checking a dataset's files against its manifest."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from procam.datasets.manifest import INPUTS, SETUPS, FileState, Manifest, setup_path
from procam.files import sha256
from procam.progress import Progress, silent

READERS = 4
"""Enough to hash as fast as a disk reads."""


@dataclass(frozen=True)
class Finding:
    path: Path
    fault: str
    """Empty if the file is as it was written."""


def check_files(folder: str | PathLike[str], progress: Progress = silent) -> Iterator[Finding]:
    """One finding for each file of a generated or imported dataset. It reads every byte."""
    folder = Path(folder)
    manifest = Manifest.read(folder)
    states = {folder / INPUTS: manifest.inputs}
    states |= {setup_path(folder, name): state for name, state in manifest.setups.items()}
    readers = ThreadPoolExecutor(READERS)
    try:
        faults = readers.map(_fault, states, states.values())
        for done, (path, fault) in enumerate(zip(states, faults, strict=True), start=1):
            progress("checking files", done, len(states))
            yield Finding(path, fault)
    finally:
        readers.shutdown(cancel_futures=True)
    for path in sorted((folder / SETUPS).glob("[!.]*.h5")):
        if path not in states:
            yield Finding(path, "not in the manifest")


def _fault(path: Path, state: FileState) -> str:
    if state.state != "complete":
        return f"failed ({state.error})" if state.state == "failed" else "missing: not made yet"
    try:
        if (size := path.stat().st_size) < (state.bytes or 0):
            return f"truncated: {size:,} of {state.bytes:,} bytes"
        if size != state.bytes or sha256(path) != state.sha256:
            return "altered: its checksum is not the manifest's"
    except FileNotFoundError:
        return "missing"
    except OSError as error:
        return f"unreadable ({error.strerror})"
    return ""
