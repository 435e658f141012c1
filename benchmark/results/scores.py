"""The columns of a row that are scores, and how tables show them."""

from typing import NamedTuple


class ScoreColumn(NamedTuple):
    heading: str
    terminal_heading: str
    decimals: int
    is_higher_better: bool


SCORES = {
    "psnr": ScoreColumn("PSNR", "PSNR dB", 2, True),
    "rmse": ScoreColumn("RMSE", "RMSE", 4, False),
    "ssim": ScoreColumn("SSIM", "SSIM", 4, True),
    "delta_e": ScoreColumn("ΔE", "CIEDE2000", 2, False),
}
"""A row that is ``ok`` has them all. Methods are ranked by the first."""
