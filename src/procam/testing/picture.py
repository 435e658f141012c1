"""The picture of a failed check."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from torch.nn import functional

from procam.files import replacing
from procam.simulator.frames import to_array
from procam.testing.comparison import Comparison

TILE_PX = 256
_GAP_PX, _HEADING_PX = 4, 22
_LEAST_RANGE = 4 / 255
"""Rounding alone is not drawn as a fault."""


def thumbnails(images: Tensor) -> Tensor:
    """No larger than a tile."""
    if (scale := TILE_PX / max(images.shape[2:])) >= 1:
        return images
    size = [max(1, round(side * scale)) for side in images.shape[2:]]
    return functional.interpolate(images, size, mode="area")


def save_difference(comparison: Comparison, stored: Tensor | None, path: Path) -> None:
    """A row per image: wanted, found and their difference; then the stored one, and the change."""
    columns = {"wanted": comparison.wanted, "found": comparison.found}
    columns |= _difference("error", comparison.found, comparison.wanted)
    found = thumbnails(comparison.found)
    if stored is not None and stored.shape == found.shape:
        columns |= {"stored": stored} | _difference("change", found, stored)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        _grid(columns).save(partial, "PNG")


def _difference(name: str, a: Tensor, b: Tensor) -> dict[str, Tensor]:
    error = (a - b).abs().amax(dim=1).nan_to_num()
    top = max(float(error.max()), _LEAST_RANGE)
    colours = torch.from_numpy(colormaps["inferno"]((error / top).numpy())[..., :3])
    return {f"{name} (black 0, yellow {top:.2f})": colours.permute(0, 3, 1, 2).float()}


def _grid(columns: Mapping[str, Tensor]) -> Image.Image:
    count, _, height, width = columns["wanted"].shape
    scale = TILE_PX / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    across, down = TILE_PX + _GAP_PX, size[1] + _GAP_PX
    sheet = Image.new("RGB", (across * len(columns), _HEADING_PX + down * count), "white")
    # Enlarged pixels stay square, so that a shift by one of them can be seen.
    resampling = Image.Resampling.NEAREST if scale > 1 else Image.Resampling.BOX
    for column, (heading, images) in enumerate(columns.items()):
        font = ImageFont.load_default(15)
        ImageDraw.Draw(sheet).text((column * across + 2, 2), heading, "black", font)
        for row, image in enumerate(images):
            tile = Image.fromarray(to_array(image, np.uint8)).resize(size, resampling)
            sheet.paste(tile, (column * across, _HEADING_PX + row * down))
    return sheet
