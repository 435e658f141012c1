"""OpenCV's XML and YAML calibration files, under the many names that tools give their fields."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from procam.errors import ProcamError

MAX_FILE_BYTES = 64 * 2**20

# Patterns for keys in lower case, without punctuation.
_DEVICES = {"camera": "cam|camera|1", "projector": "proj|prj|projector|2"}
_OF_A_DEVICE = {
    "matrix": "k|m|mtx|int|matrix|(camera|intrinsics?)matrix|intrinsics?",
    "distortion": "d|kc|dist(ortion)?(coeffs?|coefs?|coefficients)?",
    "width": "(image|img)?(size)?width",
    "height": "(image|img)?(size)?height",
    "size": "(image|img)?size|resolution",
    "shape": "(image|img)?shape",
    "model": "distortionmodel",
    "fisheye": "fisheye(model)?",
}
_OF_THE_PAIR = {
    "rotation": "r|rvec|ro[tr]ation(matrix|vector)?",
    "translation": "t|tvec|translation(vector)?",
}
# Names that the patterns miss; some differ only by case.
_EXACT = {
    "Kc": "camera matrix",
    "kc": "camera distortion",
    "Kp": "projector matrix",
    "kp": "projector distortion",
    "Rp": "rotation",
    "Tp": "translation",
    "frameWidth": "camera width",
    "frameHeight": "camera height",
    "screenResX": "projector width",
    "screenResY": "projector height",
}


@dataclass(frozen=True)
class Entry:
    """One field of a file."""

    path: Path
    key: str
    values: list[float | str]

    def numbers(self, *counts: int) -> NDArray[np.float64]:
        """Its values, flat, provided that they are numbers and come in one of these counts."""
        for value in self.values:
            if isinstance(value, str) or not np.isfinite(value):
                raise self.error(f"holds {value!r}; write finite numbers with a decimal point")
        if len(self.values) not in counts:
            wanted = " or ".join(map(str, counts))
            raise self.error(f"holds {len(self.values)} numbers; it needs {wanted}")
        return np.array(self.values, dtype=np.float64)

    def error(self, reason: str) -> ProcamError:
        return ProcamError(f"{self.path}: {self.key}: {reason}")


def read_entries(path: Path, device: str) -> dict[str, Entry]:
    """The fields that matter, under names such as ``camera matrix`` and ``rotation``.

    A key that names no device belongs to ``device``, or to the camera if the file holds both.
    """
    storage = _open(path)
    keys = storage.root().keys()
    if {"camera matrix", "projector matrix"} <= {_meaning(key, "camera") for key in keys}:
        device = "camera"
    entries: dict[str, Entry] = {}
    for key in keys:
        if not (meaning := _meaning(key, device)):
            continue
        entry = Entry(path, key, _flat(storage.getNode(key)))
        if meaning in entries and (first := entries[meaning]).values != entry.values:
            raise entry.error(f"{first.key} also gives the {meaning}; remove one of them")
        entries[meaning] = entry
    return entries


def _open(path: Path) -> Any:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ProcamError(f"{path}: over {MAX_FILE_BYTES >> 20} MiB; is it a calibration?")
    try:
        typed = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ProcamError(f"{path}: not UTF-8 text; save it as UTF-8 XML or YAML") from None
    text = typed.lstrip()
    # OpenCV tells formats apart by their first line, which other writers leave out.
    if not text.startswith(("<?xml", "%YAML", "{")):
        text = ('<?xml version="1.0"?>\n' if text.startswith("<") else "%YAML:1.0\n") + text
    storage = cv2.FileStorage()
    try:
        storage.open(text + "\n", cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        if storage.root().isMap():
            return storage
        cause = "it has no fields"
    except cv2.error as error:
        found = re.search(r"\((\d+)\): (.*?)'?$", str(error).strip())
        added_lines = text.count("\n") - typed.count("\n")
        cause = f"line {int(found[1]) - added_lines}: {found[2]}" if found else "it does not parse"
    raise ProcamError(f"{path}: not OpenCV XML or YAML ({cause}); write it with cv2.FileStorage")


def _meaning(key: str, unnamed: str) -> str | None:
    if key in _EXACT:
        return _EXACT[key]
    plain = re.sub("[^a-z0-9]", "", key.lower())
    for quantity, pattern in _OF_THE_PAIR.items():
        if re.fullmatch(pattern, plain):
            return quantity
    for quantity, pattern in _OF_A_DEVICE.items():
        # First, because a projector's own file calls its matrix `camera_matrix` too.
        if re.fullmatch(f"{pattern}|cameraresolution" if quantity == "size" else pattern, plain):
            return f"{unnamed} {quantity}"
        for device, mark in _DEVICES.items():
            if re.fullmatch(f"({mark})({pattern})|({pattern})({mark})", plain):
                return f"{device} {quantity}"
    return None


def _flat(node: Any) -> list[float | str]:
    if node.isMap():
        return _flat(node.getNode("data"))
    if node.isSeq():
        return [value for index in range(node.size()) for value in _flat(node.at(index))]
    if node.isString():
        return [node.string()]
    return [] if node.empty() or node.isNone() else [node.real()]
