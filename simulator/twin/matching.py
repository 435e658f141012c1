"""Which projector pixel each camera pixel sees, from pairs of any content.

Over the frames, a camera pixel brightens and dims with the projector pixel that lights it. These
histories are correlated: exhaustively on small images, then by local search on ever larger ones.
"""

import math
from dataclasses import dataclass

import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from procam.errors import ProcamError
from procam.simulator.optics import blur
from procam.simulator.twin.evidence import TOP_LEVEL, USUAL_GAMMA, Evidence

MAX_FRAMES = 48
MAX_VALUES = 2**28
COARSE_CELLS = 64**2
SURROUND_PX = 7
"""What a pixel shares with so wide a surround is left out, since global light falsifies it."""
FAINT_LIGHT = 0.003
"""A history that varies less is mostly noise, and is not scaled up."""
MIN_SCORE = 0.35
MIN_AGREEING = 2
"""Of the four pairs of opposite neighbours, how many must have a match midway between them."""
SPECK_PIXELS = 8
MIN_MATCHES = 64
CHUNK_PIXELS = 2048
_AXES = ((1, 0), (0, 1), (1, 1), (1, -1))
_AROUND = (*_AXES, *((-x, -y) for x, y in _AXES))


@dataclass(frozen=True)
class Matches:
    projector_xy: Tensor
    """``(Hc, Wc, 2)`` in OpenCV's convention. Where nothing was found, the nearest match's."""
    found: Tensor
    """``(Hc, Wc)`` bool"""

    @classmethod
    def filled(cls, projector_xy: Tensor, found: Tensor) -> "Matches":
        if found.sum() < MIN_MATCHES:
            raise ProcamError(
                f"only {int(found.sum())} camera pixels follow the projected images; check that "
                "each capture is paired with its own input, and that the inputs have detail"
            )
        nearest = ndimage.distance_transform_edt(
            ~found.cpu().numpy(), return_distances=False, return_indices=True
        )
        return cls(projector_xy[tuple(torch.from_numpy(nearest).to(found.device))], found)

    def projector_px_per_pixel(self) -> float:
        """The usual side of a camera pixel, on the panel."""
        across, down = (
            (
                _shifted(self.projector_xy, 2 * x, 2 * y)
                - _shifted(self.projector_xy, -2 * x, -2 * y)
            )
            for x, y in _AXES[:2]
        )
        area = across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]
        return float(area[self.found].abs().median().sqrt() / 4)


