"""The row that every compensator must beat."""

from torch import Tensor
from torch.nn import functional

from procam.baselines.compensation.field_of_view import bounding_affine
from procam.baselines.compensation.protocol import CompensationData
from procam.datasets.registration import warp


class Uncompensated:
    """Stretches the projection's bounding box over the projector's frame, and changes no colour."""

    def fit(self, data: CompensationData) -> None:
        size = [1, 3, *data.input_size]
        self._grid = functional.affine_grid(bounding_affine(data.mask), size, align_corners=False)

    def compensate(self, desired: Tensor) -> Tensor:
        return warp(desired, self._grid)
