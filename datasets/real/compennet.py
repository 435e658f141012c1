"""The folder layout of CompenNet++, CompenNeSt++ and CompenHR, and what an export adds to it."""

import json
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np

from procam.datasets.reader import Origin
from procam.descriptions import Description
from procam.errors import ProcamError
from procam.files import write_text
from procam.simulator.storage import FORMAT, check_format

CAMERA = "cam"
RAW = Path(CAMERA, "raw")
WARPED = Path(CAMERA, "warpSL")
"""The captures in the projector's frame, for the methods that learn no warp."""
DESIRED = Path("desire", "test")
"""In ``CAMERA`` and in ``WARPED``."""
INITIAL = "init"
"""Holds the one surface image that CompenNet++ initialises its photometric network with."""
LINEAR = Path(CAMERA, "linear")
"""Ours: a linear camera's own values, beside the display-encoded ones that the layout calls for."""
REFERENCES, OUTLINE_FOLDER = "ref", "outline"
GRAY_INPUT = "img_gray"
FLAT_COLOURS = np.array([*product((0, 64, 128, 191, 255), repeat=3)], np.uint8)
"""What an export projects as the references 1 to 125."""
NOTE = "procam.json"
MAX_NOTE_BYTES = 2**16


def frame_name(index: int, count: int = 0) -> str:
    """That of a frame among ``count``. The research code sorts them as text."""
    return f"img_{index + 1:0{max(4, len(str(count)))}}"


COLOUR_NAMES = tuple(map(frame_name, range(len(FLAT_COLOURS))))
LEVEL_NAMES = {
    "black": COLOUR_NAMES[0],
    "gray": frame_name(len(COLOUR_NAMES)),
    "white": COLOUR_NAMES[-1],
}


def linear_path(raw: Path) -> Path:
    """The counterpart of ``cam/raw/FOLDER/NAME.png``."""
    return raw.parents[3] / LINEAR / raw.parent.name / f"{raw.stem}.npy"


class ExportNote(Description):
    """What the layout cannot say of an exported setup."""

    format: str = FORMAT
    format_version: int = 1
    name: str
    number: int
    """Its place in the dataset."""
    origin: Origin
    """Of the frames, however often they were exported and imported."""
    is_linear: bool
    estimated_references: tuple[str, ...] = ()

    @classmethod
    def find(cls, setup: Path) -> Self | None:
        if not (path := setup / NOTE).is_file():
            return None
        try:
            fields = json.loads(path.read_bytes()) if path.stat().st_size <= MAX_NOTE_BYTES else {}
            check_format(fields if isinstance(fields, dict) else {}, path)
            return cls.model_validate(fields)
        except ValueError:
            raise ProcamError(f"{path}: is damaged; export the dataset again") from None

    def write(self, setup: Path) -> None:
        setup.mkdir(parents=True, exist_ok=True)
        write_text(setup / NOTE, self.model_dump_json(indent=2) + "\n")
