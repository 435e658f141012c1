"""A folder of photos as people keep them."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageCms, ImageOps
from PIL.ImageFile import ImageFile

from procam.errors import ProcamError
from procam.simulator.scene.textures import FORMATS, check_header, in_srgb
from procam.workers.machine import usable_cores
from procam.workers.threads import in_order

SUFFIXES = re.compile(r"\.(jpe?g|jfif|png|tiff?|bmp|gif|webp|p[gp]m|tga)", re.IGNORECASE)
UNREAD_SUFFIXES = re.compile(r"\.(hei[cf]|avif|jxl|exr|dng|cr[23]|nef|arw)", re.IGNORECASE)
_DEEP_TILE = re.compile(r";16[BLN]|65535\)")
"""Pillow opens deep colour as RGB. Only its decoder's arguments tell: a raw mode, or PPM's peak."""
_NOT_THE_USERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")
MAX_THREADS = 4

J = TypeVar("J")
R = TypeVar("R")


def find_photos(folder: Path) -> list[Path]:
    """The images in a folder and those below it, without hidden files."""
    if not folder.is_dir():
        raise ProcamError(f"{folder}: not a folder; give --images a folder of photos")
    files = sorted(top / name for top, _, names in walk(folder) for name in names)
    files = [path for path in files if path.is_file()]
    photos = [path for path in files if SUFFIXES.fullmatch(path.suffix)]
    unread = [path for path in files if UNREAD_SUFFIXES.fullmatch(path.suffix)]
    advice = "convert them to JPEG, PNG or TIFF"
    if not photos and unread:
        raise ProcamError(f"{folder}: files such as {unread[0].name} cannot be read; {advice}")
    if not photos:
        raise ProcamError(f"{folder}: holds no images; add JPEG, PNG or TIFF files")
    if unread:
        message = f"{folder}: skipped {len(unread)} files such as {unread[0].name}; {advice}"
        warnings.warn(message, stacklevel=2)
    return photos


def walk(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """``os.walk`` in order of name, without what is hidden. It follows each link once."""
    visited = set()
    for top, below, files in os.walk(root, onerror=_mention, followlinks=True):
        if (place := Path(top).resolve()) in visited:
            below.clear()
            continue
        visited.add(place)
        below[:] = sorted(name for name in below if name[0] != "." and name not in _NOT_THE_USERS)
        yield Path(top), below, [name for name in files if name[0] != "."]


def _mention(error: OSError) -> None:
    warnings.warn(f"{error.filename}: was skipped ({error.strerror})", stacklevel=2)


def read_photo(path: Path, least_side_px: int) -> Image.Image:
    """Upright 8-bit sRGB, over black. A large JPEG may shrink, but not below ``least_side_px``."""
    with _opened(path) as image:
        image.draft(None, (least_side_px, least_side_px))
        ImageOps.exif_transpose(image, in_place=True)
        return _as_srgb(image, path)


def in_threads(decode: Callable[[J], R], jobs: Iterable[J]) -> Iterator[R]:
    """``map``, for work on photos. Few run at once, since a photo may take hundreds of MB."""
    # Each read swaps the process's warning filters, so threads could leave them swapped.
    with warnings.catch_warnings(action="ignore"):
        yield from in_order(decode, jobs, min(MAX_THREADS, usable_cores()))


def is_deep(path: Path) -> bool:
    """Whether it has 16 bits a sample. It is not decoded."""
    with _opened(path) as image:
        return image.mode[0] == "I" or _DEEP_TILE.search(str(image.tile)) is not None


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile]:
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            # Given a name, Pillow would map a gray TIFF, and scramble it if it is also turned.
            path.open("rb") as file,
            Image.open(file, formats=FORMATS) as image,
        ):
            check_header(image, path)
            yield image
    except Image.DecompressionBombError:
        limit = 2 * int(Image.MAX_IMAGE_PIXELS or 0)
        raise ProcamError(f"{path}: has over {limit:,} pixels; scale it down") from None
    except ImageCms.PyCMSError:
        raise ProcamError(f"{path}: its colour profile is unusable; save it as sRGB") from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or "damaged, or not an 8-bit or 16-bit image"
        raise ProcamError(f"{path}: cannot be read ({cause}); replace or remove it") from None


def _as_srgb(image: Image.Image, path: Path) -> Image.Image:
    if image.mode == "F":
        raise ProcamError(f"{path}: holds floating-point samples; save it with 8 or 16 bits")
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    image = in_srgb(image)
    return Image.composite(image, Image.new("RGB", image.size), alpha) if alpha else image
