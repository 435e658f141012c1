"""What CompenHR and CmpSt share: a warp joined to a photometric network, and how it is trained."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from functools import partial

import torch
from torch import Tensor, nn

from procam.baselines.compensation.loss import TERMS, Term, compensation_loss
from procam.baselines.compensation.photometric import PhotometricNet
from procam.baselines.compensation.protocol import CompensationData, Pairs
from procam.baselines.compensation.warping import SplineWarp
from procam.baselines.training import Schedule, train
from procam.datasets.registration import warp
from procam.errors import ProcamError

SCHEDULE = Schedule(
    steps=2000,
    batch_size=4,
    learning_rate=1e-3,
    drops_at=(0.75,),
    drop_factor=0.2,
    weight_decay=1e-4,
)
_WARM_UP_TERMS: tuple[Term, ...] = ("l1",)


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

    def forward(self, captures: Tensor, surface: Tensor, fast: bool = False) -> Tensor:
        """``(B, 3, Hc, Wc)`` and ``(1, 3, Hc, Wc)`` to ``(B, 3, Hp, Wp)``.

        ``fast`` allows bfloat16 in the photometric half. Its 8 bits cannot place a pixel.
        """
        geometric, photometric = self.halves()
        warped = warp(torch.cat([captures, surface]), geometric(), geometric.align_corners)
        return self._cropped(photometric(warped, fast))

    @torch.no_grad()
    def predictor(self, surface: Tensor, fast: bool = False) -> Callable[[Tensor], Tensor]:
        """``forward`` for as long as the weights stay as they are, with the shared work done.

        ``fast`` allows bfloat16 in all but the finest features. That moves CompenHR's output by
        0.3 of an 8-bit step, RMS, but CmpSt's by up to a whole one.
        """
        geometric, photometric = self.halves()
        grid = geometric()

        def encode(captures: Tensor) -> list[Tensor]:
            return photometric.encode(warp(captures, grid, geometric.align_corners), fast)

        of_surface = encode(surface)

        @torch.no_grad()
        def predict(captures: Tensor) -> Tensor:
            inputs = photometric.decode(encode(captures), of_surface, fast)
            return self._cropped(inputs).to(captures.dtype)

        return predict

    def _cropped(self, inputs: Tensor) -> Tensor:
        height, width = self.output_size
        return inputs[..., :height, :width]


def one_by_one(pairs: Pairs) -> Iterator[tuple[Tensor, Tensor]]:
    return (pairs[index] for index in torch.arange(len(pairs))[:, None])


def require_pairs(data: CompensationData) -> None:
    if not len(data.train):
        raise ProcamError("there are no training pairs; generate the dataset with --train")


def fit_network(
    network: CompensationNet,
    data: CompensationData,
    schedule: Schedule = SCHEDULE,
    terms: Collection[Term] = TERMS,
) -> float:
    """Train on one setup's pairs, by default as the CompenHR paper does. Returns the seconds."""

    def batch_loss(indices: Tensor, terms: Collection[Term] = terms) -> Tensor:
        inputs, captures = data.train[indices]
        return compensation_loss(network(captures, data.surface, fast=True), inputs, terms)

    validate = partial(validation_loss, network, data, terms) if len(data.validation) else None
    warm_up = partial(batch_loss, terms=_WARM_UP_TERMS)
    return train(network, batch_loss, len(data.train), validate, schedule, data.training, warm_up)


def validation_loss(
    network: CompensationNet, data: CompensationData, terms: Collection[Term] = TERMS
) -> float:
    predict = network.predictor(data.surface)
    batches = (data.validation[indices] for indices in data.batches(len(data.validation)))
    losses = [len(x) * compensation_loss(predict(captures), x, terms) for x, captures in batches]
    return float(torch.stack(losses).sum(dtype=torch.float64))
