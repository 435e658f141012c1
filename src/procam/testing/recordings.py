"""What a test may run on: a built-in rig, a saved rig or twin, or the setups of a dataset."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from procam.datasets.content import Content
from procam.datasets.manifest import MANIFEST
from procam.datasets.options import Split
from procam.datasets.reader import GRAY, Dataset, Frames, Index, Recording, Size
from procam.errors import ProcamError
from procam.seeds import derive_seed
from procam.simulator.rig import Rig

FOLDER = Path(__file__).parent / "rigs"
SIDE_BY_SIDE = ("flat", "curved", "glossy", "translucent")
COAXIAL = ("coaxial-curved", "coaxial-glossy")
COUNTS: dict[Split, int] = {"train": 48, "validation": 4, "test": 8}
_LEVELS = {"black": 0, "gray": GRAY, "white": 255}


def find_recordings(source: str | Path, start: Path = Path()) -> list[Recording]:
    """A built-in rig's name, a rig's file, a folder of them, a dataset, or one of its setups.

    Paths are taken from ``start``.
    """
    if source in (*SIDE_BY_SIDE, *COAXIAL):
        return [_of_rig(FOLDER / f"{source}.h5")]
    path = (start / Path(source).expanduser()).resolve()
    if (path / MANIFEST).is_file():
        return [_with_frames(recording) for recording in Dataset.open(path).values()]
    if path.is_file() and (path.parent.parent / MANIFEST).is_file():
        recordings = Dataset.open(path.parent.parent).values()
        if own := [recording for recording in recordings if recording.path == path]:
            return [_with_frames(own[0])]
    files = [path] if path.is_file() else sorted(path.glob("[!.]*.h5"))
    if not files:
        raise ProcamError(
            f"{path}: is no rig; name a saved rig or twin, a folder of them, a dataset, "
            f"or one of {', '.join(SIDE_BY_SIDE + COAXIAL)}"
        )
    return [_of_rig(file) for file in files]


def _with_frames(recording: Recording) -> Recording:
    return recording if recording.has_captures else _of_rig(recording.path)


def _of_rig(path: Path) -> Recording:
    return _Simulated(path.stem, path, "")


@dataclass(frozen=True)
class _Held(Frames):
    held: NDArray[Any] = field(compare=False, repr=False, kw_only=True)

    def array(self, index: Index = slice(None)) -> NDArray[Any]:
        rows = np.arange(len(self))[index.tolist() if isinstance(index, Tensor) else index]
        return self.held[rows]


class _Simulated(Recording):
    """A rig without frames, which captures a few when they are first asked for."""

    origin: Any = "synthetic"
    has_rig: Any = True
    has_captures: Any = True

    @property
    def camera_size(self) -> Size:
        return self._rig.camera.shape

    @property
    def input_size(self) -> Size:
        return self._rig.projector.shape

    def frames(self, split: Split, field: str) -> Frames:
        if (split, field) not in self._frames:
            held = self._draw(split) if field == "input" else self._shoot(split)
            self._frames[split, field] = _Held(self.path, f"{split}/{field}", held.shape, held=held)
        return self._frames[split, field]

    def reference(self, level: Literal["black", "gray", "white"]) -> Tensor:
        flat = self._rig.projector.flat(_LEVELS[level] / 255)
        return self._rig.capture(flat, derive_seed(0, "reference", level))

    def outlines(self) -> None:
        return None

    @cached_property
    def _rig(self) -> Rig:
        return self.rig()

    @cached_property
    def _frames(self) -> dict[tuple[Split, str], Frames]:
        return {}

    def _draw(self, split: Split) -> NDArray[np.uint8]:
        height, width = self.input_size
        pictures = dict(Content.plan(COUNTS, 0, None).frames(split, width, height))
        return np.stack([pictures[number] for number in sorted(pictures)])

    def _shoot(self, split: Split) -> NDArray[Any]:
        return self._rig.capture(self.inputs(split).array(), derive_seed(0, "frames", split))
