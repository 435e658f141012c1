"""Where the projection lies in the camera's frame, found from captures as on hardware."""

import bisect
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from procam.errors import ProcamError
from procam.simulator.patterns import checkers

_BRIGHT_SHARE = 0.9
_MIN_GAIN = 0.02
_MIN_DIRECT_SHARE = 0.3


@dataclass(frozen=True)
class Rectangle:
    """Whole pixels of a camera frame."""

    left: int
    top: int
    width: int
    height: int

    def crop(self, frames: Tensor) -> Tensor:
        """A view of this part of ``(..., H, W)``."""
        return frames[..., self.top : self.top + self.height, self.left : self.left + self.width]

    def frame(self, content: Tensor, frame_size: tuple[int, int]) -> Tensor:
        """Black frames of the given height and width, with ``content`` resized into this part."""
        frames = content.new_zeros(*content.shape[:2], *frame_size)
        size = self.height, self.width
        self.crop(frames)[:] = functional.interpolate(
            content, size, mode="bilinear", antialias=True
        )
        return frames


def projection_mask(white: Tensor, black: Tensor) -> Tensor:
    """The convex hull of what the projector brightens, by Otsu's threshold: ``(H, W)`` bool.

    CompenHR takes the largest region alone, which on a striped surface is one stripe. Here the
    largest regions are taken until they hold 90% of the bright area. Dark parts of the surface
    that lie outside their hull are still missed.
    ``white`` and ``black`` are display-encoded captures, ``(1, 3, H, W)``.
    """
    gain = (white - black)[0].clamp(0, 1).permute(1, 2, 0).contiguous().cpu().numpy()
    gray = np.rint(cv2.cvtColor(gain, cv2.COLOR_RGB2GRAY) * 255).astype(np.uint8)
    _, bright = cv2.threshold(cv2.GaussianBlur(gray, (5, 5), 0), 0, 1, cv2.THRESH_OTSU)
    return _hull(bright).to(white.device)


def outline_patterns(input_size: tuple[int, int]) -> Tensor:
    """Two checkers, each followed by its inverse. The edges of one cross the other's squares."""
    half = max(1, min(input_size) // 32)
    shifts_px = [(0, 0), (2 * half, 0), (half, half), (3 * half, half)]
    return checkers(input_size, 2 * half, shifts_px)


def direct_light_mask(white: Tensor, black: Tensor, outlines: Tensor) -> Tensor:
    """The convex hull of where the captures of ``outline_patterns`` show their squares.

    Their contrast over that of white and black does not depend on the surface's colour, so unlike
    ``projection_mask`` it needs no unlit surround.
    """
    swing = (outlines[::2] - outlines[1::2]).mean(dim=1).abs().amax(dim=0)
    swing_smooth, gain_smooth = (
        cv2.GaussianBlur(image.cpu().numpy(), (3, 3), 0)
        for image in (swing, (white - black)[0].mean(dim=0))
    )
    direct = (gain_smooth > _MIN_GAIN) & (swing_smooth > _MIN_DIRECT_SHARE * gain_smooth)
    return _hull(direct.astype(np.uint8)).to(white.device)


def _hull(bright: np.ndarray) -> Tensor:
    contours, _ = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        raise ProcamError(
            "the captures of white and black are alike; lower the ambient light or fix the exposure"
        )
    regions = sorted(contours, key=cv2.contourArea, reverse=True)
    areas = np.cumsum([cv2.contourArea(region) for region in regions])
    needed = np.searchsorted(areas, _BRIGHT_SHARE * areas[-1]) + 1
    hull = cv2.convexHull(np.concatenate(regions[:needed]))
    return torch.from_numpy(cv2.fillConvexPoly(np.zeros_like(bright), hull, 1) > 0)


def bounding_affine(mask: Tensor) -> Tensor:
    """The ``(1, 2, 3)`` map from the projector's frame to the mask's bounding box.

    Both frames span -1..1, as in ``torch.nn.functional.affine_grid``.
    """
    left, top, width, height = cv2.boundingRect(mask.byte().cpu().numpy())
    frame_height, frame_width = mask.shape
    rows = [
        [width / frame_width, 0, (2 * left + width) / frame_width - 1],
        [0, height / frame_height, (2 * top + height) / frame_height - 1],
    ]
    return torch.tensor([rows], device=mask.device)


def displayable_rectangle(mask: Tensor, content_size: tuple[int, int]) -> Rectangle:
    """The largest upright rectangle inside ``mask`` that has the content's shape.

    Of equally large ones, it is the nearest to the mask's centroid.
    """
    inside = mask.byte().cpu().numpy()
    sums = cv2.integral(inside)

    def size_for(long_side: int) -> tuple[int, int]:
        height, width = (
            max(1, round(long_side * side / max(content_size))) for side in content_size
        )
        return height, width

    def corners(long_side: int) -> np.ndarray:
        h, w = size_for(long_side)
        return np.argwhere(sums[h:, w:] - sums[:-h, w:] - sums[h:, :-w] + sums[:-h, :-w] == h * w)

    sides = range(1, max(inside.shape) + 1)
    long_side = bisect.bisect(sides, False, key=lambda side: not len(corners(side)))
    (height, width), found = size_for(long_side), corners(long_side)
    offsets = found + (np.array([height, width]) - 1) / 2 - np.argwhere(inside).mean(0)
    top, left = found[(offsets**2).sum(1).argmin()].tolist()
    return Rectangle(left, top, width, height)
