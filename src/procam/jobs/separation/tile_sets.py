"""The tiles that are projected to calibrate a real rig, or to train on it."""

import torch
from torch import Tensor

from procam.baselines.separation.basis import DUAN_CELLS_PX, basis_patterns, duan_tile
from procam.baselines.separation.nayar import Nayar
from procam.baselines.separation.subpa_asa import SubpaAsa
from procam.simulator.patterns import Shape, gray_codes


def training_tiles() -> list[Tensor]:
    """45 tiles ``(1, 3, h, w)``: the 16 of the basis, from white on; Duan's 4; the 25 checkers."""
    duan = [duan_tile(cell_px) for cell_px in DUAN_CELLS_PX]
    return [*basis_patterns()[1:].split(1), *duan, *Nayar().patterns().split(1)]


def gray_code_tiles(shape: Shape) -> list[Tensor]:
    """``gray_codes`` without its black, each frame as one row or one column."""
    columns, rows = gray_codes((1, shape[1]))[:-2], gray_codes((shape[0], 1))[:-2]
    return [*(tile[None] for tile in (*columns, *rows)), torch.ones(1, 3, 1, 1)]


def white_plane_tiles() -> list[Tensor]:
    """The checker of ``subpa-asa``, then white."""
    return [SubpaAsa().patterns(), torch.ones(1, 3, 1, 1)]
