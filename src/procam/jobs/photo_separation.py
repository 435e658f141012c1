"""From a folder of real photos to images of their direct and global light."""

import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from procam.baselines.separation.calibration import without_leak
from procam.baselines.separation.nayar import Nayar
from procam.baselines.separation.period import pattern_period_px
from procam.baselines.separation.protocol import Calibrated, Separated
from procam.baselines.separation.subpa_asa import SubpaAsa
from procam.baselines.separation.trained import TrainedSeparator
from procam.colour import linear_to_srgb
from procam.compute import torch_device
from procam.datasets.real.sizes import checked_shape
from procam.datasets.stacks import write_frame
from procam.errors import ProcamError
from procam.files import require_empty_folder, write_text
from procam.jobs.pattern_sets import (
    RECORD,
    PatternRecord,
    open_separator,
    tiles_sha256,
)
from procam.jobs.separation.homography import Homography
from procam.jobs.separation.photographs import Photographs, check_black_level
from procam.jobs.separation.registered import (
    over_white,
    registered_calibration,
    require_registered,
    warn_of_misplaced_patterns,
)
from procam.jobs.separation.tile_sets import white_plane_tiles
from procam.progress import Progress, silent
from procam.simulator.frames import to_array
from procam.simulator.patterns import Shape
from procam.simulator.setup.devices import Response

FORMAT_VERSION = 1
SUMMARY = "separation.json"
HOMOGRAPHY = "homography.txt"
PERIOD_TOLERANCE = 1.2


@dataclass(frozen=True, kw_only=True)
class PhotoOptions:
    """The options of ``procam separate``."""

    weights: Path | None = None
    response: Response | None = None
    """The camera's; by default sRGB."""
    frames: Sequence[str] = ()
    black: Path | None = None
    black_level: float = 0.0
    patterns: Path | None = None
    """What ``write_patterns`` recorded; by default the record among the photos, if any."""
    projector_shape: Shape | None = None
    homography: Path | None = None
    registered: bool = False
    white_plane: Path | None = None
    device: str | None = None

    def __post_init__(self) -> None:
        check_black_level(self.black_level)
        if self.homography is not None and self.registered:
            raise ProcamError("--registered photos need no --homography; give one of the two")


@torch.no_grad()
def separate_photos(
    folder: Path, method: str, out: Path, options: PhotoOptions, progress: Progress = silent
) -> Photographs:
    """Write both layers to a new folder, and return which photos were used."""
    entry, separator = open_separator(method, options.weights)
    tiles, device = separator.patterns(), torch_device(options.device)
    require_empty_folder(out)
    shape = _projector_shape(folder, method, tiles, options)
    photos = Photographs.find(folder, len(tiles), method, options.frames, options.black)
    trained = separator if isinstance(separator, TrainedSeparator) else None
    knows_phase = trained.knows_phase if trained else entry.needs_coaxial_rig
    if knows_phase and options.homography is None and not options.registered:
        raise ProcamError(
            f"{method} must know the pattern at each pixel of a coaxial rig; give --homography, "
            "or --registered if each pixel of the photos is one of the projector's"
        )
    if options.white_plane is not None and not isinstance(separator, SubpaAsa):
        raise ProcamError(f"{method} has no use for a white plane; remove --white-plane")
    leaks = photos.black is None and options.black_level > 0
    if leaks and entry.needs_scenes:
        raise ProcamError(f"{method} removes --black-level only with a photo of black; add one")
    homography = _homography(shape, options, progress)

    def light(stack: Photographs) -> Iterator[Tensor]:
        for frame in stack.light(options.response, options.black_level, progress):
            if options.registered:
                require_registered(frame, stack.frames[0], shape)
            yield (homography.warp(frame) if homography else frame).to(device)

    frames = light(photos) if entry.needs_scenes else photos.evenly_lit(light(photos))
    if isinstance(separator, Nayar):
        layers = separator.separate(frames)
    else:
        captures = torch.stack(list(frames))
        if photos.is_gray and (tiles != tiles[:, :1]).any():
            raise ProcamError(f"{photos.frames[0]}: is gray; {method} needs photos in colour")
        if trained and trained.period_px:
            captures = _at_period(captures, trained.period_px, photos.frames[0])
        if knows_phase and isinstance(separator, Calibrated):
            warn_of_misplaced_patterns(captures, tiles, photos.frames)
            plane = None
            if options.white_plane is not None:
                found = Photographs.find(
                    options.white_plane, len(white_plane_tiles()), "white-plane"
                )
                plane = over_white(found, torch.stack(list(light(found))), tiles, captures)
            separator.calibrate(registered_calibration(captures, tiles, plane))
        layers = separator.separate(captures)
        del captures
    if leaks:
        layers = Separated(*without_leak(*layers, options.black_level))

    out.mkdir(parents=True, exist_ok=True)
    for name, layer in zip(("direct", "global"), layers, strict=True):
        linear = layer[0].mean(dim=0, keepdim=True) if photos.is_gray else layer[0]
        write_frame(out / f"{name}.tiff", to_array(linear))
        planes = [to_array(linear_to_srgb(plane), np.uint8) for plane in linear.split(1)]
        write_frame(out / f"{name}.png", np.concatenate(planes, axis=-1))
    _write_summary(out, method, tiles, photos, options, homography)
    return photos


