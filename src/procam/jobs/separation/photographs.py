"""A folder of photos of patterns, as the linear light that a separator takes."""

import re
import statistics
import warnings
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from procam.baselines.separation.calibration import pattern_light
from procam.datasets.stacks import find_frames, read_frame, read_header
from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.simulator.response import Curve, build_curve
from procam.simulator.setup.devices import Response
from procam.text import counted

SATURATED_CODE = 0.995
"""Short of 1, for JPEG's rounding and for 12 bits stored in 16."""
MAX_SATURATED_SHARE = 0.02
MAX_BELOW_BLACK = 0.25
"""Of a photo's squared light above the black photo, how much noise may put below it."""
DRIFT, STRAY = 0.15, 0.35
"""How far a photo's mean light may lie from the median before a warning, and before an error."""
_BLACK_NAME = re.compile(r"(.*[^a-z])?black([^a-z]*)", re.IGNORECASE)


@dataclass(frozen=True)
class Photographs:
    """One photo per pattern, and perhaps one with the projector showing black."""

    frames: tuple[Path, ...]
    black: Path | None
    is_gray: bool

    @classmethod
    def find(
        cls,
        folder: Path,
        count: int,
        set_name: str,
        names: Sequence[str] = (),
        black: Path | None = None,
    ) -> Self:
        """The photos of ``count`` patterns.

        Unless ``black`` names it, the black photo is the one that is called so, or else the last
        of ``count + 1``. ``light`` refuses one that is not black.

        Args:
            set_name: Whose patterns they are, for messages.
            names: File names or wildcards, which choose among the folder's photos.
        """
        found = find_frames(folder)
        frames = [path for name in names for path in _matching(name, found)] if names else found
        frames = list(dict.fromkeys(frames))
        if black is None:
            black = _named_black(found, frames if names else [], count)
        elif not (black := folder / black if (folder / black).is_file() else black).is_file():
            raise ProcamError(f"{black}: no such file; give --black a photo in {folder}")
        if black is not None:
            frames = [path for path in frames if path.resolve() != black.resolve()]
        elif len(frames) == count + 1:
            black = frames.pop()
        if len(frames) != count:
            raise _wrong_count(folder, frames, black, count, set_name)
        headers = {path: read_header(path) for path in [*frames, *filter(None, [black])]}
        turned = [p for p in headers if headers[p].orientation != headers[frames[0]].orientation]
        if turned:
            warnings.warn(
                f"{turned[0]}: its EXIF rotation differs from that of {frames[0].name}; "
                "if the camera did not turn, give all photos the same rotation",
                stacklevel=2,
            )
        return cls(tuple(frames), black, all(header.is_gray for header in headers.values()))

    def light(
        self,
        response: Response | None,
        black_level: float = 0.0,
        progress: Progress = silent,
        may_be_dark: Container[Path] = (),
    ) -> Iterator[Tensor]:
        """Each pattern's light ``(3, H, W)``, decoded when it is asked for.

        Without a black photo, ambient light and the projector's black level are still in it.

        Args:
            response: The camera's. None takes sRGB, with a warning if the photos are 16-bit.
            may_be_dark: The photos of patterns whose lit part the camera may not see.
        """
        decoder = _Decoder(response)
        black = None if self.black is None else decoder.linear(self.black)
        for done, path in enumerate(self.frames, start=1):
            light = decoder.linear(path)
            if black is not None:
                light = pattern_light(light, black, Curve(), black_level)
                if path not in may_be_dark:
                    self._require_above_black(path, light)
            progress("reading photos", done, len(self.frames))
            yield light
        decoder.warn(self.frames[0].parent)

    def evenly_lit(self, light: Iterable[Tensor]) -> Iterator[Tensor]:
        """Pass on the light of patterns that have one mean, and object if the photos do not."""
        means = []
        for frame in light:
            means.append(float(frame.mean()))
            yield frame
        usual = max(statistics.median_high(means), 1e-9)
        mean, path = max(zip(means, self.frames, strict=True), key=lambda m: abs(m[0] - usual))
        fault = f"{path}: has {mean / usual:.0%} of the other photos' light"
        # Among two or three photos, the odd one cannot be told for sure.
        if abs(mean - usual) > STRAY * usual and len(means) > 3:
            raise ProcamError(f"{fault}; expected {len(means)} photos of patterns at one exposure")
        if abs(mean - usual) > DRIFT * usual:
            warnings.warn(f"{fault}; is it of a pattern, and at the same exposure?", stacklevel=2)

    def _require_above_black(self, path: Path, light: Tensor) -> None:
        below, above = (float(light.mul(sign).relu_().square_().sum()) for sign in (-1, 1))
        if below >= MAX_BELOW_BLACK * above:
            raise ProcamError(
                f"{self.black}: is taken for the photo of black, but {path.name} is no brighter; "
                f"expected {counted(len(self.frames), 'photo')} of patterns, and at most one of "
                "black. Remove a stray photo, or put 'black' in the name of the right one"
            )


