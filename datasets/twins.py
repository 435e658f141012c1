"""Fitting a twin to a recording, and testing it on captures that it has not seen."""

import math
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import torch
from numpy.typing import NDArray
from torch import Tensor

from procam.compute import torch_device
from procam.datasets.options import Split
from procam.datasets.reader import Dataset, Recording
from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.simulator.frames import frame_dtype
from procam.simulator.rig import Rig
from procam.simulator.twin.build import fit_rig
from procam.simulator.twin.evidence import MIN_PAIRS, USUAL_GAMMA, Evidence, pairs_to_use
from procam.simulator.twin.held_out import held_out_error, prediction_db

HELD_OUT_PAIRS = 16
BIT_DEPTHS: tuple[int | Literal["float"], ...] = (8, 16, "float")
"""The deepest that each type of stored frame holds."""

Source = Recording | Dataset | str | PathLike[str]


def fit_twin(
    source: Source,
    setup: str | None = None,
    pairs: int | None = None,
    projector_xy: Tensor | NDArray[Any] | None = None,
    device: str | torch.device | None = None,
    progress: Progress = silent,
) -> Rig:
    """``Rig.fit``"""
    recording, place = _recording(source, setup), torch_device(device or "cpu")
    captures = recording.captures("train")
    if pairs is not None and not 0 < pairs <= len(captures):
        raise ProcamError(
            f"{recording.path}: has {len(captures)} training pairs; ask for at most so many pairs"
        )
    split, held_out = _held_out(recording)
    spare = len(captures) - len(held_out) * (split == "train")
    bit_depth = next(each for each in BIT_DEPTHS if frame_dtype(each) == captures.array([]).dtype)
    is_linear = recording.is_linear or bit_depth == "float"

    try:
        count = pairs_to_use(
            min(pairs or spare, spare), recording.input_size, recording.camera_size
        )
        encoded = (
            (inputs, seen.clamp(min=0) ** (1 / USUAL_GAMMA) if is_linear else seen)
            for inputs, seen in _read(recording, "train", range(count), place)
        )
        evidence = Evidence.gather(encoded, count)
        given_xy = None if projector_xy is None else torch.as_tensor(projector_xy)
        rig = fit_rig(evidence, bit_depth, is_linear, given_xy, progress)
    except ProcamError as error:
        raise ProcamError(f"{recording.path}: {error}") from None
    rig.held_out = held_out_error(rig, _read(recording, split, held_out, place), fitted_pairs=count)
    return rig


def predicted_db(twin: Rig, recording: Recording) -> float:
    """The PSNR on the first few captures that a fit to ``recording`` would have held out."""
    split, held_out = _held_out(recording)
    return prediction_db(twin, _read(recording, split, held_out[:4], twin.device))


def _read(
    recording: Recording, split: Split, numbers: range, place: torch.device
) -> Iterator[tuple[Tensor, Tensor]]:
    stacks = recording.inputs(split), recording.captures(split)
    for start in range(0, len(numbers), 4):
        inputs, seen = (stack[numbers[start : start + 4]].to(place) for stack in stacks)
        yield inputs, seen


def _recording(source: Source, setup: str | None) -> Recording:
    if isinstance(source, Recording):
        return source
    if isinstance(source, Dataset):
        return source.choose(setup, "setup=")
    if not isinstance(source, str | PathLike):
        raise ProcamError(f"dataset: is a {type(source).__name__}; name a dataset's folder")
    path = Path(source)
    if path.suffix == ".h5" and path.is_file():
        path, setup = path.absolute().parent.parent, path.stem
    return Dataset.open(path).choose(setup, "setup=")


def _held_out(recording: Recording) -> tuple[Split, range]:
    """Validation pairs, or else the last training ones. Test pairs are left for benchmarks."""
    if count := len(recording.captures("validation")):
        return "validation", range(min(count, HELD_OUT_PAIRS))
    count = len(recording.captures("train"))
    if count <= MIN_PAIRS:
        raise ProcamError(
            f"{recording.path}: has {count} training pairs, and a twin needs {MIN_PAIRS + 1}, "
            "with one to test it on; capture 32 or more"
        )
    return "train", range(count - min(HELD_OUT_PAIRS, math.ceil((count - MIN_PAIRS) / 10)), count)
