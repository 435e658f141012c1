"""CompenHR (Wang, Ling and Huang, IEEE VR 2023)."""

from torch import Tensor

from procam.baselines.compensation.field_of_view import bounding_affine
from procam.baselines.compensation.ganet import GANet
from procam.baselines.compensation.network import CompensationNet, fit_network, require_pairs
from procam.baselines.compensation.panet import PANet
from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.training import seeded_weights


class CompenHRNet(CompensationNet):
    """GANet and PANet."""

    def __init__(
        self, affine: Tensor, camera_size: tuple[int, int], output_size: tuple[int, int]
    ) -> None:
        super().__init__(output_size)
        self.ga_net = GANet(affine, camera_size, output_size)
        self.pa_net = PANet()

    def halves(self) -> tuple[GANet, PANet]:
        return self.ga_net, self.pa_net


class CompenHR:
    """The compensator: one ``CompenHRNet`` per setup, trained from scratch."""

    def fit(self, data: CompensationData) -> None:
        require_pairs(data)
        height, width = data.mask.shape
        with seeded_weights(data.training.seed):
            network = CompenHRNet(bounding_affine(data.mask), (height, width), data.input_size)
        self.network = network.to(data.training.device)
        fit_network(network, data)
        self._predict = network.predictor(data.surface)

    def compensate(self, desired: Tensor) -> Tensor:
        return self._predict(desired)
