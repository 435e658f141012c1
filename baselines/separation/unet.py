"""The network of Ueda, Kawahara and Okabe (VISAPP 2024): one encoder, and a decoder per layer.

The paper names the kinds of layer. Their order, the depth and the widths are ours.
"""

from itertools import pairwise

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from procam.baselines.separation.blocks import STRIDE_PX, LayerNet
from procam.baselines.separation.tiles import repeated
from procam.descriptions import Description

MAX_DEPTH = 3
QUIET_GAIN = 0.1
DEMODULATION_WINDOW_PX = 7
"""The shortest period among the DCT functions."""
DEMODULATION_GAIN = 16
"""One over a pattern's usual variance, so that the product is about as large as direct light."""


class Design(Description):
    width: int = Field(32, ge=1, le=96)
    """Channels at full resolution."""
    depth: int = Field(MAX_DEPTH, ge=1, le=MAX_DEPTH)
    """Poolings, each of which doubles the channels."""
    demodulate: bool = False
    """Whether the input also holds the product of the light's and the patterns' fine detail.

    The paper's does not. A small network takes most of a short training to find that product.
    """


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, padding=1),
            nn.BatchNorm2d(outputs),
            nn.ELU(),
            nn.Conv2d(outputs, outputs, 3, padding=1),
            nn.BatchNorm2d(outputs),
        )
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        return functional.elu(self.body(features) + self.shortcut(features))


class _Decoder(nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.ups = nn.ModuleList(
            nn.Sequential(
                nn.ConvTranspose2d(2 * width, width, 3, stride=2, padding=1, output_padding=1),
                nn.BatchNorm2d(width),
                nn.ELU(),
            )
            for width in widths
        )
        self.blocks = nn.ModuleList(_Residual(2 * width, width) for width in widths)
        self.head = nn.Conv2d(widths[-1], 3, 3, padding=1)

    def forward(self, features: Tensor, skips: list[Tensor]) -> Tensor:
        for up, block, skip in zip(self.ups, self.blocks, skips, strict=True):
            features = block(torch.cat([up(features), skip], dim=1))
        return self.head(features)


def _demodulated(features: Tensor) -> Tensor:
    """From the 3N channels of light and the N of the patterns, to 3."""
    window, count = DEMODULATION_WINDOW_PX, features.shape[1] // 4
    means = functional.avg_pool2d(features, window, 1, window // 2, count_include_pad=False)
    light, patterns = (features - means).split([3 * count, count], dim=1)
    return DEMODULATION_GAIN * (light.unflatten(1, (count, 3)) * patterns[:, :, None]).mean(dim=1)


class SeparationNet(LayerNet):
    """From the light of N gray patterns, and the patterns themselves, to the two layers."""

    def __init__(self, pattern_count: int, design: Design | None = None) -> None:
        super().__init__()
        self.design = design = design or Design()
        widths = [design.width * 2**level for level in range(design.depth + 1)]
        inputs = 4 * pattern_count + 3 * design.demodulate
        self.encoder = nn.ModuleList(_Residual(*sides) for sides in pairwise([inputs, *widths]))
        self.decoders = nn.ModuleList(_Decoder(widths[-2::-1]) for _ in range(2))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def quieten(self) -> None:
        """Scale down all but the shortest path from input to output, before training.

        Otherwise the random branches drown the input, and the tiles go flat before the network
        has learned to read them.
        """
        for module in self.modules():
            if isinstance(module, _Residual):
                module.get_parameter("body.4.weight").mul_(QUIET_GAIN)
            elif isinstance(module, _Decoder):
                module.head.weight.mul_(QUIET_GAIN)
                for up in module.ups:
                    up.get_parameter("1.weight").mul_(QUIET_GAIN)

    def forward(self, light: Tensor, patterns: Tensor) -> Tensor:
        """Direct and global light ``(B, 2, 3, H, W)``, unclamped, for any H and W.

        Args:
            light: ``(B, N, 3, H, W)``.
            patterns: ``(B, N, H, W)``: what the projector shows at each of those pixels.
        """
        height, width = light.shape[-2:]
        features = torch.cat([light.flatten(1, 2), patterns], dim=1)
        features = features.contiguous(memory_format=torch.channels_last)
        if self.design.demodulate:
            features = torch.cat([features, _demodulated(features)], dim=1)
        margins = (0, -width % STRIDE_PX, 0, -height % STRIDE_PX)
        if any(margins):
            features = functional.pad(features, margins, "replicate")
        features = features.contiguous(memory_format=torch.channels_last)
        skips: list[Tensor] = []
        for block in self.encoder:
            features = block(functional.max_pool2d(features, 2) if skips else features)
            skips.insert(0, features)
        layers = [decoder(features, skips[1:]) for decoder in self.decoders]
        return torch.stack(layers, dim=1)[..., :height, :width].float()

    def on_tiles(self, light: Tensor, tiles: Tensor, origin_px: tuple[int, int]) -> Tensor:
        patterns = repeated(tiles, (light.shape[-2], light.shape[-1]), origin_px)
        return self(light, patterns.expand(len(light), -1, -1, -1))
