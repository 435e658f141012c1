"""Does a twin predict a real camera? Fit one to real Gray-code captures, with some left out.

python scripts/twin_real_stack.py FOLDER

FOLDER holds the 42 captures of OpenCV's Gray codes for a 1024×768 projector.
"""

from pathlib import Path

import cv2
import numpy as np
import torch
import typer
from PIL import Image
from torch import Tensor

from procam.datasets.registration import warp
from procam.simulator.optics import blur
from procam.simulator.patterns import decode_gray_codes, gray_codes
from procam.simulator.twin.build import fit_rig
from procam.simulator.twin.evidence import Evidence
from procam.simulator.twin.held_out import lit_psnr

PANEL = (768, 1024)
CORNERS = (9, 7)
LEFT_OUT = {"column": (2, 5, 8), "row": (3, 6, 9)}
"""Bits, from the coarsest. Each goes with its inverse."""
BLURS_PX = (0.5, 0.7, 1.0, 1.4, 2.0)


def board_geometry(captures: Tensor) -> tuple[Tensor, tuple[slice, slice]]:
    """``projector_xy`` on the flat board, from a cubic fit to all the codes; and its window."""
    white = (captures[-2, 0] * 255).round().byte().numpy()
    corners = cv2.findChessboardCorners(white, CORNERS)[1].astype(np.int32)
    board = cv2.fillConvexPoly(np.zeros_like(white), cv2.convexHull(corners), 1) > 0
    decoded = decode_gray_codes(captures, PANEL).numpy()[board]
    y, x = (np.argwhere(board) / 1000).T
    terms = np.polynomial.polynomial.polyvander2d(x, y, (3, 3))
    known = np.isfinite(decoded).all(axis=1)
    for _ in range(3):
        fitted = terms @ np.linalg.lstsq(terms[known], decoded[known], rcond=None)[0]
        known &= np.linalg.norm(fitted - decoded, axis=1) < 3
    xy = np.full((*board.shape, 2), np.nan, np.float32)
    xy[board] = fitted
    left, top, width, height = cv2.boundingRect(corners)
    window = slice(top, top + height), slice(left, left + width)
    return torch.from_numpy(xy[window]), window


def warp_and_gain(patterns: Tensor, captures: Tensor, xy: Tensor, fitted: Tensor) -> Tensor:
    """Every frame as the warped pattern, times a gain and plus an offset for each pixel."""
    grid = (2 * xy.nan_to_num() + 1) / torch.tensor(PANEL[::-1]) - 1
    shown = warp(patterns, grid[None])
    shown = shown - shown[fitted].mean(dim=0)
    gain = (shown * captures)[fitted].sum(dim=0) / shown[fitted].square().sum(dim=0).clamp(min=1e-6)
    return captures[fitted].mean(dim=0) + gain * shown


def main(folder: Path, picture: Path | None = None) -> None:
    """Print the PSNR of each left-out pair of frames, on the board."""
    files = sorted(folder.glob("*.jpg"))
    captures = torch.from_numpy(np.stack([Image.open(file) for file in files]))[:, None] / 255
    patterns = gray_codes(PANEL)[:, :1].float()
    xy, window = board_geometry(captures)
    captures, board = captures[..., *window], xy.isfinite().all(dim=2)
    firsts = {
        f"{axis} bit {bit}": 2 * (bit + 10 * (axis == "row"))
        for axis, bits in LEFT_OUT.items()
        for bit in bits
    }
    held_out = [first + step for first in firsts.values() for step in (0, 1)]
    fitted = torch.tensor([number for number in range(len(files)) if number not in held_out])

    def in_colour(frames: Tensor) -> Tensor:
        return frames.expand(-1, 3, -1, -1)

    pairs = [(in_colour(patterns[fitted]), in_colour(captures[fitted]))]
    twin = fit_rig(Evidence.gather(pairs, len(fitted)), projector_xy=xy)
    blurred = (
        warp_and_gain(blur(patterns, torch.tensor(s)), captures, xy, fitted) for s in BLURS_PX
    )
    predictions = {
        "warp and gain": warp_and_gain(patterns, captures, xy, fitted)[held_out],
        "with the best blur": max(
            blurred, key=lambda frames: float(lit_psnr(frames, captures, board)[fitted].mean())
        )[held_out],
        "twin": twin(patterns[held_out]).mean(dim=1, keepdim=True),
    }
    scores = [lit_psnr(frames, captures[held_out], board) for frames in predictions.values()]
    table = torch.stack(scores, dim=1).unflatten(0, (-1, 2)).mean(dim=1)
    print(f"| left out | {' | '.join(predictions)} |\n|---|---|---|---|")
    for name, row in (*zip(firsts, table, strict=True), ("mean", table.mean(dim=0))):
        print(f"| {name} | {' | '.join(f'{psnr:.1f}' for psnr in row)} |")
    if picture:
        shown = torch.cat([captures[held_out], *predictions.values()], dim=3)[::4, 0].flatten(0, 1)
        Image.fromarray((shown.clamp(0, 1) * 255).byte().numpy()).save(picture)


if __name__ == "__main__":
    typer.run(main)
