"""CompenHR's prediction against eager float32 that has the grid and the surface cached."""

import math
from functools import partial
from pathlib import Path

import torch
from torch.nn import functional

from procam.allocator import reusing_memory
from procam.baselines.compensation.compenhr import CompenHR, CompenHRNet
from procam.baselines.compensation.protocol import batch_indices
from procam.baselines.training import Training
from procam.benchmark.protocols.compensation import CompensationTask
from speed import setups
from speed.measuring import Figures, isolated, median_s
from speed.options import Options, paper_camera_px
from speed.peers.plain_networks import cached_predictor, flops
from speed.section import Cases, Found, Section
from speed.tables import Row, duration, rounded, size, table, times

TRAINING_STEPS = 100
"""Rounding errors mean something only with trained weights, on captures."""
MOST_FRAMES = 8
BUDGET_S = 1.5
ORDERS = {"default order": torch.contiguous_format, "channels last": torch.channels_last}
"""Of the peer's memory."""


def cases(options: Options) -> Cases:
    sides_px = options.side_px, options.large_px
    return {f"CompenHR-{side_px}": partial(measure, options, side_px) for side_px in sides_px}


def measure(options: Options, side_px: int) -> Figures:
    if not (trained := options.scratch / "trained.pt").exists():
        isolated(options, _train, setups.common_dataset(options), trained)
    predict = partial(isolated, options, _predict, trained, side_px)
    return {"ours": predict(None), "peers": {order: predict(order) for order in ORDERS}}


def _train(options: Options, dataset: Path, trained: Path) -> Figures:
    device, method = torch.device(options.device), CompenHR()
    training = Training(math.ceil(TRAINING_STEPS * options.effort), options.seed, device)
    data = CompensationTask(setups.first_recording(dataset), device).data(training)
    method.fit(data)
    captures = data.train[torch.arange(MOST_FRAMES)][1]
    torch.save([method.network.state_dict(), data.surface, captures], trained)
    return {}


@torch.no_grad()
def _predict(options: Options, trained: Path, side_px: int, order: str | None) -> Figures:
    """The peer in that order, or else the product."""
    weights, *frames = torch.load(trained, options.device)
    camera = paper_camera_px(side_px)[::-1]
    # As many at once as `procam bench` takes.
    count = len(batch_indices(MOST_FRAMES, math.prod(camera))[0])
    surface, captures = (functional.interpolate(x[:count], camera, mode="bilinear") for x in frames)
    network = CompenHRNet(torch.zeros(1, 2, 3), camera, (side_px, side_px)).to(options.device)
    network.eval().load_state_dict(weights)
    if order:
        predict = cached_predictor(network.to(memory_format=ORDERS[order]), surface)
    else:
        predict = network.predictor(surface, fast=True)
    with reusing_memory():
        predicted = predict(captures)
        found = {"frame_s": median_s(options, lambda: predict(captures), BUDGET_S) / count}
    path = options.scratch / "predicted.pt"
    if not order:
        torch.save(predicted, path)
        return found
    return found | {
        "rms_codes": 255 * float((torch.load(path) - predicted).square().mean().sqrt()),
        "flops": flops(network, captures, training=False) / count,
    }


def report(options: Options, found: Found) -> str:
    return table(_row(case, **figures) for case, figures in found.items())


def _row(case: str, ours: Figures, peers: Figures) -> Row:
    peer = min(peers.values(), key=lambda figures: figures["frame_s"])
    name, side_px = case.split("-")
    return {
        "network": name,
        "size": f"{side_px}×{side_px}",
        "a frame": duration(ours["frame_s"]),
        "peak memory": size(ours["peak_bytes"]),
        **{
            f"eager float32, {order}": f"{duration(each['frame_s'])}, {size(each['peak_bytes'])}"
            for order, each in peers.items()
        },
        "against the faster": f"**{times(peer['frame_s'] / ours['frame_s'])}**",
        "RMS difference, 8-bit steps": f"{peer['rms_codes']:.2f}",
        "useful GFLOP/s": rounded(peer["flops"] / ours["frame_s"] / 1e9),
    }


SECTION = Section("Inference", cases, report)
