"""A training step against a literal version of the same maths."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from procam.allocator import reusing_memory
from procam.baselines.compensation.cmpst import CmpStNet
from procam.baselines.compensation.compenhr import CompenHRNet
from procam.baselines.compensation.loss import compensation_loss
from procam.baselines.compensation.network import CompensationNet
from procam.baselines.training import seeded_weights
from speed.measuring import Figures, isolated, median_s
from speed.options import Options, paper_camera_px
from speed.peers.plain_networks import flops, literal_loss
from speed.section import Cases, Found, Section
from speed.tables import Row, duration, rounded, size, table, times

NETWORKS = {"CompenHR": CompenHRNet, "CmpSt": CmpStNet}
BATCH = 4
BUDGET_S = 2.0


def product_loss(
    network: CompensationNet, inputs: Tensor, captures: Tensor, surface: Tensor, fast: bool = True
) -> Tensor:
    return compensation_loss(network(captures, surface, fast), inputs)


VERSIONS = {
    "literal": literal_loss,
    "procam in float32": partial(product_loss, fast=False),
    "procam": product_loss,
}


def cases(options: Options) -> Cases:
    return {
        f"{name}-{side_px}": partial(measure, options, name, side_px)
        for side_px in (options.side_px, options.large_px)
        for name in NETWORKS
    }


def measure(options: Options, name: str, side_px: int) -> Figures:
    versions = VERSIONS if side_px == options.side_px else ("literal", "procam")
    return {version: isolated(options, steps, name, side_px, version) for version in versions}


def steps(options: Options, name: str, side_px: int, version: str) -> Figures:
    camera = paper_camera_px(side_px)[::-1]
    with seeded_weights(options.seed):
        shapes = (BATCH, 3, side_px, side_px), (BATCH, 3, *camera), (1, 3, *camera)
        batch = [torch.rand(shape).to(options.device) for shape in shapes]
        affine = torch.tensor([[[0.6, 0, 0], [0, 0.8, 0]]])
        network = NETWORKS[name](affine, camera, (side_px, side_px)).to(options.device)
    # A rate of 0 does a step's work, and keeps every version's weights the same.
    optimiser = torch.optim.Adam(network.parameters(), 0.0, fused=True)

    def step() -> Tensor:
        loss = VERSIONS[version](network, *batch)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss

    with reusing_memory():
        found = {"loss": step().item(), "seconds": median_s(options, step, BUDGET_S)}
    if version == "procam":
        found["flops"] = flops(network, batch[1], training=True)
    return found


def report(options: Options, found: Found) -> str:
    lead = f"Whole steps of {BATCH} pairs. Equal losses show equal maths."
    return f"{lead}\n\n" + table(row for case in found.items() for row in _rows(*case))


def _rows(case: str, versions: Figures) -> Iterator[Row]:
    name, side_px = case.split("-")
    for version, figures in versions.items():
        ratio = times(versions["literal"]["seconds"] / figures["seconds"])
        yield {
            "network": name,
            "size": f"{side_px}×{side_px}",
            "version": version,
            "a step": duration(figures["seconds"]),
            "against literal": f"**{ratio}**" if version == "procam" else ratio,
            "loss": f"{figures['loss']:.5f}",
            "peak memory": size(figures["peak_bytes"]),
            "useful GFLOP/s": rounded(versions["procam"]["flops"] / figures["seconds"] / 1e9),
        }


SECTION = Section("Training", cases, report)
