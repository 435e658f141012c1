"""One compensation job: a model or a setup's captures, and images, in; PNGs to project out.

`fitting` gets a compensator, from a dataset or a `real_setup`; `placing` makes the camera frames
that it is to achieve.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from procam.baselines.checkpoints import Checkpoint
from procam.baselines.compensation import model as models
from procam.baselines.compensation.field_of_view import Rectangle, displayable_rectangle
from procam.baselines.compensation.model import Model
from procam.baselines.compensation.protocol import CompensationData, Compensator
from procam.baselines.compensation.uncompensated import Uncompensated
from procam.baselines.entry import CompensationMethod
from procam.baselines.own.choosing import resolve_method
from procam.baselines.registry import as_run, read_weights
from procam.baselines.shared import Shared, cache_folder
from procam.baselines.training import Training
from procam.benchmark.planning.budget import budget_label, default_steps, steps_for
from procam.benchmark.protocols.compensation import CompensationTask, stored_rig
from procam.benchmark.protocols.outputs import checked
from procam.compute import torch_device
from procam.datasets.manifest import MANIFEST
from procam.datasets.photos import read_photo
from procam.datasets.reader import Dataset, Recording
from procam.datasets.real.captures import CAPTURES, CaptureFolder
from procam.errors import ProcamError
from procam.files import sha256
from procam.jobs.compensate.fitting import MASK, MODEL, Ready, SetupFit
from procam.jobs.compensate.placing import FITS, Fit, Placer, name_images
from procam.jobs.compensate.real_setup import PAIRS, RealSetup
from procam.jobs.compensate.request import Request, check_request
from procam.progress import Progress, silent
from procam.simulator.frames import to_array
from procam.workspace import JOB, SCRATCH, Workspace, fingerprint

__all__ = [
    "FITS",
    "MANIFEST",
    "CaptureFolder",
    "Checkpoint",
    "CompensationData",
    "CompensationMethod",
    "CompensationTask",
    "Compensator",
    "Dataset",
    "RealSetup",
    "Recording",
    "Rectangle",
    "Request",
    "Shared",
    "Training",
    "Uncompensated",
    "Written",
    "as_run",
    "budget_label",
    "cache_folder",
    "checked",
    "compensate",
    "default_steps",
    "displayable_rectangle",
    "models",
    "read_weights",
    "resolve_method",
    "steps_for",
    "stored_rig",
]

IMAGES, PREVIEWS = "images", "previews"
_PROVISIONAL = (MASK, f"{SCRATCH}/{PAIRS}")
"""What is written before any training."""


@dataclass(frozen=True)
class Written:
    model: Path | None
    """None if the source was a model, or the method is not a network."""
    images: list[Path]
    previews: list[Path]
    summary: str


def compensate(
    source: str | PathLike[str],
    images: Iterable[str | PathLike[str]],
    out: str | PathLike[str],
    request: Request | None = None,
    progress: Progress = silent,
    announce: Callable[[str], None] = lambda line: None,
) -> Written:
    """Write ``out/images``, and ``out/model.pth`` for later calls.

    The same call goes on where it was stopped, and one that made only the model may be given
    images. Any other call on the same folder is refused.

    Args:
        source: A model file or the ``out`` that holds it, a dataset's folder, or a real setup's
            folder of captures.
        images: Files, and folders of them. Without any, only the model is written.
    """
    source, folder, request = _model_or_setup(Path(source)), Path(out), request or Request()
    device, named = torch_device(request.device), name_images(map(Path, images), folder)
    check_request(request, source, bool(named))
    setup = None if source.is_file() else SetupFit(source, request, device)
    ready = None if setup else Ready.of(Model.load(source), device)
    # Before any training, so that a damaged image costs no time.
    for done, path in enumerate(named.values(), start=1):
        read_photo(path, 1)
        progress("checking images", done, len(named))
    job = setup.settings() if setup else {"source": sha256(source)}

    with Workspace.claim(folder, "compensate", job, provisional=_PROVISIONAL) as work:
        if named:
            _require_images(work, named, request.fit)
        ready = setup.ready(work, progress, announce) if setup else ready
        assert ready is not None
        placer = Placer(ready.mask, ready.rectangle, request.fit)
        preview = setup.previewer() if setup and named else None
        for done, (name, path) in enumerate(named.items(), start=1):
            desired = placer.desired(path)
            inputs = ready.compensate(desired.clone())
            work.add_png(IMAGES / name, to_array(inputs[0], np.uint8))
            if preview:
                work.add_png(PREVIEWS / name, to_array(preview(desired, inputs)[0], np.uint8))
            progress("compensating", done, len(named))
        work.finish()
    return Written(
        folder / MODEL if (folder / MODEL).exists() else None,
        [folder / IMAGES / name for name in named],
        [folder / PREVIEWS / name for name in named if preview],
        ready.summary,
    )


def _model_or_setup(source: Path) -> Path:
    if source.suffix == ".h5" and source.is_file():
        raise ProcamError(f"{source}: is part of a dataset; name its folder, and give --setup")
    is_earlier_out = all((source / name).is_file() for name in (MODEL, JOB))
    return source / MODEL if is_earlier_out and not (source / CAPTURES).is_dir() else source


def _require_images(work: Workspace, named: Mapping[Path, Path], fit: Fit) -> None:
    images = fingerprint(f"{name} {sha256(path)}" for name, path in named.items())
    try:
        work.require({"images": images, "fit": fit})
    except ProcamError as error:
        if not (model := work.folder / MODEL).exists():
            raise
        raise ProcamError(f"{error}; to spare a new fit, name {model} as the source") from None