def check_black_level(black_level: float) -> None:
    if not 0 <= black_level < 1:
        raise ProcamError(
            "--black-level: give the projector's black over its white, from 0 to under 1, "
            f"such as 0.004; got {black_level:g}"
        )


class _Decoder:
    """Makes the photos of one stack linear, and keeps what is wrong with them as a whole."""

    def __init__(self, response: Response | None) -> None:
        self.response = response
        self.curve = build_curve(response or "srgb")
        self.first: Path | None = None
        self.saturated: NDArray[np.bool_] = np.zeros((0, 0), bool)
        self.is_deep = False

    def linear(self, path: Path) -> Tensor:
        codes = read_frame(path)
        if self.first is None:
            self.first, self.saturated = path, np.zeros(codes.shape[:2], bool)
        if codes.shape[:2] != self.saturated.shape:
            raise ProcamError(
                f"{path}: is {_size(codes)}, but {self.first.name} is {_size(self.saturated)}; "
                "all photos must have one size and one rotation"
            )
        top = np.iinfo(codes.dtype).max
        self.is_deep |= top > 255
        tables = self.curve.to_linear((torch.arange(top + 1) / top).expand(3, 1, -1))[:, 0]
        linear = np.empty((3, *codes.shape[:2]), np.float32)
        for channel, table in enumerate(tables.numpy()):
            linear[channel] = table[codes[..., channel]]
            self.saturated |= codes[..., channel] >= round(SATURATED_CODE * top)
        return torch.from_numpy(linear)

    def warn(self, folder: Path) -> None:
        if self.is_deep and self.response is None:
            warnings.warn(
                f"{folder}: the 16-bit photos were taken to be sRGB; "
                "give --response linear if they are not, or --response srgb",
                stacklevel=2,
            )
        if (share := self.saturated.mean()) > MAX_SATURATED_SHARE:
            warnings.warn(
                f"{folder}: {share:.0%} of the pixels are saturated in some photo, and their "
                "light is too low; shorten the exposure",
                stacklevel=2,
            )


def _matching(name: str, photos: list[Path]) -> list[Path]:
    exact = [path for path in photos if name in (path.name, str(path))]
    if found := exact or [path for path in photos if fnmatchcase(path.name, name)]:
        return found
    raise ProcamError(
        f"--frames: {name!r} matches no photo in {photos[0].parent}, which holds {_span(photos)}"
    )


def _named_black(photos: list[Path], chosen: list[Path], count: int) -> Path | None:
    """The one photo called black. Where several are, as in cat-black-1, the word means nothing."""
    named = [path for path in photos if _BLACK_NAME.fullmatch(path.stem)]
    if len(named) != 1 or (named[0] in chosen and len(chosen) == count):
        return None
    return named[0]


def _wrong_count(
    folder: Path, frames: list[Path], black: Path | None, count: int, set_name: str
) -> ProcamError:
    besides = f"besides {black.name}" if black else "and perhaps one of black after that"
    fix = "remove the others, or choose with --frames" if len(frames) > count else "add the rest"
    listed = f" ({_span(frames)})" if frames else ""
    return ProcamError(
        f"{folder}: {set_name} needs {counted(count, 'photo')}, {besides}; "
        f"found {len(frames)}{listed}; {fix}"
    )


def _span(photos: list[Path]) -> str:
    names = [path.name for path in photos]
    return ", ".join(names if len(names) <= 4 else [*names[:2], "…", *names[-2:]])


def _size(image: NDArray[Any]) -> str:
    return f"{image.shape[1]}×{image.shape[0]}"
