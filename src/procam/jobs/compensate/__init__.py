"""One compensation job, from a model or a setup's captures to images that are ready to project."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, dataclass, field, fields
from functools import cache, partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import Tensor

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
from procam.jobs.compensate.placing import FITS, Fit, Placer, name_images
from procam.jobs.compensate.real_setup import PAIRS, RealSetup
from procam.progress import Progress, silent
from procam.simulator.frames import to_array
from procam.workspace import JOB, SCRATCH, Workspace, fingerprint

MODEL, MASK, IMAGES, PREVIEWS = "model.pth", "mask.png", "images", "previews"
DEFAULT_METHOD = "compenhr"
_PROVISIONAL = (MASK, f"{SCRATCH}/{PAIRS}")
"""What is written before any training."""
_TRAINING = ("method", "weights", "pairs", "steps")
_FLAGS = {"weights": "pretrained, --compennest or --rlfn", "size_px": "size"}


@dataclass(frozen=True)
class Request:
    """The user's choices. A model file as the source takes only ``fit`` and ``device``."""

    setup: str | None = None
    """Which of a dataset's setups; not needed if it has one."""
    inputs: Path | None = None
    """Where a real setup's projected images are, if not beside its captures."""
    size_px: tuple[int, int] | None = None
    """A real projector's width and height; by default those of the projected images."""
    method: str | None = None
    weights: Mapping[str, Path] = field(default_factory=dict)
    """Files to start from, by network: ``panet``, ``compennest`` or ``rlfn``."""
    pairs: int | None = None
    steps: int | None = None
    model: Path | None = None
    """A model of this setup, ours or official, in place of a fit."""
    align_corners: bool = False
    """For an official CompenNeSt++ model that was trained under PyTorch 1.2."""
    fit: Fit = "whole"
    seed: int = 0
    device: str | None = None


@dataclass(frozen=True)
class Written:
    model: Path | None
    """None if the source was a model, or the method is not a network."""
    images: list[Path]
    previews: list[Path]
    summary: str


@dataclass(frozen=True)
class _Ready:
    compensate: Callable[[Tensor], Tensor]
    mask: Tensor
    rectangle: Rectangle
    summary: str

    @classmethod
    def of(cls, model: Model, device: torch.device) -> "_Ready":
        return cls(model.to(device).predictor(), model.mask, model.rectangle, model.about.summary)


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
    _check(request, source, bool(named))
    setup = None if source.is_file() else _Setup(source, request, device)
    ready = None if setup else _Ready.of(Model.load(source), device)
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


class _Setup:
    """A real or simulated setup, and the way to a compensator for it that was asked for."""

    def __init__(self, source: Path, request: Request, device: torch.device) -> None:
        self._request, self._device = request, device
        entry = resolve_method(request.method or DEFAULT_METHOD)
        self._name, self._weights = entry.name, read_weights(request.weights, [entry])
        method = as_run(entry, self._weights)
        is_runnable = method.name != "oracle" and not method.predictions
        if not isinstance(method, CompensationMethod) or not is_runnable:
            raise ProcamError(f"{method.name} does not compensate from captures; try compenhr")
        self._method = method
        self._view: CompensationTask | RealSetup
        if (source / MANIFEST).exists():
            _refuse(request, ("inputs", "size_px"), "is for a folder of captures")
            recording = Dataset.open(source).choose(request.setup)
            if not request.model:
                _require_enough(recording, method)
            self._rig = cache(partial(stored_rig, recording, device))
            self._view = CompensationTask(recording, device, self._rig)
            self._data, self._is_real = recording.sha256, recording.origin == "real"
        else:
            _refuse(request, ("setup",), "is for a dataset")
            _require_no_rig(method)
            found = CaptureFolder.find(source, request.inputs)
            pairs = [] if request.model else found.pairs() + found.validation_pairs()
            self._view = RealSetup(found, device, request.size_px)
            self._data = fingerprint(map(sha256, chain(self._view.files, *pairs)))
            self._is_real = True
        limit = default_steps([self._view.input_size], device)
        self._steps = steps_for(method, request.steps, limit)
        self._given = self._read_model(request.model) if request.model else None

    def settings(self) -> dict[str, Any]:
        request = self._request
        return {
            "source": self._data,
            "size": list(self._view.input_size),
            "method": self._name,
            "code": self._method.fingerprint,
            "steps": self._steps,
            "pairs": request.pairs,
            "seed": request.seed,
            "device": self._device.type,
            "weights": {name: file.sha256 for name, file in self._weights.items()},
            "model": request.model and sha256(request.model),
            "align_corners": request.align_corners,
        }

    def ready(self, work: Workspace, progress: Progress, announce: Callable[[str], None]) -> _Ready:
        """Fit, unless that has been done. A network is run from its file, as it will be later."""
        path, view, seed = work.folder / MODEL, self._view, self._request.seed
        if self._given and not path.exists():
            self._given.save(path)
        if not path.exists():
            shared = Shared(seed, self._weights, cache_folder())
            training = Training(self._steps, seed, self._device, progress, shared, work.scratch)
            data = self._learned_from(training, work.scratch)
            summary, method = self._summary(len(data.train)), self._method.build()
            # Before the fit, so that a wrong mask can be seen without waiting for it.
            rectangle = displayable_rectangle(view.mask, view.input_size)
            work.add_png(MASK, _mask_picture(view.surface, view.mask, rectangle))
            announce(f"fitting {summary}, using {self._device}")
            method.fit(data)
            if self._name not in models.METHODS:
                run = partial(_run_checked, method, view.input_size)
                return _Ready(run, view.mask, rectangle, summary)
            setup = view.surface, view.mask, view.input_size
            Model.of_fitted(self._name, method, *setup, summary).save(path)
        return _Ready.of(Model.load(path), self._device)

    def previewer(self) -> Callable[[Tensor, Tensor], Tensor] | None:
        """For a simulated setup: side by side, the camera's view without and with, and the aim."""
        task, seed = self._view, self._request.seed
        if not isinstance(task, CompensationTask) or self._is_real:
            return None
        try:
            rig = self._rig()
        except ProcamError as error:
            warnings.warn(f"no previews: {error}", stacklevel=2)
            return None
        plain = Uncompensated()
        plain.fit(task.data(Training(device=self._device)))

        def preview(desired: Tensor, inputs: Tensor) -> Tensor:
            seen = (task.show(x, rig, seed) for x in (plain.compensate(desired), inputs))
            return torch.cat([*seen, desired], dim=3)

        return preview

    def _learned_from(self, training: Training, scratch: Path) -> CompensationData:
        if isinstance(self._view, RealSetup):
            return self._view.data(training, scratch, self._request.pairs)
        return self._view.data(training, pairs=self._request.pairs)

    def _summary(self, pairs: int) -> str:
        if self._steps is None:
            return self._method.name
        stages = self._method.stages(self._steps, self._weights)
        budget = budget_label(self._method, self._steps, pairs, stages)
        return f"{self._method.name}, {self._steps} steps on {pairs} pairs (budget: {budget})"

    def _read_model(self, path: Path) -> Model:
        file, view = Checkpoint.read(path), self._view
        if file.kind != models.KIND:
            setup = view.surface, view.mask, view.input_size
            return Model.of_official(file, *setup, self._request.align_corners)
        _refuse(self._request, ("align_corners",), "is for an official model")
        model = Model.load(file)
        if (model.about.camera_size, model.about.input_size) != (view.mask.shape, view.input_size):
            raise ProcamError(f"{path}: is for devices of other sizes; name this setup's model")
        return model


