"""Writing a report into a folder that may hold an earlier one, and other people's files."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from procam.errors import ProcamError
from procam.files import replacing, sha256, write_text

LEDGER = "procam-report.txt"
FORMAT_LINE = "procam report, format 1: the files that it wrote, and may replace or remove"

Content = str | bytes | Path
"""Text, data, or a file to copy."""


def write_files(folder: Path, files: Mapping[str, Content]) -> None:
    """Only a file that an earlier report wrote, and that is unchanged, is replaced or removed."""
    if folder.exists() and not folder.is_dir():
        raise ProcamError(f"{folder}: is a file; name a folder for --out")
    earlier = _read_ledger(folder)
    wanted = {name: hashlib.sha256(_data(file)).hexdigest() for name, file in files.items()}
    present = {name: _checksum(folder, name) for name in {*wanted, *(name for name, _ in earlier)}}
    for name, checksum in wanted.items():
        if present[name] not in (None, checksum) and (name, present[name]) not in earlier:
            raise ProcamError(
                f"{folder / name}: was not written by `procam report`, or has been changed since; "
                "move it away, or name another folder for --out"
            )
    folder.mkdir(parents=True, exist_ok=True)
    # Both reports are on record until this one is whole, so that a stopped run can be repeated.
    _write_ledger(folder, earlier | {*wanted.items()})
    for name, file in files.items():
        if present[name] != wanted[name]:
            (folder / name).parent.mkdir(exist_ok=True)
            with replacing(folder / name) as partial:
                partial.write_bytes(_data(file))
    for name, checksum in earlier:
        if name not in wanted and present[name] == checksum:
            (folder / name).unlink()
    _write_ledger(folder, {*wanted.items()})


def _data(content: Content) -> bytes:
    if isinstance(content, Path):
        return content.read_bytes()
    # A name from a file system may hold bytes that are no text.
    return content.encode(errors="replace") if isinstance(content, str) else content


def _checksum(folder: Path, name: str) -> str | None:
    """None if the place is free; empty if what is there can never be a report's."""
    path = folder / name
    # A link or `..` leads elsewhere than the name says.
    if Path(name).is_absolute() or path.resolve() != folder.resolve() / name:
        return ""
    if path.is_file():
        return sha256(path)
    return "" if path.exists() or path.parent.is_file() else None


def _read_ledger(folder: Path) -> set[tuple[str, str]]:
    if _checksum(folder, LEDGER) is None:
        return set()
    lines = (folder / LEDGER).read_text("utf-8", "replace").splitlines()
    if lines[:1] != [FORMAT_LINE]:
        raise ProcamError(
            f"{folder / LEDGER}: is damaged, or from a newer procam; name another folder for --out"
        )
    entries = (line.partition("  ") for line in lines[1:])
    return {(name, checksum) for checksum, _, name in entries if checksum}


def _write_ledger(folder: Path, entries: set[tuple[str, str]]) -> None:
    lines = [FORMAT_LINE, *(f"{checksum}  {name}" for name, checksum in sorted(entries))]
    write_text(folder / LEDGER, "\n".join(lines) + "\n")
