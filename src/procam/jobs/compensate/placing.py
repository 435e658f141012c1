"""A user's images: which files they are, what to call the results, and where each should appear."""

import warnings
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from PIL import Image, ImageOps
from torch import Tensor

from procam.baselines.compensation.field_of_view import Rectangle, displayable_rectangle
from procam.datasets.photos import find_photos, read_photo
from procam.errors import ProcamError
from procam.simulator.frames import to_tensor
from procam.text import numbered

Fit = Literal["whole", "crop", "stretch"]
FITS: tuple[Fit, ...] = get_args(Fit)


def name_images(sources: Iterable[Path], out: Path) -> dict[Path, Path]:
    """Files, and the images in and below folders, each under a relative PNG name of its own.

    What lies in ``out`` is left out of a folder, being the results of an earlier run.
    """
    wanted: dict[Path, Path] = {}
    for source in sources:
        if source.is_dir():
            photos = (
                p for p in find_photos(source) if not _lies_in(p, out) or _lies_in(source, out)
            )
            wanted |= {photo: photo.relative_to(source).with_suffix(".png") for photo in photos}
        elif source.is_file():
            wanted[source] = Path(source.name).with_suffix(".png")
        else:
            raise ProcamError(f"{source}: no such file or folder; name images to compensate")
    # Without regard to case, as some file systems are.
    reserved, named = {str(name).casefold() for name in wanted.values()}, {}
    given: set[str] = set()
    for path, name in wanted.items():
        if str(name).casefold() in given:
            others = map(name.with_stem, numbered(name.stem))
            name = next(other for other in others if str(other).casefold() not in reserved)
            reserved.add(str(name).casefold())
            warnings.warn(f"{path}: becomes {name}, since its name is taken", stacklevel=2)
        given.add(str(name).casefold())
        named[name] = path
    return named


class Placer:
    """Makes the frame that the camera should see of an image."""

    def __init__(self, mask: Tensor, rectangle: Rectangle, fit: Fit = "whole") -> None:
        """``whole`` gives each image the largest rectangle of its own shape inside ``mask``.

        ``crop`` and ``stretch`` fill ``rectangle``.
        """
        self._mask, self._rectangle, self._fit = mask, rectangle, fit
        self._largest = cache(partial(displayable_rectangle, mask))

    def desired(self, path: Path) -> Tensor:
        """``(1, 3, Hc, Wc)``, black around the image."""
        rows, columns = self._mask.shape
        image = read_photo(path, max(rows, columns))
        area = self._largest(image.size[::-1]) if self._fit == "whole" else self._rectangle
        resize = ImageOps.fit if self._fit == "crop" else Image.Image.resize
        # By Pillow, so that a large photo is never held as floats.
        small = resize(image, (area.width, area.height), Image.Resampling.BILINEAR)
        return area.frame(to_tensor(np.asarray(small)[None], self._mask.device), (rows, columns))


def _lies_in(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())