@torch.no_grad()
def _run_checked(method: Compensator, input_size: tuple[int, int], desired: Tensor) -> Tensor:
    return checked(method.compensate(desired), (len(desired), 3, *input_size))


def _mask_picture(surface: Tensor, mask: Tensor, rectangle: Rectangle) -> NDArray[np.uint8]:
    """The surface, darkened and reddened outside the mask, with the rectangle drawn in green."""
    shaded = surface.where(mask, surface / 2 + surface.new_tensor([0.25, 0, 0])[:, None, None])
    picture = Image.fromarray(to_array(shaded[0], np.uint8))
    left, top, width, height = astuple(rectangle)
    corners = left, top, left + width - 1, top + height - 1
    ImageDraw.Draw(picture).rectangle(corners, outline="lime", width=1 + picture.width // 800)
    return np.asarray(picture)


def _check(request: Request, source: Path, has_images: bool) -> None:
    if request.fit not in FITS:
        raise ProcamError(f"fit: {request.fit!r} is unknown; choose from {', '.join(FITS)}")
    for name in "pairs", "steps":
        if (value := getattr(request, name)) is not None and value < 1:
            raise ProcamError(f"{name}: {value} is too few; give 1 or more")
    if not source.exists():
        raise ProcamError(f"{source}: no such file or folder; name a model, a dataset or captures")
    if source.is_file():
        for_setups = (f.name for f in fields(request) if f.name not in ("fit", "seed", "device"))
        _refuse(request, for_setups, f"is for a setup's captures, and {source} is a file")
    elif request.model:
        _refuse(request, _TRAINING, "is for training, and --model is trained already")
    else:
        _refuse(request, ("align_corners",), "is for --model")
    if not has_images and (source.is_file() or request.method not in (None, *models.METHODS)):
        raise ProcamError("nothing to write; name images or folders of them to compensate")


def _refuse(request: Request, names: Iterable[str], reason: str) -> None:
    for name in names:
        if getattr(request, name):
            flag = _FLAGS.get(name, name.replace("_", "-"))
            raise ProcamError(f"--{flag} {reason}; leave it out")


def _require_no_rig(method: CompensationMethod) -> None:
    if method.needs_rig:
        raise ProcamError(
            f"{method.name} cannot be fitted to stored captures, since it projects patterns of "
            f"its own; try {DEFAULT_METHOD}"
        )


def _require_enough(recording: Recording, method: CompensationMethod) -> None:
    if recording.origin == "real":
        _require_no_rig(method)
    elif method.paper_pairs and not recording.has_captures:
        raise ProcamError(
            f"{recording.path}: holds no pairs for {method.name} to learn from; "
            "generate this setup with its frames, or give --model"
        )
