"""RLFN ×4 (Kong et al. 2022), the super-resolution network of ``cmpst-sr``.

Layers keep the authors' names, so that their state dictionary loads.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from procam.baselines.compensation.protocol import Pairs
from procam.baselines.training import Schedule, Training, train

SCALE = 4
MIN_SIDE_PX = 15
"""Of an input. Below it, the attention's pooling has nothing to pool."""
CROP_PX = 256
SCHEDULE = Schedule(
    steps=2000, batch_size=4, learning_rate=5e-4, drops_at=(0.2, 0.4, 0.6, 0.8), drop_factor=0.5
)
"""Ours: the authors publish no training code."""
_CHANNELS = 52
_BLOCKS = 6
_REACH_PX = 2
"""How many input pixels bicubic interpolation reads on each side."""


class RLFN(nn.Module):
    """Six residual blocks with spatial attention, then a pixel shuffle."""

    def __init__(self) -> None:
        super().__init__()
        self.conv_1 = nn.Conv2d(3, _CHANNELS, 3, 1, 1)
        for number in range(1, _BLOCKS + 1):
            self.add_module(f"block_{number}", _Block())
        self.conv_2 = nn.Conv2d(_CHANNELS, _CHANNELS, 3, 1, 1)
        self.upsampler = nn.Sequential(
            nn.Conv2d(_CHANNELS, 3 * SCALE**2, 3, 1, 1), nn.PixelShuffle(SCALE)
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        shallow = deep = self.conv_1(images.contiguous(memory_format=torch.channels_last))
        for block in self.children():
            if isinstance(block, _Block):
                deep = block(deep)
        return self.upsampler(self.conv_2(deep) + shallow).contiguous()


class ReleasedEnlarger(nn.Module):
    """RLFN on images in 0..1, for the authors' weights, which expect 0..255."""

    def __init__(self) -> None:
        super().__init__()
        self.rlfn = RLFN()

    def forward(self, images: Tensor) -> Tensor:
        return self.rlfn(images * 255) / 255


class Enlarger(nn.Module):
    """RLFN on images in 0..1, for weights trained here. Untrained, it is bicubic interpolation.

    From random weights, a short run would end below bicubic, and the row would measure the budget.
    """

    def __init__(self) -> None:
        super().__init__()
        self.rlfn = RLFN()
        _make_bicubic(self.rlfn)

    def forward(self, images: Tensor) -> Tensor:
        # The network pads with zeros, where bicubic interpolation repeats the edge.
        padded = functional.pad(images - 0.5, (_REACH_PX,) * 4, mode="replicate")
        margin = _REACH_PX * SCALE
        return self.rlfn(padded)[..., margin:-margin, margin:-margin] + 0.5


def train_enlarger(enlarger: Enlarger, pairs: Pairs, training: Training) -> float:
    """Fit by L1 to random crops of the inputs, each shrunk by bicubic interpolation."""

    def crop(image: Tensor) -> Tensor:
        for axis in 1, 2:
            side = min(CROP_PX, image.shape[axis] // SCALE * SCALE)
            start = torch.randint(image.shape[axis] - side + 1, ())
            image = image.narrow(axis, int(start), side)
        return image

    def batch_loss(indices: Tensor) -> Tensor:
        sharp = torch.stack([crop(image) for image in pairs[indices][0]])
        small = functional.interpolate(
            sharp, scale_factor=1 / SCALE, mode="bicubic", antialias=True
        )
        return (enlarger(small.clamp(0, 1)) - sharp).abs().mean()

    return train(enlarger, batch_loss, len(pairs), None, SCHEDULE, training)


@torch.no_grad()
def _make_bicubic(network: RLFN) -> None:
    """Turn the path around the blocks into bicubic interpolation, and silence the blocks.

    The first layer copies the pixels at the four diagonal neighbours. From those copies, the last
    layer's 3×3 window reaches all 5×5 pixels that interpolation reads.
    """
    impulse = functional.pad(torch.ones(1, 1, 1, 1), (2 * _REACH_PX,) * 4)
    response = functional.interpolate(impulse, scale_factor=SCALE, mode="bicubic")
    taps = functional.pixel_unshuffle(response, SCALE)[0, :, 2:-2, 2:-2].flip(1, 2)
    # Two neighbouring copies both reach the middle row or column, so each takes half of it.
    taps[:, _REACH_PX] /= 2
    taps[:, :, _REACH_PX] /= 2
    first, last = network.conv_1, network.upsampler[0]
    corners = [(colour, y, x) for colour in range(3) for y in (0, 2) for x in (0, 2)]
    for tensor in (
        *(tensor[: len(corners)] for tensor in first.parameters()),
        *network.conv_2.parameters(),
        *last.parameters(),
    ):
        tensor.zero_()
    by_colour = last.get_parameter("weight").unflatten(0, (3, SCALE**2))
    for channel, (colour, y, x) in enumerate(corners):
        first.weight[channel, colour, y, x] = 1
        by_colour[colour, :, channel] = taps[:, y : y + 3, x : x + 3]


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.c1_r = nn.Conv2d(_CHANNELS, _CHANNELS, 3, 1, 1)
        self.c2_r = nn.Conv2d(_CHANNELS, _CHANNELS, 3, 1, 1)
        self.c3_r = nn.Conv2d(_CHANNELS, _CHANNELS, 3, 1, 1)
        self.c5 = nn.Conv2d(_CHANNELS, _CHANNELS, 1)
        self.esa = _SpatialAttention()

    def forward(self, features: Tensor) -> Tensor:
        refined = features
        for layer in self.c1_r, self.c2_r, self.c3_r:
            refined = functional.leaky_relu_(layer(refined), 0.05)
        return self.esa(self.c5(refined + features))


class _SpatialAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(_CHANNELS, 16, 1)
        self.conv_f = nn.Conv2d(16, 16, 1)
        self.conv2 = nn.Conv2d(16, 16, 3, 2)
        self.conv3 = nn.Conv2d(16, 16, 3, 1, 1)
        self.conv4 = nn.Conv2d(16, _CHANNELS, 1)

    def forward(self, features: Tensor) -> Tensor:
        narrow = self.conv1(features)
        coarse = self.conv3(functional.max_pool2d(self.conv2(narrow), 7, 3))
        context = functional.interpolate(coarse, features.shape[2:], mode="bilinear")
        return features * self.conv4(context + self.conv_f(narrow)).sigmoid()
