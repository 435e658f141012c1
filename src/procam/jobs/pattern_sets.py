"""What to project on a real rig: a method's patterns, or a set for calibration or training."""

import difflib
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, Self

import torch
from pydantic import Field, ValidationError
from torch import Tensor

from procam.baselines.entry import SeparationMethod
from procam.baselines.separation import entries_classical, entries_learned, entries_through_rig
from procam.baselines.separation.calibration import pattern_codes
from procam.baselines.separation.protocol import Separator
from procam.baselines.separation.trained import TrainedSeparator
from procam.datasets.stacks import write_frame
from procam.descriptions import MAX_TOML_BYTES, Description
from procam.errors import ProcamError
from procam.files import require_empty_folder, write_text
from procam.jobs.separation.tile_sets import gray_code_tiles, training_tiles, white_plane_tiles
from procam.progress import Progress, silent
from procam.simulator.patterns import Shape
from procam.simulator.response import build_curve
from procam.simulator.setup.devices import MAX_SIDE_PX, Response

RECORD = "patterns.json"
BLACK = "black.png"
SEPARATORS = {
    entry.name: entry
    for family in (entries_classical, entries_learned, entries_through_rig)
    for entry in family.ENTRIES
}
LEARNED_FROM_PHOTOS = tuple(entry.name for entry in entries_learned.ENTRIES)


_SETS: dict[str, Callable[[Shape], list[Tensor]]] = {
    "training": lambda _: training_tiles(),
    "gray-codes": gray_code_tiles,
    "white-plane": lambda _: white_plane_tiles(),
}


class PatternRecord(Description):
    """What stands beside the frames, so that their photos can be checked against it."""

    format_version: Literal[1]
    method: str
    width_px: int = Field(gt=0, le=MAX_SIDE_PX)
    height_px: int = Field(gt=0, le=MAX_SIDE_PX)
    response: Response
    """The projector's, which the frames undo."""
    frames: tuple[str, ...]
    black: str
    tile_sizes_px: tuple[tuple[int, int], ...]
    """Each frame's period: width, then height."""
    tiles_sha256: str

    @classmethod
    def read(cls, path: Path) -> Self:
        """From the file, or from the folder that holds it."""
        path = path / RECORD if path.is_dir() else path
        fix = f"name the {RECORD} that `procam patterns` wrote"
        if not path.is_file() or path.stat().st_size > MAX_TOML_BYTES:
            raise ProcamError(f"{path}: no such file, or too large a one; {fix}")
        try:
            return cls.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
        except ValidationError as error:
            first = min(error.errors(), key=lambda found: found["loc"] != ("format_version",))
            if first["loc"] == ("format_version",) and first["type"] == "literal_error":
                raise ProcamError(f"{path}: has another format version; upgrade procam") from None
            field = "".join(f"{step}: " for step in first["loc"][:1])
            raise ProcamError(f"{path}: {field}{first['msg']}; {fix}") from None


def open_separator(name: str, weights: Path | None) -> tuple[SeparationMethod, Separator]:
    """A method that is ready to use. A trained one comes from ``weights``."""
    if name not in SEPARATORS:
        raise _unknown(name, [*SEPARATORS])
    entry = SEPARATORS[name]
    if weights is None:
        if entry.needs_scenes:
            learned = "the file from `procam learn`, or " * (name in LEARNED_FROM_PHOTOS)
            raise ProcamError(
                f"{name} must be trained first; give --weights {learned}"
                f"the models/{name} folder from `procam bench`"
            )
        return entry, entry.separator()
    if not entry.needs_scenes:
        raise ProcamError(f"{name} is not trained; remove --weights")
    trained = TrainedSeparator.load(weights)
    if trained.name != name:
        raise ProcamError(f"{weights}: holds {trained.name}; give --method {trained.name}")
    return entry, trained


def write_patterns(
    name: str,
    out: Path,
    shape: Shape,
    response: Response = "srgb",
    weights: Path | None = None,
    progress: Progress = silent,
) -> PatternRecord:
    """Write a method's or a set's frames, then black, and their record, to a new folder."""
    if name in SEPARATORS:
        tiles = list(open_separator(name, weights)[1].patterns().split(1))
    elif name not in _SETS:
        raise _unknown(name, [*SEPARATORS, *_SETS])
    elif weights is not None:
        raise ProcamError(f"the {name} patterns are not trained; remove --weights")
    else:
        tiles = _SETS[name](shape)
    record = PatternRecord(
        format_version=1,
        method=name,
        width_px=shape[1],
        height_px=shape[0],
        response=response,
        frames=tuple(f"{number:02}.png" for number in range(1, len(tiles) + 1)),
        black=BLACK,
        tile_sizes_px=tuple((tile.shape[3], tile.shape[2]) for tile in tiles),
        tiles_sha256=tiles_sha256(tiles),
    )
    require_empty_folder(out)
    out.mkdir(parents=True, exist_ok=True)
    curve = build_curve(response)
    files = dict(zip(record.frames, tiles, strict=True)) | {BLACK: torch.zeros(1, 3, 1, 1)}
    for done, (file, tile) in enumerate(files.items(), start=1):
        write_frame(out / file, pattern_codes(tile, shape, curve)[0].permute(1, 2, 0).numpy())
        progress("writing patterns", done, len(files))
    write_text(out / RECORD, record.model_dump_json(indent=2, exclude_none=True) + "\n")
    return record


def tiles_sha256(tiles: Sequence[Tensor]) -> str:
    """The same for the same tiles on any machine, since it sees them rounded."""
    rounded = [(tile.cpu() * 254).round().int().tolist() for tile in tiles]
    return hashlib.sha256(repr(rounded).encode()).hexdigest()


def _unknown(name: str, known: list[str]) -> ProcamError:
    close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.8)
    guess = f"did you mean {close[0]}? Or " if close else ""
    return ProcamError(
        f"--method: no separation method named {name!r}; {guess}choose from {', '.join(known)}"
    )
