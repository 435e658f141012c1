"""CompenNeSt++ (Huang, Sun and Ling 2021), in the four forms that CompenHR calls CmpSt."""

import itertools
from collections.abc import Iterator

import torch
from torch import Tensor

from procam.baselines.compensation import rlfn
from procam.baselines.compensation.compennest import CompenNeSt
from procam.baselines.compensation.field_of_view import bounding_affine
from procam.baselines.compensation.network import (
    CompensationNet,
    fit_network,
    one_by_one,
    require_pairs,
)
from procam.baselines.compensation.pretrained import frozen_enlarger, initial_compennest
from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.compensation.quarter import quartered, quartered_data, stretched
from procam.baselines.compensation.warpingnet import WarpingNet
from procam.baselines.shared import model_key
from procam.baselines.training import seeded_weights
from procam.errors import ProcamError


class CmpStNet(CompensationNet):
    """WarpingNet and CompenNeSt.

    ``align_corners`` is for checkpoints trained under PyTorch 1.2, which sampled that way.
    """

    def __init__(
        self,
        affine: Tensor,
        camera_size: tuple[int, int],
        output_size: tuple[int, int],
        align_corners: bool = False,
    ) -> None:
        super().__init__(output_size)
        self.warping_net = WarpingNet(affine, camera_size, output_size, align_corners)
        self.compen_nest = CompenNeSt()

    def halves(self) -> tuple[WarpingNet, CompenNeSt]:
        return self.warping_net, self.compen_nest


class CmpStHR:
    """Trained and run at full size."""

    def fit(self, data: CompensationData) -> None:
        self.network = _self_initialised(data, data)
        self.fit_s = fit_network(self.network, data)
        self._predict = self.network.predictor(data.surface)

    def compensate(self, desired: Tensor) -> Tensor:
        return self._predict(desired)


class CmpStLR:
    """Trained at a quarter of the size. The same weights are run at full size."""

    def fit(self, data: CompensationData) -> None:
        small, self.fit_s = _low_resolution_model(data)
        self.network = _untrained(data, data)
        self.network.load_state_dict(small.state_dict())
        self._predict = self.network.eval().predictor(data.surface)

    def compensate(self, desired: Tensor) -> Tensor:
        return self._predict(desired)


class CmpStBi:
    """Trained and run at a quarter of the size, then enlarged by bicubic interpolation."""

    def fit(self, data: CompensationData) -> None:
        self.network, self.fit_s = _low_resolution_model(data)
        self._predict = self.network.predictor(quartered(data.surface))
        self._input_size = data.input_size

    @torch.no_grad()
    def compensate(self, desired: Tensor) -> Tensor:
        return stretched(self._enlarged(self._predict(quartered(desired))), self._input_size)

    def _enlarged(self, images: Tensor) -> Tensor:
        return images


class CmpStSR(CmpStBi):
    """Trained and run at a quarter of the size, then enlarged by a frozen RLFN."""

    def fit(self, data: CompensationData) -> None:
        least = rlfn.MIN_SIDE_PX * rlfn.SCALE
        if min(data.input_size) < least:
            height, width = data.input_size
            raise ProcamError(
                f"RLFN cannot make {width}×{height} projector inputs; it needs at least "
                f"{least}×{least}, so use more pixels or cmpst-bi"
            )
        super().fit(data)
        self.enlarger = frozen_enlarger(data)

    def _enlarged(self, images: Tensor) -> Tensor:
        """Sides that do not divide by 4 come out up to 3 pixels too long."""
        return self.enlarger(images)


def _untrained(data: CompensationData, at: CompensationData) -> CmpStNet:
    """A network for the frames of ``at``. The full-size mask places the projection best."""
    height, width = at.mask.shape
    with seeded_weights(data.training.seed):
        network = CmpStNet(bounding_affine(data.mask), (height, width), at.input_size)
    return network.to(data.training.device)


def _self_initialised(data: CompensationData, at: CompensationData) -> CmpStNet:
    require_pairs(data)
    network = _untrained(data, at)
    network.compen_nest.load_state_dict(initial_compennest(data).state_dict())
    return network


def _low_resolution_model(data: CompensationData) -> tuple[CmpStNet, float]:
    """The model of the LR, Bi and SR rows, and its training's seconds. The first row trains it."""
    small, training = quartered_data(data), data.training
    network = _self_initialised(data, small)
    settings = training.steps, training.seed, len(small.train)
    tensors = itertools.chain(network.state_dict().values(), _frames(small))
    key = model_key("cmpst-lr", settings, tensors)
    return network, training.shared.once_per_run(key, network, lambda: fit_network(network, small))


def _frames(data: CompensationData) -> Iterator[Tensor]:
    yield data.surface
    for pairs in data.train, data.validation:
        yield from itertools.chain.from_iterable(one_by_one(pairs))
