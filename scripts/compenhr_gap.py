"""Why CompenHR trails CmpSt here: change one part of it at a time, and measure its warp.

python scripts/compenhr_gap.py DATASET SETUP [--only NAME]...
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import typer
from torch import Tensor, nn

from procam.baselines.compensation.cmpst import CmpStHR
from procam.baselines.compensation.compenhr import CompenHR, CompenHRNet, Variant
from procam.baselines.compensation.compennest import self_initialise
from procam.baselines.compensation.field_of_view import bounding_affine
from procam.baselines.compensation.network import SCHEDULE, CompensationNet, fit_network, one_by_one
from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.compensation.quarter import quartered
from procam.baselines.training import Training, seeded_weights
from procam.benchmark.protocols.compensation import CompensationTask
from procam.datasets.correspondence import camera_positions
from procam.datasets.reader import Dataset
from procam.datasets.registration import warp
from procam.seeds import derive_seed

DEAD_BELOW = 1e-10


class Change(NamedTuple):
    warping_net: bool = False
    self_initialised: bool = False
    weight_decay: float = SCHEDULE.weight_decay
    true_warp: bool = False


CHANGES = {
    "compenhr": Change(),
    "no-weight-decay": Change(weight_decay=0),
    "self-initialised": Change(self_initialised=True),
    "self-initialised-wpga": Change(warping_net=True, self_initialised=True),
    "true-warp": Change(true_warp=True),
}


class TrueWarp(nn.Module):
    align_corners = False

    def __init__(self, projector_xy: np.ndarray, size: tuple[int, int]) -> None:
        super().__init__()
        everywhere = np.ones(projector_xy.shape[:2], bool)
        xy = camera_positions(projector_xy, everywhere.astype(float), everywhere, size)
        self.grid = torch.from_numpy((2 * xy + 1) / everywhere.shape[::-1] - 1).float()[None]

    def forward(self) -> Tensor:
        return self.grid


class Changed(CompenHR):
    def __init__(self, change: Change, projector_xy: np.ndarray) -> None:
        self._change, self._projector_xy = change, projector_xy

    def fit(self, data: CompensationData) -> None:
        change, variant = self._change, Variant(warping_net=self._change.warping_net)
        with seeded_weights(data.training.seed):
            affine = bounding_affine(data.mask)
            self.network = CompenHRNet(affine, data.mask.shape, data.input_size, variant)
        if change.true_warp:
            self.network.ga_net = TrueWarp(self._projector_xy, data.input_size)
        if change.self_initialised:
            small = torch.cat([quartered(inputs) for inputs, _ in one_by_one(data.train)])
            self_initialise(self.network.pa_net, small, data.training)
        fit_network(self.network, data, replace(SCHEDULE, weight_decay=change.weight_decay))
        self._predict = self.network.predictor(data.surface)


@torch.no_grad()
def warp_error_px(network: CompensationNet, projector_xy: np.ndarray) -> float:
    """The median distance from a projector pixel to the one that lights where its warp looks."""
    found = warp(torch.from_numpy(projector_xy).permute(2, 0, 1)[None], network.halves()[0]())[0]
    own = torch.from_numpy(np.indices(network.output_size)[::-1].copy())
    return float((found - own).norm(dim=0).nanmedian())


def dead_share(network: CompensationNet) -> float:
    """Of the geometric network's weights."""
    weights = [weight.flatten() for weight in network.halves()[0].parameters()]
    return float((torch.cat(weights).abs() < DEAD_BELOW).float().mean()) if weights else 0.0


def main(dataset: Path, setup: str, steps: int = 600, only: list[str] | None = None) -> None:
    """Surrogate scores in the paper's convention, with the seed that `procam bench` gives."""
    recording = Dataset.open(dataset)[setup]
    task, true_xy = (
        CompensationTask(recording, torch.device("cpu")),
        recording.geometry().projector_xy,
    )
    for name in only or [*CHANGES, "cmpst-hr"]:
        method = CmpStHR() if name == "cmpst-hr" else Changed(CHANGES[name], true_xy)
        method.fit(task.data(Training(steps, derive_seed(0, "bench", setup))))
        psnr, network = task.surrogate(method, "paper").psnr, method.network
        geometry = f"{warp_error_px(network, true_xy):.2f} px | {dead_share(network):.0%}"
        print(f"| {name} | {psnr:.2f} dB | {geometry} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
