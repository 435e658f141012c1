"""The weights that a method does not learn from a setup: a photometric network's start, and RLFN.

Each comes from the user's file. CmpSt's are otherwise trained once for all setups, on the inputs.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from importlib.metadata import version
from itertools import islice
from typing import TypeVar

import torch
from torch import Tensor, nn

from procam.baselines.checkpoints import Checkpoint
from procam.baselines.compensation import rlfn
from procam.baselines.compensation.compennest import (
    SELF_INITIALISATION,
    CompenNeSt,
    self_initialise,
)
from procam.baselines.compensation.network import one_by_one
from procam.baselines.compensation.panet import PANet
from procam.baselines.compensation.protocol import CompensationData
from procam.baselines.compensation.quarter import quartered
from procam.baselines.shared import Stage, model_key
from procam.baselines.training import Schedule, Training, seeded_weights
from procam.seeds import derive_seed

RECIPE_VERSION = 3
"""Raised by any edit that changes what a stage learns, so that no cached one is used."""
SELF_INITIALISATION_INPUTS = 500
"""As in its paper. They are held in memory."""
NETWORKS: Mapping[str, Callable[[], nn.Module]] = {
    "compennest": CompenNeSt,
    "rlfn": rlfn.RLFN,
    "panet": PANet,
}
"""The files that a user may give, by name."""

Network = TypeVar("Network", bound=nn.Module)


def initial_compennest(data: CompensationData) -> CompenNeSt:
    """Self-initialised at a quarter of the size, which at the paper's 1024² is its own 256²."""
    if file := data.training.shared.weights.get("compennest"):
        with seeded_weights(0):
            network = CompenNeSt()
        file.load_into(network)
        return network
    pairs = islice(one_by_one(data.train), SELF_INITIALISATION_INPUTS)
    small = torch.cat([quartered(inputs) for inputs, _ in pairs])
    return _trained(
        "self-initialisation",
        CompenNeSt,
        lambda network, training: self_initialise(network, small, training),
        SELF_INITIALISATION,
        [small],
        replace(data.training, steps=_self_initialisation_steps(data.training.steps)),
    )


def frozen_enlarger(data: CompensationData) -> nn.Module:
    """RLFN, for images in 0..1."""
    if file := data.training.shared.weights.get("rlfn"):
        with seeded_weights(0):
            released = rlfn.ReleasedEnlarger()
        file.load_into(released.rlfn)
        return released.to(data.training.device).eval()
    return _trained(
        "RLFN",
        rlfn.Enlarger,
        lambda network, training: rlfn.train_enlarger(network, data.train, training),
        rlfn.SCHEDULE,
        (inputs for inputs, _ in one_by_one(data.train)),
        data.training,
    )


def describe(name: str, steps: int | None, files: Mapping[str, Checkpoint]) -> Stage:
    """Where the weights of one of ``NETWORKS`` come from, in a run of so many steps."""
    if name in files:
        about = files[name].about
        summary = f": {about['summary']}" if "summary" in about else ""
        source = f"{NETWORKS[name].__name__} loaded from {files[name].label}{summary}"
        return Stage(source, str(about.get("shortfall", "")))
    if name == "rlfn":
        steps = steps or rlfn.SCHEDULE.steps
        return Stage(
            f"RLFN trained on the training inputs for {steps} steps",
            f"{steps} RLFN steps (paper: trained on DIV2K)",
        )
    steps, paper = _self_initialisation_steps(steps), SELF_INITIALISATION.steps
    return Stage(
        f"CompenNeSt self-initialised on the training inputs for {steps} steps",
        f"{steps} self-initialisation steps (paper {paper})" if steps < paper else "",
    )


def _self_initialisation_steps(steps: int | None) -> int:
    return min(steps or SELF_INITIALISATION.steps, SELF_INITIALISATION.steps)


def _trained(
    name: str,
    build: Callable[[], Network],
    fit: Callable[[Network, Training], float],
    schedule: Schedule,
    content: Iterable[Tensor],
    of_setup: Training,
) -> Network:
    """The network after ``fit``. Setups with the same ``content`` share one training."""
    training = replace(
        of_setup,
        steps=of_setup.steps or schedule.steps,
        seed=derive_seed(of_setup.shared.seed, name),
        progress=lambda _, done, total: of_setup.progress(name, done, total),
    )
    with seeded_weights(training.seed):
        network = build().to(training.device)
    recipe = version("procam"), RECIPE_VERSION, schedule
    run = training.steps, training.seed, training.device.type, torch.get_num_threads()
    key = model_key(name, [*recipe, *run], content)
    training.shared.once(key, network, lambda: fit(network, training))
    return network
