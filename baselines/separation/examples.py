"""Scenes as a separator's network trains on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from procam.baselines.separation.protocol import Scene
from procam.baselines.separation.trained import light_level
from procam.errors import ProcamError

WHITE_QUANTILE = 0.999


@dataclass(frozen=True)
class Example:
    """One scene, scaled so that 1 is the 99.9th percentile of its white image.

    Half precision is a tenth of the noise that training adds, and halves the memory.
    """

    name: str
    images: Tensor
    """``(M, 3, H, W)``: the scene under each function of the tiles."""
    targets: Tensor
    """``(2, 3, H, W)``, clipped as the scores clip them: else a few highlights make the loss."""
    level: float

    @classmethod
    def of(cls, scene: Scene, images: Tensor) -> Self:
        targets = torch.cat(scene.targets()).to(images.device)
        white = targets.sum(dim=0, keepdim=True).clamp(max=1)
        brightest = float(white.flatten().kthvalue(int(WHITE_QUANTILE * white.numel())).values)
        if not brightest > 0:
            raise ProcamError(f"{scene.name}: shows none of the projector's light; leave it out")
        return cls(
            scene.name,
            (images / brightest).half(),
            (targets / brightest).clamp(0, 1).half(),
            light_level(white / brightest, 1.0),
        )


class Patches(NamedTuple):
    images: Tensor
    targets: Tensor
    levels: Tensor
    """``(B, 1, 1, 1, 1)``."""
    origins_px: list[tuple[int, int]]


def require_patch(name: str, shape: Sequence[int], side_px: int) -> None:
    if min(shape) < side_px:
        raise ProcamError(
            f"{name}: its {shape[1]}×{shape[0]} pixels hold no patch of {side_px}; "
            "use larger frames, or lower patch_px"
        )


def draw_origins(
    shapes: Sequence[Sequence[int]], side_px: int, grid_px: int = 1
) -> list[tuple[int, int]]:
    """A patch's (x, y) in each frame, on the grid. It uses torch's default generator."""
    origins_px = []
    for shape, draws in zip(shapes, torch.rand(len(shapes), 2).tolist(), strict=True):
        y, x = (
            grid_px * int(draw * ((size - side_px) // grid_px + 1))
            for draw, size in zip(draws, shape, strict=True)
        )
        origins_px.append((x, y))
    return origins_px


def draw_patches(examples: Sequence[Example], side_px: int, grid_px: int) -> Patches:
    """One from each example."""
    origins_px = draw_origins([one.images.shape[-2:] for one in examples], side_px, grid_px)
    images, targets = [], []
    for example, (x, y) in zip(examples, origins_px, strict=True):
        images.append(example.images[..., y : y + side_px, x : x + side_px])
        targets.append(example.targets[..., y : y + side_px, x : x + side_px])
    batch = torch.stack(images).float()
    levels = batch.new_tensor([example.level for example in examples]).view(-1, 1, 1, 1, 1)
    return Patches(batch, torch.stack(targets).float(), levels, origins_px)


def recoloured(light: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Each patch with its channels in a new order, and each dimmed by up to a half.

    Channels do not mix in a scene, so the result is another possible scene.
    """
    orders = torch.rand(len(light), 3).argsort(dim=1)
    gains = 0.5 + 0.5 * torch.rand(len(light), 3, 1)
    mixing = (torch.eye(3)[orders] * gains)[:, None].to(light.device)
    light, targets = ((mixing @ each.flatten(3)).view_as(each) for each in (light, targets))
    return light, targets


def as_captured(
    light: Tensor, noise_std: float, generator: torch.Generator | None = None
) -> Tensor:
    """With the sensor's and the rounding's noise, which a sum of captures has averaged away."""
    sensor = torch.randn(light.shape, generator=generator, device=light.device)
    rounding = torch.rand(light.shape, generator=generator, device=light.device) - 0.5
    return (light + noise_std * sensor + rounding / 255).clamp(max=1)
