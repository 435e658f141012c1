"""The network of Ueda, Kawahara and Okabe (VISAPP 2024): one encoder, and a decoder per layer.

The paper names the kinds of layer. Their order, the depth and the widths are ours.
"""

from itertools import pairwise, product

import torch
from torch import Tensor, nn
from torch.nn import functional

STRIDE_PX = 8
REACH_PX = 64
"""No output depends on an input that is farther away."""
BLOCK_PX = 512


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


class SeparationNet(nn.Module):
    """From the light of N gray patterns, and the patterns themselves, to the two layers."""

    def __init__(self, pattern_count: int, width: int = 32) -> None:
        super().__init__()
        self.width = width
        widths = [width, 2 * width, 4 * width, 8 * width]
        self.encoder = nn.ModuleList(
            _Residual(*sides) for sides in pairwise([4 * pattern_count, *widths])
        )
        self.decoders = nn.ModuleList(_Decoder(widths[-2::-1]) for _ in range(2))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, light: Tensor, patterns: Tensor) -> Tensor:
        """Direct and global light ``(B, 2, 3, H, W)``, unclamped, for any H and W.

        Args:
            light: ``(B, N, 3, H, W)``.
            patterns: ``(B, N, H, W)``: what the projector shows at each of those pixels.
        """
        height, width = light.shape[-2:]
        features = torch.cat([light.flatten(1, 2), patterns], dim=1)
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

    @torch.no_grad()
    def in_blocks(
        self, light: Tensor, patterns: Tensor, level: float, block_px: int = BLOCK_PX
    ) -> Tensor:
        """``forward`` for one frame, with working memory that does not depend on its size.

        The light is divided by ``level`` on its way in, and the layers multiplied by it.
        """
        height, width = light.shape[-2:]
        layers = light.new_empty(2, 3, height, width)
        for top, left in product(range(0, height, block_px), range(0, width, block_px)):
            y, x = min(top, REACH_PX), min(left, REACH_PX)
            rows = slice(top - y, top + block_px + REACH_PX)
            columns = slice(left - x, left + block_px + REACH_PX)
            found = self(light[None, ..., rows, columns] / level, patterns[None, :, rows, columns])
            block = found[0, ..., y : y + block_px, x : x + block_px]
            layers[..., top : top + block_px, left : left + block_px] = block * level
        return layers
