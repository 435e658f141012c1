"""Photos that are measurements: in the order that they were taken, with their codes untouched."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from procam.datasets.photos import UNREAD_SUFFIXES
from procam.errors import ProcamError
from procam.files import replacing

MAX_PHOTO_PIXELS = 2**26
_SUFFIXES = re.compile(r"\.(jpe?g|jfif|png|tiff?|bmp|webp|p[gp]m)", re.IGNORECASE)
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "PPM")
_UNCOMPRESSED = 1


class Header(NamedTuple):
    is_gray: bool
    orientation: int
    """EXIF's; 1 is upright."""


def find_frames(folder: Path) -> list[Path]:
    """A folder's images, with 2.png before 10.png. Hidden files and subfolders are left out."""
    if not folder.is_dir():
        raise ProcamError(f"{folder}: not a folder; name the folder that holds the photos")
    if frames := frames_in(folder):
        return frames
    raise ProcamError(f"{folder}: holds no photos; add JPEG, PNG or TIFF files")


def frames_in(folder: Path) -> list[Path]:
    """``find_frames`` for a folder that may hold none."""
    files = [path for path in folder.iterdir() if path.name[0] != "." and not path.is_dir()]
    frames = [path for path in files if _SUFFIXES.fullmatch(path.suffix)]
    if not frames and (unread := [p for p in files if UNREAD_SUFFIXES.fullmatch(p.suffix)]):
        raise ProcamError(
            f"{folder}: files such as {min(unread).name} cannot be read; convert them to TIFF"
        )
    return sorted(frames, key=natural_order)


def natural_order(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if odd % 2 else part for odd, part in enumerate(parts)], path.name


def read_header(path: Path) -> Header:
    """What can be learned of a photo without decoding it. It refuses one that is too large."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            # A PNG's own getexif would decode it.
            tags = Image.Image.getexif(image)
            pixels, is_gray = image.width * image.height, Image.getmodebase(image.mode) == "L"
            orientation = tags.get(ExifTags.Base.Orientation, 1)
            is_planar = tags.get(ExifTags.Base.PlanarConfiguration) == 2
            is_planar &= image.format == "TIFF" and not is_gray
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except (OSError, ValueError, SyntaxError) as error:
        raise _unreadable(path, getattr(error, "strerror", None)) from None
    if pixels > MAX_PHOTO_PIXELS:
        raise _too_large(path)
    # OpenCV scrambles these at 16 bits, and reports nothing.
    if is_planar:
        raise ProcamError(f"{path}: stores one channel after another; save it interleaved")
    return Header(is_gray, orientation)


def read_frame(path: Path) -> NDArray[Any]:
    """Upright ``(H, W, 3)`` uint8 or uint16, read-only if gray. Alpha and profiles are ignored."""
    read_header(path)
    with _quiet_opencv():
        codes = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    if codes is None or codes.dtype not in (np.uint8, np.uint16):
        raise _unreadable(path)
    if codes.ndim == 2:
        return np.broadcast_to(codes[..., None], (*codes.shape, 3))
    return codes[..., 2::-1]


def write_frame(path: Path, frame: NDArray[Any]) -> None:
    """Write ``(H, W, 1 or 3)`` without loss: a .png of integers, or a .tiff of float32."""
    # OpenCV compresses floats either with loss or with a predictor that many readers lack.
    options = [cv2.IMWRITE_TIFF_COMPRESSION, _UNCOMPRESSED] if path.suffix == ".tiff" else []
    _, encoded = cv2.imencode(path.suffix, frame[..., ::-1], options)
    with replacing(path) as partial:
        partial.write_bytes(encoded.data)


@contextmanager
def _quiet_opencv() -> Iterator[None]:
    logging = cv2.utils.logging
    before = logging.setLogLevel(logging.LOG_LEVEL_SILENT)
    try:
        yield
    finally:
        logging.setLogLevel(before)


def _too_large(path: Path) -> ProcamError:
    return ProcamError(f"{path}: has over {MAX_PHOTO_PIXELS:,} pixels; crop it or scale it down")


def _unreadable(path: Path, cause: str | None = None) -> ProcamError:
    cause = cause or "damaged, or not an 8-bit or 16-bit JPEG, PNG or TIFF"
    return ProcamError(f"{path}: cannot be read ({cause}); replace it")
