"""Image files as linear albedo."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import (
    BITSPERSAMPLE,
    PHOTOMETRIC_INTERPRETATION,
    PLANAR_CONFIGURATION,
    TiffImageFile,
)

from procam.colour import srgb_to_linear
from procam.errors import ProcamError

MAX_TEXELS = 9000 * 9000
MAX_SIDE_PX = 2**16 - 1
# Pillow would otherwise hand a PostScript file, whatever its suffix, to an interpreter.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM", "TGA")


def read_texture(path: Path) -> NDArray[np.float32]:
    """``(H, W, 3)``, upright. Integer samples are sRGB; what is transparent is white."""
    with _opened(path) as image:
        return linear_texture(image, path, _deep_colour(image, path))


def count_texels(path: Path) -> int:
    """From the header alone. It refuses what is no image, or too large, as reading would."""
    with _opened(path) as image:
        return image.width * image.height


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile]:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            # Given a name, Pillow would map a gray TIFF, and scramble it if it is also turned.
            path.open("rb") as file,
            Image.open(file, formats=FORMATS) as image,
        ):
            _check_size(image, path)
            check_header(image, path)
            yield image
    except FileNotFoundError:
        raise ProcamError(f"{path}: no such file; restore it or name another texture") from None
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except (OSError, ValueError, SyntaxError, ImageCms.PyCMSError):
        raise ProcamError(f"{path}: not a readable image; save it as PNG, JPEG or TIFF") from None


def check_header(image: ImageFile, path: Path) -> None:
    """Refuse an image file that Pillow would misread, or choke on."""
    if max(image.size) > MAX_SIDE_PX:
        raise ProcamError(f"{path}: has a side of over {MAX_SIDE_PX:,} pixels; scale it down")
    if not isinstance(image, TiffImageFile) or image.mode == "F" or _tiff_bits(image) <= 8:
        return
    # Pillow opens these, and gives other colours than they hold.
    tags, is_raw = image.tag_v2, image.info["compression"] == "raw"
    faults = {
        "has over 16 bits a sample; save it with 8 or 16": _tiff_bits(image) > 16,
        "stores white as 0; save it with black as 0": tags.get(PHOTOMETRIC_INTERPRETATION) == 0,
        "stores one channel after another; save it interleaved": (
            is_raw and tags.get(PLANAR_CONFIGURATION) == 2 and len(image.getbands()) > 1
        ),
    }
    for message, applies in faults.items():
        if applies:
            raise ProcamError(f"{path}: {message}")


def _tiff_bits(image: ImageFile) -> int:
    return max(image.tag_v2.get(BITSPERSAMPLE, [1])) if isinstance(image, TiffImageFile) else 0


def _deep_colour(image: ImageFile, path: Path) -> NDArray[np.float32] | None:
    """The colours of a 16-bit file, which Pillow would cut to 8 bits."""
    if image.mode not in ("RGB", "RGBA") or ";16" not in str(image.tile):
        return None
    codes = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    return None if codes is None else decoded(codes[..., ::-1], np.iinfo(codes.dtype).max)


def linear_texture(
    image: Image.Image, source: Path, colour: NDArray[np.float32] | None = None
) -> NDArray[np.float32]:
    """The albedo of an open image, whose ``colour`` may already be decoded."""
    _check_size(image, source)
    image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        gray = np.nan_to_num(np.asarray(image)).clip(0, 1)
    elif image.mode.startswith("I"):
        gray = decoded(np.asarray(image).clip(0, 65535), 65535)
    else:
        colour = decoded(np.asarray(in_srgb(image))) if colour is None else colour
        if image.has_transparency_data:
            alpha = np.asarray(image.convert("RGBA"))[..., 3:] / np.float32(255)
            colour += (1 - colour) * (1 - alpha)
        return colour
    return np.repeat(gray[..., None], 3, axis=2)


def in_srgb(image: Image.Image) -> Image.Image:
    """An 8-bit image as RGB, converted from its colour profile if it has one."""
    if image.mode == "P":
        image = image.convert("RGBA")
    if not (profile := image.info.get("icc_profile")):
        return image.convert("RGB")
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    mode = {"GRAY": "L", "CMYK": "CMYK"}.get(source.profile.xcolor_space.strip(), "RGB")
    transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    return transform.apply(image.convert(mode))


def decoded(codes: NDArray[np.integer], white: int = 255) -> NDArray[np.float32]:
    """Integer sRGB codes as linear values."""
    return srgb_to_linear(torch.arange(white + 1) / white).numpy().clip(0, 1)[codes]


def _check_size(image: Image.Image, path: Path) -> None:
    if image.width * image.height > MAX_TEXELS:
        raise _too_large(path)


def _too_large(path: Path) -> ProcamError:
    return ProcamError(f"{path}: a texture over {MAX_TEXELS:,} pixels; scale it down")
