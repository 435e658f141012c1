"""CompenHR (Wang, Ling and Huang, IEEE VR 2023)."""

from dataclasses import dataclass, replace

from torch import Tensor

from procam.baselines.compensation import ganet, panet
from procam.baselines.compensation.field_of_view import bounding_affine
from procam.baselines.compensation.loss import TERMS, Term
from procam.baselines.compensation.network import (
    SCHEDULE,
    CompensationNet,
    fit_network,
    require_pairs,
)
from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.compensation.warping import SplineWarp
from procam.baselines.compensation.warpingnet import WarpingNet
from procam.baselines.training import seeded_weights

FINE_TUNING = replace(SCHEDULE, steps=1000, drops_at=(0.6,), warm_up=0.2)
"""From a pre-trained PANet. The warm-up, on L1 alone, is from the authors' code."""


@dataclass(frozen=True)
class Variant:
    """The switches of the paper's ablations. By default, the whole model."""

    gates: tuple[str, ...] = (*ganet.GATES, *panet.GATES)
    warping_net: bool = False
    """CmpSt's geometric network in place of GANet: the paper's WPGA."""
    loss: tuple[Term, ...] = TERMS


WHOLE = Variant()


class CompenHRNet(CompensationNet):
    """GANet and PANet."""

    def __init__(
        self,
        affine: Tensor,
        camera_size: tuple[int, int],
        output_size: tuple[int, int],
        variant: Variant = WHOLE,
    ) -> None:
        super().__init__(output_size)
        self.ga_net: SplineWarp = ganet.GANet(affine, camera_size, output_size, variant.gates)
        self.pa_net = panet.PANet(variant.gates)
        # Swapped afterwards, so that a seed gives PANet the same weights.
        if variant.warping_net:
            self.ga_net = WarpingNet(affine, camera_size, output_size, side_multiple_px=16)

    def halves(self) -> tuple[SplineWarp, panet.PANet]:
        return self.ga_net, self.pa_net


class CompenHR:
    """The compensator: one ``CompenHRNet`` per setup, from scratch or from the run's PANet."""

    def __init__(self, variant: Variant = WHOLE, fine_tunes: bool = False) -> None:
        self._variant, self._fine_tunes = variant, fine_tunes

    def fit(self, data: CompensationData) -> None:
        require_pairs(data)
        height, width = data.mask.shape
        with seeded_weights(data.training.seed):
            affine = bounding_affine(data.mask)
            network = CompenHRNet(affine, (height, width), data.input_size, self._variant)
        if self._fine_tunes:
            data.training.shared.weights["panet"].load_into(network.pa_net)
        self.network = network.to(data.training.device)
        schedule = FINE_TUNING if self._fine_tunes else SCHEDULE
        self.fit_s = fit_network(network, data, schedule, self._variant.loss)
        self._predict = network.predictor(data.surface, fast=True)

    def compensate(self, desired: Tensor) -> Tensor:
        return self._predict(desired)
