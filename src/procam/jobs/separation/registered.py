"""Light that is in the projector's frame: checks of that, and the calibration that follows."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from procam.baselines.separation.calibration import pattern_codes
from procam.baselines.separation.protocol import Calibration
from procam.errors import ProcamError
from procam.jobs.separation.photographs import Photographs
from procam.simulator.patterns import Shape
from procam.simulator.response import Curve
from procam.simulator.setup.devices import MAX_PIXELS

MIN_WHITE_SHARE = 0.02
MIN_PATTERN_MATCH = 0.7
BETTER_MATCH = 0.05
"""A tile that matches by this much more when it is moved is out of place."""


def require_registered(frame: Tensor, path: Path, shape: Shape | None) -> None:
    height, width = frame.shape[1:]
    if (
        shape not in (None, (height, width))
        or height * width > MAX_PIXELS
        or min(height, width) < 2
    ):
        raise ProcamError(
            f"{path}: is {width}×{height}, which is not the projector's size; "
            "give --homography in place of --registered"
        )


def over_white(photos: Photographs, light: Tensor, tiles: Tensor, scene: Tensor) -> Tensor:
    """The pattern as the lenses blur it, from the light of the white-plane set."""
    if light.shape[2:] != scene.shape[2:]:
        raise ProcamError(f"{photos.frames[0]}: must have the size of the scene's photos")
    pattern, white = light.split(1)
    warn_of_misplaced_patterns(pattern, tiles, photos.frames)
    return torch.where(white > MIN_WHITE_SHARE * white.max(), pattern / white, 0)


def registered_calibration(
    captures: Tensor, tiles: Tensor, white_plane: Tensor | None
) -> Calibration:
    """Of light that is in the projector's frame already."""
    height, width = captures.shape[2:]

    def projector_xy() -> Tensor:
        grid = torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy")
        return torch.stack(grid, dim=-1).float()

    def on_white() -> Tensor:
        if white_plane is not None:
            return white_plane
        warnings.warn(
            "the pattern is taken to be sharp, so blur moves direct light into the global layer; "
            "give --white-plane",
            stacklevel=2,
        )
        return pattern_codes(tiles, (height, width), Curve()) / 255

    return Calibration(projector_xy, on_white)


def warn_of_misplaced_patterns(captures: Tensor, tiles: Tensor, paths: Sequence[Path]) -> None:
    """Averaged over all of its periods, a registered photo looks like its tile."""
    height, width = tiles.shape[2:]
    rows, columns = captures.shape[2] // height, captures.shape[3] // width
    for capture, tile, path in zip(captures, tiles, paths, strict=False):
        whole = capture[:, : rows * height, : columns * width]
        period = whole.reshape(3, rows, height, columns, width).mean(dim=(1, 3)).cpu()
        colour = period.mean(dim=(1, 2), keepdim=True)
        seen, shown = period - colour, colour * (tile - tile.mean(dim=(1, 2), keepdim=True))
        spectrum = (torch.fft.fft2(seen) * torch.fft.fft2(shown).conj()).sum(dim=0)
        matches = torch.fft.ifft2(spectrum).real / (seen.norm() * shown.norm())
        if matches[0, 0] < max(MIN_PATTERN_MATCH, matches.max() - BETTER_MATCH):
            warnings.warn(
                f"{path}: the pattern is not where it should be, so the layers are wrong; "
                "check the photos' order and their registration or homography",
                stacklevel=2,
            )
