"""CmpSt's photometric network, and the self-initialisation that it starts from."""

import torch
from torch import Tensor

from procam.baselines.compensation.loss import compensation_loss
from procam.baselines.compensation.photometric import PhotometricNet, raised, skipped
from procam.baselines.compensation.warping import pad_to
from procam.baselines.training import Schedule, Training, train

SELF_INITIALISATION = Schedule(
    steps=2000,
    batch_size=24,
    learning_rate=1e-3,
    drops_at=(0.4, 0.8),
    drop_factor=0.2,
    weight_decay=1e-4,
)


class CompenNeSt(PhotometricNet):
    """It works on single pixels, without attention. Sides must divide by 4."""

    def __init__(self) -> None:
        super().__init__()
        self._add_layers(fine=3, middle=32, rise_kernel=3)

    def _finest(self, warped: Tensor) -> Tensor:
        return warped.contiguous(memory_format=torch.channels_last)

    def _halved(self, fine: Tensor) -> Tensor:
        return self.conv1(fine).relu_()

    def _colours(self, middle: Tensor, fine: Tensor) -> Tensor:
        features, bias = raised(self.transConv2, middle), self.transConv2.get_parameter("bias")
        features = features.add_(bias.to(features.dtype)[:, None, None]).relu_()
        return self.conv6(features).add_(skipped(self.skipConv13, fine)).contiguous()


def self_initialise(network: CompenNeSt, inputs: Tensor, training: Training) -> float:
    """Teach the network to return each input unchanged on a black surface: L1 + (1 - SSIM)."""

    def batch_loss(indices: Tensor) -> Tensor:
        images = pad_to(inputs[indices], 4)
        copies = network(torch.cat([images, torch.zeros_like(images[:1])]), fast=True)
        return compensation_loss(copies, images, ("l1", "ssim"))

    return train(network, batch_loss, len(inputs), None, SELF_INITIALISATION, training)
