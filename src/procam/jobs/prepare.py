"""The images that a real projector must show, so that a compensator can learn its setup."""

from collections.abc import Iterator
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from procam.baselines.compensation.field_of_view import outline_patterns
from procam.datasets.content import Content
from procam.datasets.options import MAX_FRAMES
from procam.datasets.real.captures import CAPTURES, INPUTS, LEVELS, OUTLINES
from procam.datasets.real.sizes import checked_shape
from procam.datasets.writer import REFERENCE_CODES
from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.simulator.frames import to_array
from procam.workspace import Workspace, fingerprint

PAPER_PAIRS = 500


def prepare(
    size_px: tuple[int, int],
    out: str | PathLike[str],
    pairs: int = PAPER_PAIRS,
    images: Path | None = None,
    seed: int = 0,
    progress: Progress = silent,
    test: int = 0,
) -> Path:
    """Write the images that a projector of this width and height must show.

    Returns their folder. Beside it is an empty one for their captures. ``test`` more go into a
    folder `test` in each, and come from other sources.
    """
    checked_shape(*size_px[::-1], "--prepare")
    if not 1 <= pairs <= MAX_FRAMES:
        raise ProcamError(f"pairs: {pairs} is out of range; give 1 to {MAX_FRAMES:,}")
    if not 0 <= test <= MAX_FRAMES:
        raise ProcamError(f"test: {test} is out of range; give 0 to {MAX_FRAMES:,}")
    content = Content.plan({"train": pairs, "test": test}, seed, images, progress)
    made_from = fingerprint(chain(*content.identity().values()))
    job = {"size": list(size_px), "pairs": pairs, "test": test, "seed": seed, "images": made_from}
    with Workspace.claim(Path(out), "compensate --prepare", job) as work:
        for name in INPUTS, CAPTURES:
            (work.folder / name / ("test" if test else "")).mkdir(parents=True, exist_ok=True)
        total = len(LEVELS) + len(OUTLINES) + pairs + test
        for done, (name, frame) in enumerate(_to_project(content, *size_px), start=1):
            work.add_png(f"{INPUTS}/{name}.png", frame)
            progress("writing images", done, total)
    return work.folder / INPUTS


def _to_project(
    content: Content, width: int, height: int
) -> Iterator[tuple[str, NDArray[np.uint8]]]:
    for level, code in REFERENCE_CODES.items():
        yield level, np.full((height, width, 3), code, np.uint8)
    outlines = outline_patterns((height, width)).expand(-1, 3, -1, -1)
    yield from zip(OUTLINES, to_array(outlines.float(), np.uint8), strict=True)
    for split, sources in content.sources.items():
        folder, digits = "" if split == "train" else f"{split}/", max(4, len(str(len(sources))))
        for number, frame in content.frames(split, width, height):
            yield f"{folder}{number + 1:0{digits}}", frame
