"""Separation of one photo in a Fourier basis (Subpa-asa, Fu, Zheng, Amano and Sato, 2018)."""

import math

import torch
from torch import Tensor
from torch.nn.functional import fold, pad

from procam.baselines.separation.protocol import Calibration, Separated, SeparationScenes
from procam.errors import ProcamError
from procam.simulator.patterns import checkers

SQUARE_PX = 2
RIDGE = 1e-4
MEAN_RIDGE_SHARE = 1e-3
"""A window's means are all but exempt: under a faint pattern the ridge would even them out."""
WINDOW_PERIODS = 4
FREQUENCIES = 4
"""Per axis: 0, ½, 1 and 1½ cycles a window. From 2, half the checker's, the layers look alike."""
LIT_SHARE = 0.5


class SubpaAsa:
    """Least squares for ``photo = pattern·direct + ½·global``, with both layers smooth.

    It must know the pattern at each pixel, so the rig must be coaxial. Texture finer than the
    checker is lost, and a surface more blurred than the white plane has too little direct light.
    """

    def __init__(self, square_px: int = SQUARE_PX, ridge: float = RIDGE) -> None:
        self.square_px = square_px
        self.ridge = ridge
        self._hop_px = 0
        self._pattern: Tensor | None = None

    def fit(self, scenes: SeparationScenes) -> None:
        """There is nothing to learn."""

    def patterns(self) -> Tensor:
        return checkers((2 * self.square_px, 2 * self.square_px), self.square_px)

    def calibrate(self, calibration: Calibration) -> None:
        scale = _camera_px_per_projector_px(calibration.projector_xy())
        self._hop_px = max(1, round(WINDOW_PERIODS * self.square_px * scale))
        self._pattern = calibration.on_white()

    def separate(self, captures: Tensor) -> Separated:
        if self._pattern is None:
            raise ProcamError("subpa-asa needs the pattern at each pixel; call calibrate first")
        hop, (height, width) = self._hop_px, captures.shape[-2:]
        # Rows of zeros say nothing, so the windows may hang over the frame's edge.
        margins = (hop, hop + -width % hop, hop, hop + -height % hop)
        photo = pad(captures[0], margins)
        pattern = self._pattern[0].to(captures).expand_as(captures[0])
        lighting = pad(torch.stack([pattern, torch.full_like(pattern, LIT_SHARE)]), margins)
        layers = torch.zeros_like(lighting)
        for top in range(0, photo.shape[1] - hop, hop):
            rows = slice(top, top + 2 * hop)
            layers[..., rows, :] += _solve_row(photo[:, rows], lighting[:, :, rows], self.ridge)
        inside = layers[..., hop : hop + height, hop : hop + width]
        return Separated(*inside.clamp(min=0).split(1))


def _solve_row(photo: Tensor, lighting: Tensor, ridge: float) -> Tensor:
    """Both layers in one row of half-overlapping windows, faded so that the rows add up.

    Args:
        photo: ``(C, window, W)``.
        lighting: ``(2, C, window, W)``, what multiplies each layer.
    """
    window, width = photo.shape[1:]
    hop = window // 2
    angle = math.pi * (torch.arange(window).to(photo) + 0.5) / window
    waves = torch.cos(angle[:, None] * torch.arange(FREQUENCIES).to(photo))
    hann = angle.sin().square()[:, None]
    faded = waves * hann
    pairs = (faded[:, :, None] * waves[:, None]).flatten(1)

    def means(fields: Tensor, functions: Tensor) -> Tensor:
        """Of the fields times a function of y and one of x: ``(..., windows, y's, x's)``."""
        sums = (functions.T @ fields).unfold(-1, window, hop) @ functions
        return sums.transpose(-3, -2) / hop**2

    # a, b: layers; c: channel; w: window; u, x and v, y: frequencies along the row and across it.
    n = FREQUENCIES
    gram = means(lighting[:, None] * lighting, pairs).unflatten(-1, (n, n)).unflatten(-3, (n, n))
    normal = torch.einsum("abcwvyux->cwavubyx", gram).flatten(5).flatten(2, 4)
    penalty = photo.new_full((2, n * n), ridge)
    penalty[:, 0] *= MEAN_RIDGE_SHARE
    normal.diagonal(dim1=-2, dim2=-1).add_(penalty.flatten())
    known = torch.einsum("acwvu->cwavu", means(lighting * photo, faded))
    weights = torch.linalg.solve(normal, known.flatten(2)[..., None])
    patches = torch.einsum("cwavu,yv,xu->acyxw", weights.view_as(known), faded, faded)
    return fold(patches.flatten(1, 3), (window, width), window, stride=hop)


def _camera_px_per_projector_px(projector_xy: Tensor) -> float:
    along_x, along_y = projector_xy.diff(dim=1)[:-1], projector_xy.diff(dim=0)[:, :-1]
    area = along_x[..., 0] * along_y[..., 1] - along_x[..., 1] * along_y[..., 0]
    return float(area.abs().nanmedian()) ** -0.5
