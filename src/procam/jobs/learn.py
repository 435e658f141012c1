"""One job that trains a separator on photos of real scenes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import torch

from procam.baselines.separation.learned import Duan, Learned, LearnedSettings
from procam.baselines.separation.protocol import SeparationScenes
from procam.baselines.separation.trained import FILE_NAME, TrainedSeparator
from procam.baselines.training import Training
from procam.benchmark.planning.budget import budget_label
from procam.benchmark.suites import find_suite
from procam.compute import torch_device
from procam.descriptions import validate
from procam.errors import ProcamError
from procam.files import sha256
from procam.jobs.pattern_sets import LEARNED_FROM_PHOTOS, SEPARATORS
from procam.jobs.separation.photographs import Photographs
from procam.jobs.separation.real_scenes import RealRig, find_scenes, real_scenes
from procam.progress import Progress, silent
from procam.workspace import Workspace, fingerprint

SUITES = {"cpu": "separation-small", "cuda": "separation-full"}
"""Whose network and schedule to use by default."""


def learn(
    scenes: str | PathLike[str],
    method: str,
    out: str | PathLike[str],
    rig: RealRig,
    *,
    validation: Sequence[str] = (),
    like: str | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    progress: Progress = silent,
    announce: Callable[[str], None] = lambda line: None,
) -> TrainedSeparator:
    """Train ``method``, and write ``out/separator.pth``. The same call goes on after a stop.

    Args:
        scenes: Holds a folder of photos per scene.
        validation: The scenes that choose the best state. By default the last, if there are two.
        like: The suite, or suite's file, whose settings and steps to take.
    """
    if method not in LEARNED_FROM_PHOTOS:
        needs_rigs = method in SEPARATORS and SEPARATORS[method].needs_scenes
        other = "; it learns from simulated rigs, so train it with `procam bench`" * needs_rigs
        raise ProcamError(
            f"--method: {method!r} is not one of {', '.join(LEARNED_FROM_PHOTOS)}{other}"
        )
    if steps is not None and steps < 1:
        raise ProcamError(f"steps: {steps} is too few; give 1 or more")
    place = torch_device(device)
    like = like or SUITES[place.type]
    if (suite := find_suite(like)).options.task != "separation":
        raise ProcamError(f"--like: {like} is not for separation; name one such as {SUITES['cpu']}")
    outline = suite.outline()
    settings = validate(LearnedSettings, outline.settings_of(method), Path(like))
    entry = replace(SEPARATORS[method], settings=settings)
    steps = steps or outline.steps_of(method) or entry.paper_steps

    found = find_scenes(Path(scenes))
    splits = _split([*found], validation, Path(scenes))
    real = real_scenes(found, rig)
    job = {
        "method": method,
        "steps": steps,
        "seed": seed,
        "device": place.type,
        "settings": settings.model_dump_json(),
        "validation scenes": splits[1],
        "photos": _checksum(found),
        "response": str(rig.response),
        "black level": rig.black_level,
        "homography": rig.homography and f"{rig.homography.shape} {rig.homography.text()}",
    }
    with Workspace.claim(Path(out), "learn", job) as work:
        if not (work.folder / FILE_NAME).exists():
            announce(
                f"training {method} on {len(splits[0])} of {len(found)} scenes; "
                f"budget: {budget_label(entry, steps, None)}"
            )
            separator = entry.separator()
            assert isinstance(separator, Learned | Duan)
            training = Training(steps, seed, place, progress, checkpoints=work.scratch)
            learning, validating = ([real[name] for name in names] for names in splits)
            separator.fit(SeparationScenes(learning, validating, training))
            separator.save(work.folder)
        work.finish()
    return TrainedSeparator.load(out)


def _split(names: list[str], asked: Sequence[str], folder: Path) -> tuple[list[str], list[str]]:
    held_out = {Path(name).name for name in asked} or set(names[1:][-1:])
    if unknown := held_out - set(names):
        raise ProcamError(f"--validation: {folder} has no folder {min(unknown)!r}; name one in it")
    if len(held_out) == len(names):
        raise ProcamError("--validation: names every scene; leave at least one to train on")
    return [name for name in names if name not in held_out], sorted(held_out)


def _checksum(found: Mapping[str, Photographs]) -> str:
    paths = (path for photos in found.values() for path in (*photos.frames, photos.black) if path)
    return fingerprint(map(sha256, paths))
