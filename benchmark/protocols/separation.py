"""The separation protocol: project a method's patterns through a rig, and score its layers."""

from typing import Literal

import torch
from torch import Tensor

from procam.baselines.entry import SeparationMethod
from procam.baselines.separation.calibration import pattern_codes, pattern_light
from procam.baselines.separation.nayar import Nayar
from procam.baselines.separation.protocol import Separated, Separator
from procam.benchmark.protocols.costs import Usage
from procam.benchmark.protocols.outputs import checked
from procam.benchmark.results import row
from procam.datasets.patterns import linear_captures
from procam.metrics import Convention, Scores, score
from procam.progress import Progress, silent
from procam.seeds import derive_seed
from procam.simulator.rig import Rig

PROTOCOLS = row.PROTOCOLS["separation"]
Reference = Literal["truth", "nayar"]
REFERENCES: tuple[Reference, ...] = ("truth", "nayar")
TRUTH = SeparationMethod(name="true-layers", build=Nayar, citation="", departures=())
"""Stands for the truth, in the rows that score it against the Nayar reference. It is never run."""


@torch.no_grad()
def true_layers(rig: Rig) -> Separated:
    """What an ideal sensor behind the rig's camera lens records of full white."""
    layers = rig.layers(rig.projector.flat(1.0))
    return Separated(layers.direct, layers.global_)


def reference_layers(rig: Rig, reference: Reference, scene: str) -> Separated:
    """The true layers, or the estimate of ``nayar-25`` from captures of its own.

    Their noise depends on the scene's name alone, so no method shares it and no run changes it.
    """
    if reference == "truth":
        return true_layers(rig)
    return separate_through(rig, Nayar(), derive_seed(0, "reference", scene))


def clean_light(rig: Rig, tiles: Tensor) -> Tensor:
    """What ``capture_patterns`` would give for these tiles without noise and clipping."""
    projector = rig.projector
    codes = pattern_codes(tiles.to(rig.device), projector.shape, projector.response)
    black = linear_captures(rig, projector.flat(0.0))
    return (linear_captures(rig, codes) - black) / (1 - float(projector.black_level))


@torch.no_grad()
def separate_through(
    rig: Rig, method: Separator, seed: int = 0, progress: Progress = silent
) -> Separated:
    """The method's layers, from captures of its patterns."""
    return separate(method, capture_patterns(rig, method, seed, progress))


@torch.no_grad()
def capture_patterns(
    rig: Rig, method: Separator, seed: int = 0, progress: Progress = silent
) -> Tensor:
    """The linear light of the method's patterns, from noisy captures of them as 8-bit frames.

    The rig may use any renderer. The devices' responses and black level serve as the calibration.
    """
    projector, camera = rig.projector, rig.camera
    black = rig.capture(projector.flat(0.0), seed=derive_seed(seed, "separation", "black"))
    tiles = method.patterns().to(black.device)
    light = black.new_empty(len(tiles), 3, *camera.shape)
    for index, tile in enumerate(tiles.split(1)):
        codes = pattern_codes(tile, projector.shape, projector.response)
        capture = rig.capture(codes, seed=derive_seed(seed, "separation", index))
        light[index] = pattern_light(capture, black, camera.response, float(projector.black_level))
        progress("capturing", index + 1, len(tiles))
    return light


@torch.no_grad()
def separate(method: Separator, light: Tensor, usage: Usage | None = None) -> Separated:
    """The method's layers, checked and timed."""
    with (usage or Usage()).timing(1, light.device):
        layers = method.separate(light)
    return Separated(*(checked(layer, (1, *light.shape[1:])) for layer in layers))


def score_layers(
    estimate: Separated, truth: Separated, convention: Convention = "standard"
) -> dict[str, Scores]:
    """Scores for ``"direct"`` and ``"global"``, on whole frames of linear light.

    Both sides are clipped to 0..1: no camera measures a highlight beyond saturation, and a few
    such pixels would decide the score.
    """
    return {
        name: score(found.clamp(0, 1), true.clamp(0, 1), convention, encoding="linear")
        for name, found, true in zip(PROTOCOLS, estimate, truth, strict=True)
    }
