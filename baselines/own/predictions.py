"""A folder of predictions, replayed as a method so that the protocols score it as any other.

method.toml                       optional: name, citation, departures
SETUP/surrogate/0000.png …        a compensator's inputs, one for each test image
SETUP/closed-loop/0000.png …
patterns/*.png                    a separator's tiles
SETUP/direct.png, global.png      its layers
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.separation.protocol import Separated, SeparationScenes
from procam.datasets.stacks import find_frames, read_frame
from procam.errors import ProcamError
from procam.files import sha256
from procam.simulator.frames import to_tensor

PROTOCOLS = ("surrogate", "closed-loop")
PATTERNS, LAYERS = "patterns", ("direct", "global")
MAX_TILE_VALUES = 2**29
_AS_EXPORTED = "name each prediction as `procam export inputs` names its input"


def frame_stem(index: int) -> str:
    return f"{index:04}"


def setup_folder(setup: str) -> Path:
    """A leading dot would hide the folder, or leave its parent."""
    return Path(f"%2E{setup[1:]}" if setup.startswith(".") else setup)


@dataclass(frozen=True)
class Predictions:
    folder: Path

    @property
    def task(self) -> str:
        if any(path.is_dir() for name in PROTOCOLS for path in self.folder.glob(f"*/{name}")):
            return "compensation"
        if any(self.folder.glob("*/direct.*")):
            return "separation"
        raise ProcamError(
            f"{self.folder}: holds no predictions; add SETUP/surrogate/0000.png and "
            "SETUP/closed-loop/0000.png, or SETUP/direct.png and SETUP/global.png"
        )

    def fingerprint(self) -> str:
        places = *(f"*/{name}/*" for name in PROTOCOLS), f"{PATTERNS}/*", "*/direct.*", "*/global.*"
        files = sorted(path for place in places for path in self.folder.glob(place))
        parts = [
            (path.relative_to(self.folder).as_posix(), sha256(path))
            for path in files
            if path.is_file() and path.name[0] != "."
        ]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def compensator(
        self, setup: str, protocol: str, count: int, input_size: tuple[int, int], first: int = 0
    ) -> "Replay":
        """One that answers with the predictions for test images ``first``, ``first + 1``, ….

        The folder must hold exactly one for each of the setup's ``count`` test images.
        """
        stems = [frame_stem(index) for index in range(count)]
        return Replay(
            _exactly(self.folder / setup_folder(setup) / protocol, stems)[first:], input_size
        )

    def separator(self, setup: str) -> "ReplayedLayers":
        """One that answers with this setup's layers."""
        files = _exactly(self.folder / setup_folder(setup), list(LAYERS))
        return ReplayedLayers(read_tiles(self.folder / PATTERNS), files)


class Replay:
    def __init__(self, files: list[Path], input_size: tuple[int, int]) -> None:
        self._files, self._input_size = iter(files), input_size

    def fit(self, data: CompensationData) -> None:
        """It was fitted elsewhere."""

    def compensate(self, desired: Tensor) -> Tensor:
        frames = [_read(next(self._files), self._input_size, "the projector's") for _ in desired]
        return torch.stack(frames).to(desired.device)


@dataclass
class ReplayedLayers:
    tiles: Tensor
    files: list[Path]

    def fit(self, scenes: SeparationScenes) -> None:
        """It was fitted elsewhere."""

    def patterns(self) -> Tensor:
        return self.tiles

    def separate(self, captures: Tensor) -> Separated:
        layers = (_read(path, captures.shape[2:], "the camera's") for path in self.files)
        return Separated(*(layer[None].to(captures.device) for layer in layers))


def read_tiles(folder: Path) -> Tensor:
    """A separator's tiles, in the order of their names. The codes are linear."""
    if not folder.is_dir():
        raise ProcamError(f"{folder}: no such folder; put the method's tiles there, as PNG files")
    first, *others = find_frames(folder)
    tile = to_tensor(read_frame(first))
    if tile.numel() * (1 + len(others)) > MAX_TILE_VALUES:
        raise ProcamError(f"{folder}: holds over {MAX_TILE_VALUES:,} values; use smaller tiles")
    return torch.stack([tile, *(_read(path, tile.shape[1:], f"{first.name}'s") for path in others)])


def _exactly(folder: Path, stems: list[str]) -> list[Path]:
    """The folder's images of these names. Any other is refused: it may be a shifted index."""
    if not folder.is_dir():
        raise ProcamError(f"{folder}: no such folder; add its predictions, or choose with --setup")
    found: dict[str, Path] = {}
    for path in find_frames(folder):
        if (other := found.setdefault(path.stem, path)) != path:
            raise ProcamError(f"{path}: is a second prediction beside {other.name}; remove one")
    missing = [stem for stem in stems if stem not in found]
    wanted = set(stems)
    extra = [path for stem, path in found.items() if stem not in wanted]
    if missing:
        more = f", with {len(missing) - 1} more" * (len(missing) > 1)
        instead = f", and {extra[0].name} answers no input" if extra else ""
        raise ProcamError(f"{folder / missing[0]}.png: is missing{more}{instead}; {_AS_EXPORTED}")
    if extra:
        raise ProcamError(f"{extra[0]}: answers no input; remove it, or {_AS_EXPORTED}")
    return [found[stem] for stem in stems]


def _read(path: Path, size: tuple[int, ...], whose: str) -> Tensor:
    frame = read_frame(path)
    if frame.shape[:2] != tuple(size):
        raise ProcamError(
            f"{path}: is {frame.shape[1]}×{frame.shape[0]}; "
            f"write it at {whose} size, {size[1]}×{size[0]}"
        )
    return to_tensor(frame)
