"""What CompenHR and CmpSt share: a warp joined to a photometric network, and how it is trained."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn

from procam.baselines.compensation.photometric import PhotometricNet
from procam.baselines.compensation.protocol import CompensationData, Pairs, batch_indices
from procam.baselines.compensation.warping import SplineWarp, warp
from procam.baselines.training import Schedule, train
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


class CompensationNet(nn.Module, ABC):
    """Maps a capture, given the capture of the bare surface, to the input that was projected.

    The grid and the surface's features are found once per batch, not once per image.
    """

    def __init__(self, output_size: tuple[int, int]) -> None:
        super().__init__()
        self.output_size = output_size

    @abstractmethod
    def halves(self) -> tuple[SplineWarp, PhotometricNet]:
        """The two networks, whose attributes have the names that each paper's code gives them."""

    def forward(self, captures: Tensor, surface: Tensor) -> Tensor:
        """``(B, 3, Hc, Wc)`` and ``(1, 3, Hc, Wc)`` to ``(B, 3, Hp, Wp)``."""
        features = self._encode(torch.cat([captures, surface]), self.halves()[0]())
        of_images, of_surface = zip(*(f.split([len(captures), 1]) for f in features), strict=True)
        return self._decode(of_images, of_surface)

    @torch.no_grad()
    def predictor(self, surface: Tensor) -> Callable[[Tensor], Tensor]:
        """``forward`` for as long as the weights stay as they are, with the shared work done."""
        grid = self.halves()[0]()
        of_surface = self._encode(surface, grid)

        @torch.no_grad()
        def predict(captures: Tensor) -> Tensor:
            return self._decode(self._encode(captures, grid), of_surface)

        return predict

    def _encode(self, captures: Tensor, grid: Tensor) -> list[Tensor]:
        geometric, photometric = self.halves()
        return photometric.encode(warp(captures, grid, geometric.align_corners))

    def _decode(self, of_images: Sequence[Tensor], of_surface: Sequence[Tensor]) -> Tensor:
        height, width = self.output_size
        return self.halves()[1].decode(of_images, of_surface)[..., :height, :width]


def compensation_loss(predicted: Tensor, inputs: Tensor) -> Tensor:
    """L1 + L2 + (1 - SSIM)."""
    error = predicted - inputs
    return (
        error.abs().mean()
        + error.square().mean()
        + 1
        - ssim_map(predicted, inputs, pad=True).mean()
    )


def one_by_one(pairs: Pairs) -> Iterator[tuple[Tensor, Tensor]]:
    return (pairs[index] for index in torch.arange(len(pairs))[:, None])


def require_pairs(data: CompensationData) -> None:
    if not len(data.train):
        raise ProcamError("there are no training pairs; generate the dataset with --train")


def fit_network(network: CompensationNet, data: CompensationData) -> None:
    """Train on one setup's pairs, with the CompenHR paper's schedule and loss."""

    def batch_loss(indices: Tensor) -> Tensor:
        inputs, captures = data.train[indices]
        return compensation_loss(network(captures, data.surface), inputs)

    def validation_loss() -> float:
        predict = network.predictor(data.surface)
        pixels = max(data.mask.numel(), math.prod(data.input_size))
        batches = (data.validation[i] for i in batch_indices(len(data.validation), pixels))
        return sum(
            len(inputs) * compensation_loss(predict(captures), inputs).item()
            for inputs, captures in batches
        )

    validate = validation_loss if len(data.validation) else None
    train(network, batch_loss, len(data.train), validate, SCHEDULE, data.training)
