"""PSNR, RMSE, SSIM and ΔE, in the standard convention and in the CompenHR paper's."""

from procam.metrics.colour_difference import ciede2000
from procam.metrics.images import Convention, Encoding, Images, as_batch
from procam.metrics.scores import Scores, delta_e, score, score_batches, ssim
from procam.metrics.similarity import ssim_map

__all__ = [
    "Convention",
    "Encoding",
    "Images",
    "Scores",
    "as_batch",
    "ciede2000",
    "delta_e",
    "score",
    "score_batches",
    "ssim",
    "ssim_map",
]
