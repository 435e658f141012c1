"""Trying a method on a tiny case, before it costs a benchmark's time."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor

from procam.baselines.compensation.oracle import Oracle
from procam.baselines.compensation.protocol import Compensator
from procam.baselines.compensation.uncompensated import Uncompensated
from procam.baselines.entry import CompensationMethod, Method, SeparationMethod
from procam.baselines.own.outputs import ROUNDING
from procam.baselines.separation.nayar import Nayar
from procam.baselines.separation.protocol import Separator, Storable
from procam.compute import torch_device
from procam.errors import ProcamError
from procam.hardware import device_label
from procam.testing import Case, Comparison
from procam.text import counted

BATCH = 3
SAME = 1e-4
"""Far below a code, and above what another order of summing changes."""
_UNSEEDED_FIT = (
    "two fits with one seed give results that differ by up to {gap:.2g}, so something in them is "
    "unseeded. procam seeds the global generators of random, NumPy and torch; "
    "seed any other, such as np.random.default_rng(), with {holder}.training.seed"
)
_UNSEEDED_CALL = (
    "{call} gives results that differ by up to {gap:.2g} for the same images, so it uses unseeded "
    "randomness or keeps state. Call .eval() on networks with dropout, "
    "and seed any noise anew in each call"
)


def check_method(
    method: Method, steps: int, device: str | None = None, rig: str | None = None
) -> Iterator[str]:
    """A line for each check that passes. The first that fails raises a ``ProcamError``."""
    if method.predictions:
        raise ProcamError(
            f"{method.predictions.folder}: holds predictions for one dataset, and cannot run on "
            "another; `procam bench DATASET --method FOLDER` checks every file"
        )
    if method.build is Oracle:
        raise ProcamError("oracle needs the benchmark to reveal the rig; use `procam bench`")
    default_rig = "curved" if isinstance(method, CompensationMethod) else "coaxial-glossy"
    case = Case.open(rig or default_rig, torch_device(device))
    yield f"device: {device_label(case.device)}"
    if isinstance(method, CompensationMethod):
        yield from _check_compensator(method, case, steps)
    else:
        yield from _check_separator(method, case, steps)


def _check_compensator(method: CompensationMethod, case: Case, steps: int) -> Iterator[str]:
    def fitted(compensator: Compensator) -> Compensator:
        compensator.fit(case.data(steps))
        return compensator

    def run(compensator: Compensator, count: int = BATCH) -> Tensor:
        with torch.no_grad():
            return compensator.compensate(case.desired(count)).clone()

    data, desired = case.data(), case.desired(BATCH)
    first = fitted(method.build())
    yield f"fit: ran on {case.name}, given {len(data.train)} pairs and {steps} steps"
    inputs, alone = run(first), run(first, 1)
    yield f"shape: {tuple(desired.shape)} gives {tuple(inputs.shape)}, all finite"
    low, high = map(float, inputs.aminmax())
    if method.is_own and (low < -ROUNDING or high > 1 + ROUNDING):
        raise ProcamError(
            f"compensate returned values from {low:.3g} to {high:.3g}, and a projector shows "
            "the range 0..1; scale them, or end with .clamp(0, 1) if they only overshoot"
        )
    yield f"range: {low:.2f} to {high:.2f}"
    _require_same(inputs, run(first), _UNSEEDED_CALL, call="compensate")
    # Half a code: kernels round differently at another batch size, and a warp magnifies that.
    if (gap := _gap(inputs[:1], alone)) > _tolerance(case.device, 0.5 / 255):
        raise ProcamError(
            f"compensate gives an image another result alone than in a batch, by up to {gap:.2g}; "
            "call .eval() on networks with batch norm, and take no statistics over the batch"
        )
    _require_same(inputs, run(fitted(method.build())), _UNSEEDED_FIT, holder="data")
    yield "repeatable: in a second call, in another batch and after a second fit"
    plain = fitted(Uncompensated())
    for protocol in case.surrogate, case.closed_loop:
        yield _beside(protocol(first), protocol(plain), "uncompensated")


def _check_separator(method: SeparationMethod, case: Case, steps: int) -> Iterator[str]:
    def fitted() -> Separator:
        separator = method.separator()
        # Not 0, with which a separator is built to be loaded: that would hide unsaved weights.
        separator.fit(case.scenes(steps, seed=1))
        return separator

    def run(separator: Separator) -> Tensor:
        return torch.cat(case.separate(separator))

    first, count = fitted(), len(case.scenes().train)
    yield f"fit: ran, given {counted(count, 'scene')} and {steps} steps"
    tiles = first.patterns()
    _require_same(tiles, first.patterns(), _UNSEEDED_CALL, call="patterns")
    yield f"patterns: {tuple(tiles.shape)}, within 0..1"
    layers = run(first)
    yield f"shape: two layers of {tuple(layers[:1].shape)} on {case.name}, all finite"
    _require_same(layers, run(first), _UNSEEDED_CALL, call="separate")
    _require_same(layers, run(fitted()), _UNSEEDED_FIT, holder="scenes")
    yield "repeatable: in a second call and after a second fit"
    loaded = method.separator()
    if isinstance(first, Storable) and isinstance(loaded, Storable):
        with tempfile.TemporaryDirectory() as folder:
            first.save(Path(folder))
            loaded.load(Path(folder))
        fault = "after save and load the layers differ by up to {gap:.2g}; save all that fit learns"
        _require_same(layers, run(loaded), fault)
        yield "save and load: give the same layers"
    for its, nayars in zip(case.separation(first), case.separation(Nayar()), strict=True):
        yield _beside(its, nayars, "nayar-25")


def _gap(a: Tensor, b: Tensor) -> float:
    return float((a - b).abs().max()) if a.shape == b.shape else float("inf")


def _tolerance(device: torch.device, on_cpu: float) -> float:
    """CUDA sums gradients in no fixed order, so two fits there differ by a few codes."""
    return on_cpu if device.type == "cpu" else 0.02


def _require_same(a: Tensor, b: Tensor, fault: str, **names: str) -> None:
    if (gap := _gap(a, b)) > _tolerance(a.device, SAME):
        raise ProcamError(fault.format(gap=gap, **names))


def _beside(its: Comparison, other: Comparison, name: str) -> str:
    return f"{its.label}: {its.psnr:.1f} dB ({name}: {other.psnr:.1f} dB)"