def _projector_shape(
    folder: Path, method: str, tiles: Tensor, options: PhotoOptions
) -> Shape | None:
    """The projector's size, if it is known. It refuses a record of other patterns."""
    source = options.patterns or folder / RECORD
    if options.patterns is None and not source.exists():
        return options.projector_shape
    record = PatternRecord.read(source)
    # Frames that were chosen by name may be part of a larger set.
    if not options.frames and record.method != method:
        raise ProcamError(f"{source}: describes the patterns of {record.method}, not of {method}")
    if record.method == method and record.tiles_sha256 != tiles_sha256(tiles.split(1)):
        raise ProcamError(
            f"{source}: describes other patterns of {method}; use the --weights that made them"
        )
    shape = checked_shape(record.height_px, record.width_px, str(source))
    if options.projector_shape not in (None, shape):
        raise ProcamError(f"{source}: is for {shape[1]}×{shape[0]} pixels; remove --size")
    return shape


def _homography(
    shape: Shape | None, options: PhotoOptions, progress: Progress
) -> Homography | None:
    if options.homography is None:
        return None
    if shape is None:
        raise ProcamError("--homography needs the projector's size; give --size or --patterns")
    return Homography.read(options.homography, shape, options.response, progress)


def _at_period(captures: Tensor, period_px: float, path: Path) -> Tensor:
    """Reduced, if need be, until the pattern is about as large as the network has met it."""
    found_px = pattern_period_px(captures)
    if found_px < period_px / PERIOD_TOLERANCE:
        raise ProcamError(
            f"{path}: the pattern's period is {found_px:.1f} pixels, and these weights need "
            f"{period_px:.1f} or more; zoom the camera in, or train on a rig like this one"
        )
    if found_px <= period_px * PERIOD_TOLERANCE:
        return captures
    height, width = (round(side * period_px / found_px) for side in captures.shape[2:])
    warnings.warn(
        f"{path}: the pattern's period is {found_px:.1f} pixels, and these weights need "
        f"{period_px:.1f}, so the layers are reduced to {width}×{height}",
        stacklevel=2,
    )
    return interpolate(captures, (height, width), mode="bicubic", antialias=True)


def _write_summary(
    out: Path,
    method: str,
    tiles: Tensor,
    photos: Photographs,
    options: PhotoOptions,
    homography: Homography | None,
) -> None:
    response = options.response or "srgb"
    summary = {
        "format_version": FORMAT_VERSION,
        "procam": version("procam"),
        "method": method,
        "tiles_sha256": tiles_sha256(tiles.split(1)),
        "frames": [path.name for path in photos.frames],
        "black": photos.black and photos.black.name,
        "black_level": options.black_level,
        "response": response
        if isinstance(response, str)
        else response.model_dump(exclude_none=True),
        "pixels": "projector" if homography or options.registered else "camera",
        "white_plane": options.white_plane and options.white_plane.name,
    }
    if homography:
        write_text(out / HOMOGRAPHY, homography.text())
    write_text(out / SUMMARY, json.dumps(summary, indent=2) + "\n")
