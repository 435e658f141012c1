"""What a user asks of a compensation job, and which choices go together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path

from procam.baselines.compensation import model as models
from procam.errors import ProcamError
from procam.jobs.compensate.placing import FITS, Fit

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


def check_request(request: Request, source: Path, has_images: bool) -> None:
    if request.fit not in FITS:
        raise ProcamError(f"fit: {request.fit!r} is unknown; choose from {', '.join(FITS)}")
    for name in "pairs", "steps":
        if (value := getattr(request, name)) is not None and value < 1:
            raise ProcamError(f"{name}: {value} is too few; give 1 or more")
    if not source.exists():
        raise ProcamError(f"{source}: no such file or folder; name a model, a dataset or captures")
    if source.is_file():
        for_setups = (f.name for f in fields(request) if f.name not in ("fit", "seed", "device"))
        refuse(request, for_setups, f"is for a setup's captures, and {source} is a file")
    elif request.model:
        refuse(request, _TRAINING, "is for training, and --model is trained already")
    else:
        refuse(request, ("align_corners",), "is for --model")
    if not has_images and (source.is_file() or request.method not in (None, *models.METHODS)):
        raise ProcamError("nothing to write; name images or folders of them to compensate")


def refuse(request: Request, names: Iterable[str], reason: str) -> None:
    for name in names:
        if getattr(request, name):
            flag = _FLAGS.get(name, name.replace("_", "-"))
            raise ProcamError(f"--{flag} {reason}; leave it out")
