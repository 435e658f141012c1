"""The score that CompenHR trains to, against the literal version's, over a few seeds."""

import math
from functools import partial
from pathlib import Path
from statistics import fmean, stdev

import torch

from procam.baselines.compensation.compenhr import CompenHR, CompenHRNet
from procam.baselines.compensation.field_of_view import bounding_affine
from procam.baselines.compensation.network import SCHEDULE, validation_loss
from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.training import Training, seeded_weights, train
from procam.benchmark.protocols.compensation import CompensationTask
from speed import setups
from speed.measuring import Figures, isolated, procam
from speed.options import Options
from speed.peers.plain_networks import cached_predictor, literal_loss
from speed.section import Cases, Found, Section
from speed.tables import table

SUITE = "compensation-tiny"
STEPS = 400
SEEDS = 3


class LiteralCompenHR:
    def fit(self, data: CompensationData) -> None:
        with seeded_weights(data.training.seed):
            network = CompenHRNet(bounding_affine(data.mask), data.mask.shape, data.input_size)
        train(
            network.to(data.training.device),
            lambda indices: literal_loss(network, *data.train[indices], data.surface),
            len(data.train),
            lambda: validation_loss(network, data),
            SCHEDULE,
            data.training,
        )
        self.compensate = cached_predictor(network.requires_grad_(False), data.surface)


VERSIONS = {"literal": LiteralCompenHR, "procam": CompenHR}


def cases(options: Options) -> Cases:
    def measure(version: str) -> Figures:
        dataset = options.dataset or options.scratch / SUITE
        if not options.dataset:
            procam(options, "generate", SUITE, "--out", dataset)  # A second call finds it done.
        return isolated(options, _scores, dataset, version)

    return {version: partial(measure, version) for version in VERSIONS}


def _scores(options: Options, dataset: Path, version: str) -> Figures:
    device, steps = torch.device(options.device), math.ceil(STEPS * options.effort)
    task, found_db = CompensationTask(setups.first_recording(dataset), device), []
    for seed in range(SEEDS):
        method = VERSIONS[version]()
        method.fit(task.data(Training(steps, seed, device)))
        found_db.append(task.surrogate(method).psnr)
    return {"steps": steps, "psnr": found_db}


def report(options: Options, found: Found) -> str:
    return f"CompenHR on the first setup of `{options.dataset or SUITE}`:\n\n" + table(
        {
            "version": version,
            "steps": figures["steps"],
            "surrogate PSNR": f"{fmean(figures['psnr']):.2f} ± {stdev(figures['psnr']):.2f} dB",
            "by seed": ", ".join(f"{psnr:.2f}" for psnr in figures["psnr"]),
        }
        for version, figures in found.items()
    )


SECTION = Section("Trained scores", cases, report)