def match(evidence: Evidence) -> Matches:
    height, width = evidence.camera_shape
    few = evidence.first(max(16, min(MAX_FRAMES, MAX_VALUES // (3 * height * width))))
    levels = few.levels.unflatten(1, (height, width)).permute(3, 0, 1, 2)
    seen, variation = _histories(levels, TOP_LEVEL)
    shown, _ = _histories(few.codes, 255)
    bright = variation > 0.2 * variation.flatten().kthvalue(int(0.99 * height * width)).values
    camera_top, projector_top = (
        max(0, round(math.log(max(1, pixels) / COARSE_CELLS, 4)))
        for pixels in (int(bright.sum()), math.prod(few.input_shape))
    )
    for step in range(camera_top + 1):
        level = max(0, projector_top - step)
        camera = _signatures(seen, camera_top - step)
        projector = _signatures(shown, level, smooth=True)
        if step == 0:
            xy = _exhaustive(camera, projector)
        else:
            xy = _enlarged(xy, camera.shape[:2], 2 if projector_top >= step else 1)
        xy, score = _searched(camera, projector, xy)
        found = (score > MIN_SCORE) & (_agreement(xy, 1.5).sum(dim=0) >= MIN_AGREEING)
        found = _without_specks(found)
        xy = Matches.filled(xy, found).projector_xy
    found = ~_without_specks(~found)
    return Matches(smoothed((xy + 0.5) * 2**level - 0.5, found, 1.5 * 2**level), found)


def smoothed(xy: Tensor, found: Tensor, tolerance_px: float) -> Tensor:
    """Averaged with those midpoints of opposite neighbours that agree, so steps stay sharp.

    A pixel that agrees with none, while they agree with each other, joins them.
    """
    midpoints = _midpoints(xy)
    median = midpoints.median(dim=0).values
    united = ((midpoints - median).square().sum(dim=3) < tolerance_px**2).sum(dim=0) >= 3
    xy = torch.where((united & ~_agreement(xy, tolerance_px).any(dim=0))[..., None], median, xy)
    both = torch.stack([_shifted(found, x, y) & _shifted(found, -x, -y) for x, y in _AXES])
    weights = 2.0 * (both & _agreement(xy, tolerance_px))[..., None]
    return (xy + (weights * _midpoints(xy)).sum(dim=0)) / (1 + weights.sum(dim=0))


def _histories(frames: Tensor, top: int) -> tuple[Tensor, Tensor]:
    """``(1, 3N, H, W)`` without reflectance and ambient light, and how much each pixel varied."""
    light = frames.to(torch.float32, memory_format=torch.contiguous_format)
    light.div_(top).pow_(USUAL_GAMMA).sub_(light.mean(dim=0))
    spread = light.square().mean(dim=0).sqrt_()
    return light.div_(spread + FAINT_LIGHT).flatten(0, 1)[None], spread.mean(dim=0)


def _signatures(histories: Tensor, level: int, smooth: bool = False) -> Tensor:
    """Unit vectors ``(H, W, 3N)``."""
    cells = functional.avg_pool2d(histories, 2**level, ceil_mode=True) if level else histories
    if smooth:
        cells = blur(cells, torch.tensor(0.6, device=cells.device))
    cells = surround = cells.contiguous(memory_format=torch.channels_last)
    reach = SURROUND_PX // 2
    for side, padding in ((1, SURROUND_PX), (0, reach)), ((SURROUND_PX, 1), (reach, 0)):
        surround = functional.avg_pool2d(surround, side, 1, padding, count_include_pad=False)
    detail = surround.mul_(-0.9).add_(cells)[0].permute(1, 2, 0)
    return detail.div_(detail.norm(dim=2, keepdim=True).clamp_(min=1e-6))


def _exhaustive(camera: Tensor, projector: Tensor) -> Tensor:
    chunks = camera.flatten(0, 1).split(CHUNK_PIXELS)
    best = torch.cat([(chunk @ projector.flatten(0, 1).T).argmax(dim=1) for chunk in chunks])
    width = projector.shape[1]
    return torch.stack([best % width, best // width], dim=1).unflatten(0, camera.shape[:2]).float()


def _enlarged(xy: Tensor, shape: torch.Size, scale: int) -> Tensor:
    larger = functional.interpolate(xy.permute(2, 0, 1)[None], scale_factor=2, mode="bilinear")
    return (larger[0, :, : shape[0], : shape[1]].permute(1, 2, 0) + 0.5) * scale - 0.5


def _searched(camera: Tensor, projector: Tensor, xy: Tensor) -> tuple[Tensor, Tensor]:
    """Better whole-pixel matches, from the neighbours' and from small moves, with their scores."""
    moves = xy.new_tensor([(0, 0), *_AROUND])
    for reach_px in (2, 0, 1, 0):
        if reach_px:
            others = [_shifted(xy, reach_px * x, reach_px * y) for x, y in _AROUND]
            candidates = torch.stack([xy, *others], dim=2)
        else:
            candidates = xy[:, :, None] + moves
        xy, score = _best(camera, projector, candidates)
    return xy, score


def _best(camera: Tensor, projector: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
    height, width = projector.shape[:2]
    candidates = candidates.round().clamp(min=0).minimum(candidates.new_tensor([width, height]) - 1)
    cells = (candidates[..., 1].long() * width + candidates[..., 0].long()).flatten(0, 1)
    chunks = zip(camera.flatten(0, 1).split(256), cells.split(256), strict=True)
    table = projector.flatten(0, 1)
    scores = [(functional.embedding(its, table) * own[:, None]).sum(dim=2) for own, its in chunks]
    score, best = torch.cat(scores).unflatten(0, camera.shape[:2]).max(dim=2)
    return candidates.take_along_dim(best[..., None, None], dim=2)[:, :, 0], score


def _without_specks(mask: Tensor) -> Tensor:
    regions, _ = ndimage.label(mask.cpu().numpy())
    regions = torch.from_numpy(regions).to(mask.device)
    return mask & (regions.flatten().bincount()[regions] > SPECK_PIXELS)


def _midpoints(xy: Tensor) -> Tensor:
    return torch.stack([(_shifted(xy, x, y) + _shifted(xy, -x, -y)) / 2 for x, y in _AXES])


def _agreement(xy: Tensor, tolerance_px: float) -> Tensor:
    return (_midpoints(xy) - xy).square().sum(dim=3) < tolerance_px**2


def _shifted(image: Tensor, right_px: int, down_px: int) -> Tensor:
    """Each pixel's neighbour in ``(H, W, ...)``. The border continues outward."""
    for axis, step in (0, down_px), (1, right_px):
        size = image.shape[axis]
        places = (torch.arange(size, device=image.device) + step).clamp(0, size - 1)
        image = image.index_select(axis, places) if step else image
    return image
