"""The runs' pictures that a site shows, gathered from folders that anyone may have made."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import PIL.Image

from procam.benchmark.report.sources import Source
from procam.benchmark.results.picture_files import Key, PictureFiles
from procam.files import sha256

MAX_FILE_MIB = 16


@dataclass(frozen=True)
class Image:
    address: str
    """From the site's root."""
    width: int
    height: int


class Images:
    def __init__(self) -> None:
        self.files: dict[str, Path] = {}
        """What to copy to each address."""
        self._found: dict[tuple[Source, Key], Image | None] = {}

    def find(self, sources: Iterable[Source], key: Key) -> Image | None:
        """From the first of these runs that has it."""
        for source in sources:
            if (source, key) not in self._found:
                self._found[source, key] = self._take(source.folder, key) if source.folder else None
            if image := self._found[source, key]:
                return image
        return None

    def _take(self, folder: Path, key: Key) -> Image | None:
        path = PictureFiles(folder).find(key)
        # A link could put any file of this machine on a public site.
        if not path or not path.resolve().is_relative_to(folder):
            return None
        if path.stat().st_size > MAX_FILE_MIB * 2**20:
            return None
        try:
            with PIL.Image.open(path, formats=("WEBP", "PNG")) as image:
                size = image.size
        except (OSError, PIL.Image.DecompressionBombError):
            return None
        address = f"images/{sha256(path)[:16]}{path.suffix}"
        self.files[address] = path
        return Image(address, *size)
