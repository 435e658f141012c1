"""The mapping between the pixels of a real coaxial rig, and photos seen through it."""

import math
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from procam.errors import ProcamError
from procam.jobs.separation.photographs import Photographs
from procam.jobs.separation.tile_sets import gray_code_tiles
from procam.progress import Progress, silent
from procam.simulator.patterns import Shape, decode_gray_codes
from procam.simulator.setup.devices import Response

MAX_FILE_BYTES = 2**16
MAX_DECODED_PIXELS = 1_400_000
"""Larger photos of Gray codes are shrunk, since all of them are held at once."""
FITTED_PIXELS = 20_000
MIN_FITTED_PIXELS = 100
STRAY_PX = 3.0
MAX_RESIDUAL_PX = 0.75
"""In projector pixels. Decoding to whole pixels alone leaves a median of 0.4."""


@dataclass(frozen=True, eq=False)
class Homography:
    matrix: NDArray[np.float64]
    """From a projector pixel (x, y, 1) to the camera's. Pixel centres are whole numbers."""
    shape: Shape
    """The projector's height and width."""
    source: Path

    @classmethod
    def read(
        cls,
        source: Path,
        shape: Shape,
        response: Response | None = None,
        progress: Progress = silent,
    ) -> Self:
        """From a text file of its nine numbers, or from a folder of photos of the Gray codes."""
        is_photos = source.is_dir()
        matrix = _fit(source, shape, response, progress) if is_photos else _parse(source)
        depths = [matrix[2] @ (x, y, 1) for x in (0, shape[1]) for y in (0, shape[0])]
        if np.linalg.matrix_rank(matrix) < 3 or min(depths) * max(depths) <= 0:
            raise ProcamError(
                f"{source}: is no view of a {shape[1]}×{shape[0]} projector; "
                "it must take a projector pixel (x, y, 1), as a column, to the camera's"
            )
        return cls(matrix / matrix[2, 2], shape, source)

    def text(self) -> str:
        """What ``read`` reads."""
        return "".join(" ".join(map(repr, row)) + "\n" for row in self.matrix.tolist())

    def warp(self, light: Tensor) -> Tensor:
        """Linear ``(C, Hc, Wc)`` as ``(C, Hp, Wp)``; 0 where the camera does not see the panel."""
        centre = np.array([self.shape[1] / 2, self.shape[0] / 2, 1])
        scale_squared = abs(np.linalg.det(self.matrix) / (self.matrix[2] @ centre) ** 3)
        # The variance of a box one projector pixel wide, less that of the camera's own pixel.
        sigma_px = min(math.sqrt(max(scale_squared - 1, 0) / 12), max(light.shape) / 100)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        planes = []
        for plane in light.numpy():
            smooth = cv2.GaussianBlur(plane, (0, 0), sigma_px) if sigma_px > 0.1 else plane
            planes.append(cv2.warpPerspective(smooth, self.matrix, self.shape[::-1], flags=flags))
        warped = torch.from_numpy(np.stack(planes))
        if light.any() and not warped.any():
            raise ProcamError(
                f"{self.source}: puts the whole projection outside the photos' lit area; "
                "it must take the projector's pixels to those of photos of this size"
            )
        return warped


def _parse(path: Path) -> NDArray[np.float64]:
    fix = "give three rows of three numbers with decimal points, or a folder of Gray code photos"
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise ProcamError(f"{path}: no such file, or too large a one; {fix}")
    text = re.sub("#.*", "", path.read_text("utf-8-sig", errors="replace"))
    numbers = []
    for word in re.findall(r'[^\s,;\[\]"]+', text):
        try:
            numbers.append(float(word))
        except ValueError:
            numbers.append(math.nan)
        if not abs(numbers[-1]) < 1e30:
            raise ProcamError(f"{path}: {word[:20]!r} is not a finite number; {fix}")
    if len(numbers) != 9:
        raise ProcamError(f"{path}: holds {len(numbers)} numbers, not 9; {fix}")
    return np.reshape(numbers, (3, 3))


def _fit(
    folder: Path, shape: Shape, response: Response | None, progress: Progress
) -> NDArray[np.float64]:
    name = f"gray-codes at {shape[1]}×{shape[0]}"
    photos = Photographs.find(folder, len(gray_code_tiles(shape)), name)
    planes = []
    # Of 1080 rows, the coarsest code lights only the last 56.
    for light in photos.light(response, progress=progress, may_be_dark=photos.frames[:-1]):
        step = math.ceil(math.sqrt(light[0].numel() / MAX_DECODED_PIXELS))
        planes.append(torch.nn.functional.avg_pool2d(light.mean(dim=0, keepdim=True), step))
    white = planes[-1]
    captures = torch.stack([*planes, torch.zeros_like(white)])
    del planes
    decoded = decode_gray_codes(captures, shape, 0.1 * float(white.quantile(0.99))).numpy()

    rows, columns = np.nonzero(np.isfinite(decoded).all(axis=-1))
    chosen = np.random.default_rng(0).permutation(len(rows))[:FITTED_PIXELS]
    camera_xy = (np.stack([columns, rows], axis=1)[chosen] + 0.5) * step - 0.5
    projector_xy = decoded[rows, columns][chosen]
    to_projector, agreeing = None, np.zeros(1)
    if len(chosen) >= MIN_FITTED_PIXELS:
        to_projector, agreeing = cv2.findHomography(camera_xy, projector_xy, cv2.RANSAC, STRAY_PX)
    if to_projector is None or agreeing.sum() < MIN_FITTED_PIXELS:
        raise ProcamError(
            f"{folder}: no homography fits these Gray codes; "
            "check the photos' order, the projector's size, the focus and the exposure"
        )
    fitted = cv2.perspectiveTransform(camera_xy[None], to_projector)[0]
    if (residual := np.median(np.linalg.norm(fitted - projector_xy, axis=1))) > MAX_RESIDUAL_PX:
        warnings.warn(
            f"{folder}: the homography misses by {residual:.1f} projector pixels in the median; "
            "align the devices' centres, or remove the lens distortion from the photos",
            stacklevel=2,
        )
    return np.linalg.inv(to_projector).astype(np.float64)
