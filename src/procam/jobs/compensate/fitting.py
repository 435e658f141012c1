"""From a dataset's setup or a folder of captures to a compensator that is ready to run."""

import warnings
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cache, partial
from itertools import chain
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
from procam.datasets.manifest import MANIFEST
from procam.datasets.reader import Dataset, Recording
from procam.datasets.real.captures import CaptureFolder
from procam.errors import ProcamError
from procam.files import sha256
from procam.jobs.compensate.real_setup import RealSetup
from procam.jobs.compensate.request import Request, refuse
from procam.progress import Progress
from procam.simulator.frames import to_array
from procam.workspace import Workspace, fingerprint

MODEL, MASK = "model.pth", "mask.png"
DEFAULT_METHOD = "compenhr"


@dataclass(frozen=True)
class Ready:
    compensate: Callable[[Tensor], Tensor]
    mask: Tensor
    rectangle: Rectangle
    summary: str

    @classmethod
    def of(cls, model: Model, device: torch.device) -> "Ready":
        return cls(model.to(device).predictor(), model.mask, model.rectangle, model.about.summary)


class SetupFit:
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
            refuse(request, ("inputs", "size_px"), "is for a folder of captures")
            recording = Dataset.open(source).choose(request.setup)
            if not request.model:
                _require_enough(recording, method)
            self._rig = cache(partial(stored_rig, recording, device))
            self._view = CompensationTask(recording, device, self._rig)
            self._data, self._is_real = recording.sha256, recording.origin == "real"
        else:
            refuse(request, ("setup",), "is for a dataset")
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

    def ready(self, work: Workspace, progress: Progress, announce: Callable[[str], None]) -> Ready:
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
            announce(f"fitting {summary}")
            method.fit(data)
            if self._name not in models.METHODS:
                run = partial(_run_checked, method, view.input_size)
                return Ready(run, view.mask, rectangle, summary)
            setup = view.surface, view.mask, view.input_size
            Model.of_fitted(self._name, method, *setup, summary).save(path)
        return Ready.of(Model.load(path), self._device)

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
        refuse(self._request, ("align_corners",), "is for an official model")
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
