"""A rig as it acts on repeated tiles, quick enough to sit in every training step.

Light adds, so the scene under any tile is a weighted sum of its images under each of the tile's
pixels alone. Those come from the operator once, with the defocus, blur, vignetting and global
light of the whole panel. The devices' other effects are not linear, and run at every step.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from procam.baselines.separation.calibration import pattern_light
from procam.baselines.separation.tiles import repeated
from procam.simulator.camera import CameraModel
from procam.simulator.parameters import per_channel
from procam.simulator.rig import Rig

BYTES_PER_VALUE = 2


class Devices:
    """A rig's projector and camera without their optics, which ``TiledRig.images`` hold."""

    def __init__(self, rig: Rig) -> None:
        self._projector, self._camera = deepcopy(rig.projector), rig.camera
        self._projector.vignetting.loss.data.zero_()
        self._sensors: dict[tuple[int, ...], CameraModel] = {}

    def emitted(self, tiles: Tensor) -> Tensor:
        """The light of ``tiles``, shown as 8-bit frames, and then of black, over that of white."""
        projector = self._projector
        projector.shape = (tiles.shape[2], tiles.shape[3])
        # Rounding has no gradient, and that of a curve and its inverse is needlessly steep at 0.
        with torch.no_grad():
            codes = (255 * projector.response.from_linear(tiles)).round() / 255
            shown = projector(torch.cat([codes, projector.flat(0.0), projector.flat(1.0)]))
        mixed = (projector.colour_mixing @ tiles.flatten(2)).view_as(tiles)
        slope = (1 - projector.black_level) * (mixed - mixed.detach())
        return torch.cat([shown[:-2] + slope, shown[-2:-1]]) / shown[-1].clamp(min=1e-6)

    def light(self, exposed: Tensor, seed: int) -> Tensor:
        """What a separator is given, ``(B, N, 3, H, W)``, of N linear frames and then black.

        The values are those of noisy, clipped and rounded captures. The gradient passes through
        the clipping and the mosaic, and takes the noise for a constant.
        """
        sensor, black_level = self._sensor(exposed.shape[-2:]), float(self._projector.black_level)
        frames = exposed.flatten(0, 1)
        seeds = range(seed, seed + len(frames))
        captures = sensor.capture(frames / per_channel(sensor.white_balance), seeds)
        captures = captures.view_as(exposed)
        found = pattern_light(captures[:, :-1], captures[:, -1:], sensor.response, black_level)
        clean = sensor.bayer(frames.clamp(0, 1)).view_as(exposed)[:, :-1] / (1 - black_level)
        return found + (clean - clean.detach())

    def _sensor(self, shape: tuple[int, ...]) -> CameraModel:
        if shape not in self._sensors:
            camera = self._camera
            bare = {"blur_sigma_px": 0.0, "vignetting": 0.0, "exposure": 1.0}
            size = {"height_px": shape[0], "width_px": shape[1]}
            sensor = CameraModel(camera.described.model_copy(update=bare | size))
            sensor.response, sensor.white_balance = camera.response, camera.white_balance
            self._sensors[shape] = sensor.to(camera.exposure.device)
        return self._sensors[shape]


@dataclass(frozen=True)
class TiledRig:
    images: Tensor
    """``(3, Hc, Wc, side² + 1)``: the linear image under each pixel of the tile, row by row, and
    then under ambient light. Half precision is far below a sensor's noise."""
    side_px: int
    devices: Devices

    @classmethod
    @torch.no_grad()
    def of(cls, rig: Rig, side_px: int) -> Self:
        projector, count = rig.projector, side_px**2
        white = projector(projector.flat(1.0))
        ambient = rig.renderer.radiance(torch.zeros_like(white))
        images = white.new_empty(3, *rig.camera.shape, count + 1, dtype=torch.half)
        impulses = torch.eye(count, device=white.device).view(count, 1, side_px, side_px)
        for start in range(0, count, rig.batch_size):
            some = impulses[start : start + rig.batch_size]
            radiance = rig.renderer.radiance(white * repeated(some, projector.shape)) - ambient
            images[..., start : start + len(some)] = _stored(rig.camera.expose(radiance))
        images[..., -1:] = _stored(rig.camera.expose(ambient))
        return cls(images, side_px, Devices(rig))

    def light(self, tiles: Tensor, seed: int) -> Tensor:
        """The whole frames' light ``(N, 3, Hc, Wc)``, as ``capture_patterns`` gives it."""
        emitted = self.devices.emitted(tiles)
        return self.devices.light(exposed(self.images[None].float(), emitted[None]), seed)[0]


def crops(rigs: Sequence[TiledRig], origins_px: Sequence[tuple[int, int]], side_px: int) -> Tensor:
    """A square of each rig's images, from its camera pixel (x, y): ``(B, 3, side, side, M)``."""
    first = rigs[0].images
    batch = first.new_empty(len(rigs), 3, side_px, side_px, first.shape[-1], dtype=torch.float32)
    for crop, rig, (x, y) in zip(batch, rigs, origins_px, strict=True):
        crop.copy_(rig.images[:, y : y + side_px, x : x + side_px])
    return batch


def exposed(images: Tensor, emitted: Tensor) -> Tensor:
    """Linear frames ``(B, F, 3, H, W)``, from ``crops`` and tiles ``(B, F, 3, side, side)``."""
    weights = torch.nn.functional.pad(emitted.flatten(3), (0, 1), value=1.0).transpose(1, 2)
    return (weights @ images.flatten(2, 3).mT).transpose(1, 2).unflatten(3, images.shape[2:4])


def _stored(frames: Tensor) -> Tensor:
    """A highlight may be brighter than half precision can say; it saturates either way."""
    return frames.clamp(max=torch.finfo(torch.half).max).permute(1, 2, 3, 0)
