"""Per-frame Cycles with OpenImageDenoise, guided by albedo and normals.

It is charged only for the samples of the projector's light: not for loading the scene, for the
denoiser, or for ambient light, which it is given without noise.
"""

import math
from pathlib import Path

import psutil
import torch
from torch import Tensor

from procam.simulator.blender.process import Worker
from procam.simulator.blender.stage import stage
from procam.simulator.verification.estimates import displayed
from speed.equal_error import Trial, rate, samples_to_reach
from speed.measuring import Figures
from speed.options import Options
from speed.peers.subject import Subject

DENOISED = {
    "use_denoising": True,
    "denoiser": "OPENIMAGEDENOISE",
    "denoising_input_passes": "RGB_ALBEDO_NORMAL",
    "denoising_prefilter": "ACCURATE",
    "denoising_quality": "HIGH",
}
FIRST_SAMPLES = 4, 16
BUDGET_S = 12.0
"""For one render. A sweep that it ends reports the least that Cycles could need."""


@torch.no_grad()
def measure(options: Options, dataset: Path, mitsuba: Figures) -> Figures:
    """Raise the samples until they reach the product's error, or cannot beat Mitsuba's time."""
    subject = Subject.open(dataset, options)
    rig, pixels = subject.rig, math.prod(subject.rig.camera.shape)
    ours, trials, times_s = rig.radiance(subject.collage), [], []
    with Worker() as worker:

        def now_s() -> float:
            cpu_s = sum(psutil.Process(worker.pid).cpu_times()[:2])
            return cpu_s if options.cpu_time else options.now_s()

        def render(samples: int) -> Tensor:
            settings = DENOISED | {"samples": samples, "seed": options.seed % 2**31}
            return torch.from_numpy(worker.call("render", layers=["projected"], settings=settings))

        def try_with(samples: int) -> None:
            started_s = now_s()
            projected = render(samples)
            times_s.append(now_s() - started_s)
            apart = _apart(subject, ours, projected.movedim(-1, 1)) / mitsuba["window_hardness"]
            # The operator is the reference, and its own error is part of the distance.
            trials.append(Trial(samples, max(apart - mitsuba["error"], apart / 4)))

        rows, columns = ([span.start, span.stop] for span in subject.window)
        worker.call("build", staged=stage(rig.setup))
        worker.call("crop", rows=rows, columns=columns)
        worker.call("show", emitted=rig.projector(subject.collage)[0].movedim(0, -1).numpy())
        render(1)  # This loads the scene and the denoiser.
        for samples in FIRST_SAMPLES:
            try_with(samples)
        while True:
            first, last = trials[0], trials[-1]
            sample_s = (times_s[-1] - times_s[0]) / (last.samples - first.samples)
            is_reached = last.error <= mitsuba["error"]
            # A denoiser's error falls more slowly than 1 / samples, but may yet speed up to that.
            falls = max(rate(*trials[-2:]), 0.5 if is_reached else 1.0)
            needed = samples_to_reach(mitsuba["error"], last, falls)
            frame_s = needed * sample_s * pixels / options.side_px**2
            following = math.ceil(min(4 * last.samples, max(needed, 2 * last.samples)))
            is_costly = following * sample_s > BUDGET_S * options.effort
            if is_reached or frame_s > mitsuba["frame_s"] or is_costly:
                break
            try_with(following)
        return {
            "trials": trials,
            "samples": needed,
            "frame_s": frame_s,
            "is_bound": not is_reached,
            "sample_s": sample_s / options.side_px**2,
            "fixed_s": times_s[0] - first.samples * sample_s,
            "version": worker.blender_version,
        }


def _apart(subject: Subject, ours: Tensor, projected: Tensor) -> float:
    """The mean squared difference in the window, as the camera exposes both."""
    rig, inside = subject.rig, (..., *subject.window)
    theirs = ours.clone()
    theirs[inside] = projected + rig.transport.ambient[inside]
    difference = displayed(rig.camera.expose(theirs)) - displayed(rig.camera.expose(ours))
    return float(difference[inside].square().mean())
