"""One gradient with respect to the projected image, against Mitsuba's ``prb`` at the same error."""

import math
from functools import partial
from pathlib import Path

import skimage.data
import torch
from torch import Tensor
from torch.nn import functional

from procam import Rig, Setup
from procam.simulator.frames import to_tensor
from speed import equal_error, setups
from speed.measuring import Figures, isolated, median_s, timed
from speed.options import Options
from speed.section import Cases, Found, Section
from speed.tables import Row, duration, rounded, size, table, times

SETUPS = "fresh-diffuse-1", "flat", "corner"
FEW, MANY = 16, 121


def cases(options: Options) -> Cases:
    return {Path(name).stem: partial(measure, options, name) for name in options.setups or SETUPS}


def measure(options: Options, name: str) -> Figures:
    rig = options.scratch / "gradient.h5"
    isolated(options, _trace, setups.sized(options, name, options.side_px), rig)
    return {"ours": isolated(options, _ours, rig), "peer": isolated(options, _peer, rig)}


def _trace(options: Options, setup: Setup, path: Path) -> Figures:
    Rig.trace(setup, options.seed).save(path)
    return {}


def _problem(rig: Rig) -> tuple[Tensor, Tensor]:
    """A photo to project, and the picture of another, from which the loss is the distance."""
    image, other = (
        functional.interpolate(to_tensor(photo)[None], rig.projector.shape, mode="area")
        for photo in (skimage.data.astronaut(), skimage.data.coffee())
    )
    return image.to(rig.device).requires_grad_(), rig(other)


def _ours(options: Options, path: Path) -> Figures:
    rig = Rig.load(path, options.device)
    image, wanted = _problem(rig)

    def gradient() -> object:
        return torch.autograd.grad(functional.mse_loss(rig(image), wanted), image)

    return {"first_s": timed(options, gradient)[0], "seconds": median_s(options, gradient)}


def _peer(options: Options, path: Path) -> Figures:
    from speed.peers.path_replay import PathReplay  # Or our own process would hold Mitsuba.

    rig = Rig.load(path)
    image, wanted = _problem(rig)
    emitted = rig.projector(image)
    radiance = rig.transport.radiance(emitted)
    loss = functional.mse_loss(rig.camera(radiance), wanted)
    ours, adjoint = torch.autograd.grad(loss, [image, radiance], retain_graph=True)
    replay = PathReplay(rig.setup, emitted[0], adjoint[0])

    draws, fastest_s = {}, {}
    for samples in FEW, MANY:
        seeds = (options.seed + 2 * samples + draw for draw in range(2))
        runs = [timed(options, replay.gradient, samples, seed) for seed in seeds]
        # The first of the two also compiles the kernel.
        fastest_s[samples] = min(seconds for seconds, _ in runs)
        chained = (torch.autograd.grad(emitted, image, g[None], retain_graph=True) for _, g in runs)
        draws[samples] = torch.cat([gradient for (gradient,) in chained]).flatten(2)
    scale = ours.square().mean().sqrt()
    draws = {samples: pair / scale for samples, pair in draws.items()}
    match = equal_error.match(ours[0].flatten(1) / scale, draws[MANY], draws)
    sample_s = (fastest_s[MANY] - fastest_s[FEW]) / (MANY - FEW)
    return match._asdict() | {"seconds": sample_s * match.samples}


def report(options: Options, found: Found) -> str:
    lead = f"One image at {options.side_px}×{options.side_px}, through the rig and back:"
    return f"{lead}\n\n" + table(_row(name, **figures) for name, figures in found.items())


def _row(name: str, ours: Figures, peer: Figures) -> Row:
    at_least, ratio = "≥ " * peer["is_bound"], times(peer["seconds"] / ours["seconds"])
    return {
        "setup": f"`{name}`",
        "time": duration(ours["seconds"]),
        "the first call": duration(ours["first_s"]),
        "RMS error": "≤ " * peer["is_bound"] + f"{math.sqrt(peer['error']):.1%}",
        "peak memory": size(ours["peak_bytes"]),
        "`prb`": at_least + duration(peer["seconds"]),
        "samples per pixel": rounded(round(peer["samples"])),
        "its peak": size(peer["peak_bytes"]),
        "ratio": f"**{at_least}{ratio}** ± {peer['uncertainty']:.0%}",
    }


SECTION = Section("Gradients", cases, report)
