"""Writing a picture. It may replace an earlier one of ours, but no other file."""

from pathlib import Path

from PIL import ExifTags, Image

from procam.errors import ProcamError
from procam.files import replacing

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_SIGNATURE = "procam"


def check_destination(path: Path) -> None:
    """Refuse, before any work is done, a path that ``save_picture`` would refuse."""
    if path.suffix.lower() not in _FORMATS:
        raise ProcamError(f"{path}: name a .png or .jpg file for --out")
    if path.exists() and not _is_ours(path):
        raise ProcamError(f"{path}: exists and was not drawn by procam; give --out another name")


def save_picture(picture: Image.Image, path: Path) -> None:
    check_destination(path)
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _SIGNATURE
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        picture.save(partial, _FORMATS[path.suffix.lower()], exif=exif, quality=88, subsampling=0)


def _is_ours(path: Path) -> bool:
    try:
        with Image.open(path, formats=("PNG", "JPEG")) as picture:
            return picture.getexif().get(ExifTags.Base.Software) == _SIGNATURE
    except (OSError, ValueError, Image.DecompressionBombError):
        return False
