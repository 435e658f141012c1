"""Separators on one test scene: projected, measured, scored and pictured."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from procam.baselines.own.predictions import Predictions
from procam.baselines.separation.protocol import Calibrated, Separated
from procam.benchmark.planning.plan import Job, Plan
from procam.benchmark.protocols import separation
from procam.benchmark.protocols.calibration import calibration_of
from procam.benchmark.protocols.costs import Usage, count_flops, count_parameters
from procam.benchmark.protocols.sealing import with_seals
from procam.benchmark.protocols.separation import Reference
from procam.benchmark.running.memory import PeakMemory
from procam.benchmark.running.picture import Picture
from procam.benchmark.running.rows import Outcome
from procam.benchmark.running.separators import Separators
from procam.progress import Progress
from procam.simulator.rig import Rig


@dataclass
class SeparationTrial:
    scene: str
    rig: Callable[[], Rig]
    plan: Plan
    seed: int
    picture: Picture | None
    separators: Separators
    _references: dict[Reference, Separated] = field(default_factory=dict)

    def outcomes(self, job: Job, progress: Progress) -> Iterator[Outcome]:
        if job.is_truth:
            found, costs = self._reference("truth"), dict[str, Any]()
        else:
            found, costs = self._separate(job, progress)
        for name in self.plan.references:
            scores = separation.score_layers(found, self._reference(name), self.plan.convention)
            for layer in separation.PROTOCOLS:
                yield Outcome(layer, scores[layer], costs, name)

    def _separate(self, job: Job, progress: Progress) -> tuple[Separated, dict[str, Any]]:
        if job.method.predictions:
            return self._replay(job, job.method.predictions)
        (fitted, fit), rig, usage = self.separators.fitted(job), self.rig(), Usage()
        tiles = fitted.patterns().detach()
        if isinstance(fitted, Calibrated):
            fitted.calibrate(with_seals(calibration_of(rig.setup, self.plan.device, tiles)))
        with PeakMemory(self.plan.device) as memory:
            light = separation.capture_patterns(rig, fitted, self.seed, progress)
            found = separation.separate(fitted, light, usage)
        if self.picture:
            truth = self._reference("truth")
            self.picture.add_separation(self.scene, job.method.name, found, truth, tiles)
        return found, {
            **usage.per_frame(),
            **fit.model_dump(exclude={"format_version"}),
            "captures": len(light),
            "parameters": count_parameters(fitted),
            "flops": count_flops(fitted.separate, light),
            "peak_memory_mb": memory.rise_mb,
        }

    def _replay(self, job: Job, predictions: Predictions) -> tuple[Separated, dict[str, Any]]:
        stored, truth = predictions.separator(self.scene), self._reference("truth")
        tiles = stored.patterns()
        found = separation.separate(stored, torch.zeros_like(truth.direct))
        if self.picture:
            self.picture.add_separation(self.scene, job.method.name, found, truth, tiles)
        return found, {"captures": len(tiles)}

    def _reference(self, name: Reference) -> Separated:
        if name not in self._references:
            self._references[name] = separation.reference_layers(self.rig(), name, self.scene)
        return self._references[name]
