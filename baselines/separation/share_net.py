"""A network that predicts how a pixel's light divides, and leaves the light itself to the captures.

Both layers carry the surface's texture, and their ratio does not. So the network gives weights
that rebuild the image under white from the captures, and the share of that image which is global.
"""

from functools import lru_cache
from itertools import pairwise
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from procam.baselines.separation.blocks import LayerNet
from procam.baselines.separation.tiles import repeated
from procam.descriptions import Description

DARK = 0.03
"""Of the scene's level. Added to each divisor, so that dark pixels do not amplify their noise."""
NEAR_PX, DEMODULATION_PX, AROUND_PX = 0.8, 1.5, 2.0
"""The standard deviations of the local means."""


class ShareDesign(Description):
    widths: tuple[Annotated[int, Field(ge=1, le=256)], ...] = Field(
        (32, 48, 64), min_length=1, max_length=3
    )
    """Channels at full resolution, and after each halving of it."""
    knows_phase: bool = True
    """Whether it is told what the projector shows at each pixel, which needs an aligned rig."""
    period_px: float | None = Field(None, gt=1, le=1024)
    """If not, the patterns' median period in the captures that it was trained on."""


class _Residual(nn.Module):
    def __init__(self, width: int, convolutions: int) -> None:
        super().__init__()
        layers = [nn.Conv2d(width, width, 3, padding=1) for _ in range(convolutions)]
        layers[-1].weight.data *= 0.3
        self.body = nn.Sequential(*(part for layer in layers for part in (nn.ReLU(), layer)))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


class _UNet(nn.Module):
    """Without normalisation layers, which on a CPU cost as much as the convolutions."""

    def __init__(self, inputs: int, outputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        first = widths[0]
        self.stem = nn.Sequential(nn.Conv2d(inputs, first, 3, padding=1), _Residual(first, 1))
        self.downs = nn.ModuleList(
            nn.Sequential(nn.ReLU(), nn.Conv2d(fine, coarse, 2, 2), _Residual(coarse, 2))
            for fine, coarse in pairwise(widths)
        )
        steps_up = list(pairwise(reversed(widths)))
        self.ups = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for coarse, fine in steps_up)
        self.merges = nn.ModuleList(_Residual(fine, 1) for _, fine in steps_up)
        self.head = nn.Conv2d(first, outputs, 1)
        self.head.weight.data *= 0.1
        nn.init.zeros_(self.head.get_parameter("bias"))

    def forward(self, inputs: Tensor) -> Tensor:
        features, skips = self.stem(inputs), []
        for down in self.downs:
            skips.append(features)
            features = down(features)
        for up, merge in zip(self.ups, self.merges, strict=True):
            features = merge(skips.pop() + functional.interpolate(up(features), scale_factor=2.0))
        return self.head(functional.relu(features))


class ShareNet(LayerNet):
    """From the light of N colour patterns to the two layers."""

    def __init__(self, pattern_count: int, design: ShareDesign | None = None) -> None:
        super().__init__()
        self.design = design = design or ShareDesign()
        contrasts = pattern_count if pattern_count > 1 else 0
        inputs = 2 + contrasts + (pattern_count + 2 if design.knows_phase else 1)
        self.body = _UNet(3 * inputs, 3 * (pattern_count + 3), design.widths)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def on_tiles(
        self, light: Tensor, tiles: Tensor, origin_px: tuple[int, int], bfloat16: bool = False
    ) -> Tensor:
        # Training always has the tiles start on a coarsest cell, so the frame is padded to match.
        cell_px, (height, width) = 2 ** (len(self.design.widths) - 1), light.shape[-2:]
        x, y = (position % cell_px for position in origin_px)
        margins = (x, -(x + width) % cell_px, y, -(y + height) % cell_px)
        if any(margins):
            padded = functional.pad(light.flatten(1, 2), margins, "replicate")
            light = padded.unflatten(1, (-1, 3))
        corner_px = (origin_px[0] - x, origin_px[1] - y)
        patterns = repeated(tiles, (light.shape[-2], light.shape[-1]), corner_px)
        layers = self(light, patterns[None], tiles.mean(dim=(-2, -1), keepdim=True), bfloat16)
        return layers[..., y : y + height, x : x + width]

    def forward(
        self, light: Tensor, patterns: Tensor, means: Tensor, bfloat16: bool = False
    ) -> Tensor:
        """Direct and global light ``(B, 2, 3, H, W)``, for sides that the coarsest cell divides.

        Args:
            light: ``(B, N, 3, H, W)``, over the scene's level.
            patterns: What the projector shows at those pixels, for the batch or for each of it.
                Unused unless the design knows the phase.
            means: Of each tile's channels: ``(N, 3, 1, 1)``.
            bfloat16: For the convolutions only. The light keeps its precision.
        """
        # It is the image under white if the patterns add up to a flat one, and else on average.
        total = light.sum(dim=1) / means.sum(dim=0).clamp(min=1e-3)
        around = _local_mean(total, AROUND_PX)
        inputs = torch.cat(self._inputs(light, patterns - means, means, total, around), dim=1)
        with torch.autocast(light.device.type, torch.bfloat16, enabled=bfloat16):
            outputs = self.body(inputs.contiguous(memory_format=torch.channels_last))
        outputs = outputs.to(light.dtype, memory_format=torch.contiguous_format)
        logit, weights = outputs.unflatten(1, (-1, 3)).tensor_split([1], dim=1)
        sources = torch.cat([around[:, None], _local_mean(total, NEAR_PX)[:, None], light], dim=1)
        white = total[:, None] + (weights * sources).sum(dim=1, keepdim=True)
        global_ = white * torch.sigmoid(4 * logit)
        return torch.cat([white - global_, global_], dim=1)

    def _inputs(
        self, light: Tensor, swings: Tensor, means: Tensor, total: Tensor, around: Tensor
    ) -> list[Tensor]:
        """Ratios, in which albedo cancels, each scaled to vary by about 1."""
        # In logarithms a convolution can cancel the texture that channels and pixels share.
        surroundings = (around.abs() + DARK).log()
        detail = 1.5 * ((total.abs() + DARK).log() - surroundings)
        inputs = [detail, 0.5 * surroundings + 0.5]
        if light.shape[1] > 1:
            contrast = 3 * (light - total[:, None] * means) / (total.abs()[:, None] + DARK)
            inputs.append(contrast.flatten(1, 2))
        else:
            contrast = 1.5 * detail[:, None]
        if not self.design.knows_phase:
            return [*inputs, 2 * (contrast.square().mean(dim=1) + 1e-3).sqrt() - 1]
        in_phase = 2 * (contrast * swings).mean(dim=1)
        shown = 2 * swings.flatten(1, 2).expand(len(light), -1, -1, -1)
        return [*inputs, shown, in_phase, _local_mean(in_phase, DEMODULATION_PX)]


def _local_mean(images: Tensor, sigma_px: float) -> Tensor:
    """As two matrix products: on patches, their gradient is far quicker than a filter's."""
    down, across = (_gaussian(size, sigma_px, images.device) for size in images.shape[-2:])
    return down @ (images @ across.T)


@lru_cache(maxsize=32)
@torch.inference_mode(False)
def _gaussian(size: int, sigma_px: float, device: torch.device) -> Tensor:
    steps = torch.arange(size, device=device)
    distances = (steps[:, None] - steps).abs() / sigma_px
    weights = torch.exp(-0.5 * distances.square()) * (distances <= 3)
    return weights / weights.sum(dim=1, keepdim=True)
