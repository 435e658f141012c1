"""CompenHR (Wang, Ling and Huang, IEEE VR 2023)."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from procam.baselines.compensation.field_of_view import bounding_affine
from procam.baselines.compensation.ganet import GANet, warp
from procam.baselines.compensation.panet import PANet
from procam.baselines.compensation.protocol import CompensationData, batch_indices
from procam.baselines.training import Schedule, seeded_weights, train
from procam.errors import ProcamError
from procam.metrics import ssim_map

SCHEDULE = Schedule(
    steps=2000,
    batch_size=4,
    learning_rate=1e-3,
    drops_at=(0.75,),
    drop_factor=0.2,
    weight_decay=1e-4,
)


class CompenHRNet(nn.Module):
    """Maps a capture, given the capture of the bare surface, to the input that was projected.

    The grid and the surface's features are found once per batch, not once per image.
    """

    def __init__(
        self, affine: Tensor, camera_size: tuple[int, int], output_size: tuple[int, int]
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.ga_net = GANet(affine, camera_size, output_size)
        self.pa_net = PANet()
        for layers in self.ga_net.grid_refine_net, self.pa_net:
            layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, captures: Tensor, surface: Tensor) -> Tensor:
        """``(B, 3, Hc, Wc)`` and ``(1, 3, Hc, Wc)`` to ``(B, 3, Hp, Wp)``."""
        features = self.pa_net.encode(warp(torch.cat([captures, surface]), self.ga_net()))
        of_images, of_surface = zip(*(f.split([len(captures), 1]) for f in features), strict=True)
        return self._decode(of_images, of_surface)

    @torch.no_grad()
    def predictor(self, surface: Tensor) -> Callable[[Tensor], Tensor]:
        """``forward`` for as long as the weights stay as they are, with the shared work done."""
        grid = self.ga_net()
        of_surface = self.pa_net.encode(warp(surface, grid))

        @torch.no_grad()
        def predict(captures: Tensor) -> Tensor:
            return self._decode(self.pa_net.encode(warp(captures, grid)), of_surface)

        return predict

    def _decode(self, of_images: Sequence[Tensor], of_surface: Sequence[Tensor]) -> Tensor:
        height, width = self.output_size
        return self.pa_net.decode(of_images, of_surface)[..., :height, :width]


def compensation_loss(predicted: Tensor, inputs: Tensor) -> Tensor:
    """L1 + L2 + (1 - SSIM)."""
    error = predicted - inputs
    return (
        error.abs().mean()
        + error.square().mean()
        + 1
        - ssim_map(predicted, inputs, pad=True).mean()
    )


class CompenHR:
    """The compensator: one ``CompenHRNet`` per setup, trained from scratch."""

    def fit(self, data: CompensationData) -> None:
        if not len(data.train):
            raise ProcamError("there are no training pairs; generate the dataset with --train")
        height, width = data.mask.shape
        with seeded_weights(data.training.seed):
            network = CompenHRNet(bounding_affine(data.mask), (height, width), data.input_size)
        self.network = network.to(data.training.device)

        def batch_loss(indices: Tensor) -> Tensor:
            inputs, captures = data.train[indices]
            return compensation_loss(network(captures, data.surface), inputs)

        def validation_loss() -> float:
            predict = network.predictor(data.surface)
            pixels = max(height * width, math.prod(data.input_size))
            batches = (data.validation[i] for i in batch_indices(len(data.validation), pixels))
            return sum(
                len(inputs) * compensation_loss(predict(captures), inputs).item()
                for inputs, captures in batches
            )

        validate = validation_loss if len(data.validation) else None
        train(network, batch_loss, len(data.train), validate, SCHEDULE, data.training)
        self._predict = network.predictor(data.surface)

    def compensate(self, desired: Tensor) -> Tensor:
        return self._predict(desired)
