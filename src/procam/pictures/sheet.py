"""A contact sheet: one capture from each of many setups."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor

from procam.colour import linear_to_srgb
from procam.errors import ProcamError
from procam.pictures.shots import Shots
from procam.pictures.sources import Shoot
from procam.progress import Progress, silent
from procam.simulator.frames import to_array
from procam.simulator.setup import Setup

MAX_SIDE_PX = 16_000
_GAP_PX = 2
_GROUND = (16, 16, 16)


def for_display(capture: Tensor, setup: Setup) -> Image.Image:
    """A capture as an 8-bit image. That of a linear camera is encoded as sRGB."""
    encoded = linear_to_srgb(capture[0]) if setup.camera.is_linear else capture[0]
    return Image.fromarray(to_array(encoded, np.uint8))


def check_sheet(count: int, width_px: int) -> None:
    if count * width_px**2 > MAX_SIDE_PX**2:
        most = (MAX_SIDE_PX // width_px) ** 2
        raise ProcamError(f"a sheet holds at most {most} pictures of this width; lower --width")


def contact_sheet(
    shoots: Sequence[Shoot], width_px: int, progress: Progress = silent
) -> Image.Image:
    """Tiles of 4:3, each named in its corner. One setup at a time is in memory."""
    check_sheet(len(shoots), width_px)
    size = (width_px, width_px * 3 // 4)
    tiles: list[Image.Image] = []
    for shoot in shoots:
        tiles.append(_tile(shoot(len(tiles)), size))
        progress("drawing setups", len(tiles), len(shoots))
    columns = math.ceil(math.sqrt(len(tiles)))
    across, down = (side + _GAP_PX for side in size)
    rows = math.ceil(len(tiles) / columns)
    sheet = Image.new("RGB", (columns * across - _GAP_PX, rows * down - _GAP_PX), _GROUND)
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index % columns * across, index // columns * down))
    return sheet


def _tile(shots: Shots, size: tuple[int, int]) -> Image.Image:
    capture = for_display(shots.capture, shots.setup)
    tile = ImageOps.pad(capture, size, Image.Resampling.LANCZOS, _GROUND)
    font = ImageFont.load_default(max(9, size[0] // 22))
    ImageDraw.Draw(tile).text(
        (4, size[1] - 3), shots.name, "white", font, "ld", stroke_width=1, stroke_fill="black"
    )
    return tile
