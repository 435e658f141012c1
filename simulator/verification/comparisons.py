"""What is compared, within which tolerance, and the table that shows it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from procam.simulator.light import PROJECTED_LAYERS, Layers
from procam.simulator.scene.parts import Part
from procam.simulator.verification.estimates import (
    Estimate,
    SquaredError,
    decibels,
    displayed,
    mean_difference,
    squared_error,
)
from procam.simulator.verification.probes import CHECKER, ODD_CHECKERS, PHOTO

Verdict = Literal["ok", "unsure", "FAIL"]

STANDARD_ERRORS = 2
"""How far beyond its limit an estimate must be to fail. Closer than that, it is unsure."""
FAINT = 0.005
"""A layer with less than this share of the light is judged as if it had that share."""
SAME_IMAGE_DB = 55.0
"""Renderers this close agree, however low their noise: rounding to 8 bits gives 59 dB."""


@dataclass(frozen=True)
class Tolerances:
    photo_db: float
    checker_db: float
    mean: float = 0.01
    global_mean: float = 0.01
    pattern: float = 0.2
    """Of a layer's RMS. Ignoring the pattern gives about 0.7 where light stays near its source."""
    below_floor_db: float | None = None
    """If given, it replaces the fixed limits on PSNR."""

    @classmethod
    def for_operator(cls, parts: Sequence[Part]) -> "Tolerances":
        diffuse = all(part.material.diffuse_weight == 1 for part in parts)
        return cls(45, 40) if diffuse else cls(40, 35)


BETWEEN_RENDERERS = Tolerances(SAME_IMAGE_DB, SAME_IMAGE_DB, global_mean=0.02, below_floor_db=2)


@dataclass(frozen=True)
class Check:
    """One line of a comparison: in dB for a whole frame, in % of the reference for a layer."""

    unit: Literal["dB", "%"]
    converged: float
    """The estimate without the per-frame renderers' noise."""
    is_bound: bool
    """Whether noise hides the error, so that ``converged`` is only the worst it can be."""
    measured: float
    noise: float
    """What ``measured`` would be from noise alone."""
    limit: float
    verdict: Verdict

    def show(self, value: float) -> str:
        return f"{value:.1f} dB" if self.unit == "dB" else f"{value:.2f}%"

    def __str__(self) -> str:
        bound = ("> " if self.unit == "dB" else "< ") if self.is_bound else ""
        return bound + self.show(self.converged)


@dataclass(frozen=True)
class Comparison:
    subject: str
    reference: str
    conditions: str
    checks: dict[str, Check]
    """By name: ``photo``, ``checker``, and ``LAYER mean`` and ``LAYER pattern`` for each layer."""

    @property
    def failures(self) -> list[str]:
        return [name for name, check in self.checks.items() if check.verdict == "FAIL"]

    def __str__(self) -> str:
        rows = [["", "converged", "measured", "noise", "limit", ""]]
        for name, check in self.checks.items():
            numbers = map(check.show, (check.measured, check.noise, check.limit))
            rows.append([name, str(check), *numbers, check.verdict])
        lines = [
            f"  {name:<24}" + "".join(f"{cell:>11}" for cell in cells) + f"  {verdict}"
            for name, *cells, verdict in rows
        ]
        heading = f"{self.subject} against {self.reference}: {self.conditions}"
        return "\n".join([heading, *map(str.rstrip, lines)])


def compare(
    subject: Layers, reference: Layers, lit: Tensor, within: Tolerances
) -> dict[str, Check]:
    """Check layers that come from a ``Probe``. A layer that both lack is left out."""
    checks = {
        name: _whole_frame(subject.total[:, frames], reference.total[:, frames], limit_db, within)
        for name, frames, limit_db in [
            ("photo", PHOTO, within.photo_db),
            ("checker", CHECKER, within.checker_db),
        ]
    }
    layers = {
        name.rstrip("_"): (getattr(subject, name), getattr(reference, name))
        for name in (*PROJECTED_LAYERS, "global_", "ambient")
    }
    layers = {name: pair for name, pair in layers.items() if any(each.any() for each in pair)}
    if "subsurface" not in layers:
        layers.pop("interreflection", None)  # It is the global layer.
    faint = FAINT * float(reference.total.mean())
    for name, pair in layers.items():
        limit = within.mean if name == "direct" else within.global_mean
        checks[f"{name} mean"] = _mean(*pair, faint, limit)
    for name, pair in layers.items():
        if name != "ambient" and lit.any():
            ours, theirs = (each[:, ODD_CHECKERS][..., lit] for each in pair)
            checks[f"{name} pattern"] = _pattern(ours, theirs, faint, within.pattern)
    return checks


def _whole_frame(subject: Tensor, reference: Tensor, limit_db: float, within: Tolerances) -> Check:
    error = squared_error(subject, reference, displayed)
    allowed = 10 ** (-limit_db / 10)
    if within.below_floor_db is not None:
        allowed = max(allowed, error.noise * (10 ** (within.below_floor_db / 10) - 1))
    converged, is_bound = _resolved(error)
    measured, noise, limit = map(decibels, (error.measured, error.noise, allowed))
    verdict = _verdict(error.converged, allowed)
    return Check("dB", decibels(converged), is_bound, measured, noise, limit, verdict)


def _mean(subject: Tensor, reference: Tensor, faint: float, limit: float) -> Check:
    level = max(float(reference.mean()), faint, math.ulp(0))
    difference, spread = (value / level for value in mean_difference(subject, reference))
    verdict = _verdict(Estimate(abs(difference), spread), limit)
    return Check("%", 100 * difference, False, 100 * difference, 100 * spread, 100 * limit, verdict)


def _pattern(subject: Tensor, reference: Tensor, faint: float, limit: float) -> Check:
    error = squared_error(subject, reference)
    # The product of two draws has the converged layer's square as its mean, without the noise.
    power = max(float((reference[0] * reference[1]).mean()), faint**2, math.ulp(0))
    resolved, is_bound = _resolved(error)
    converged, measured, noise = (
        100 * math.sqrt(square / power) for square in (resolved, error.measured, error.noise)
    )
    verdict = _verdict(error.converged, limit**2 * power)
    return Check("%", converged, is_bound, measured, noise, 100 * limit, verdict)


def _resolved(error: SquaredError) -> tuple[float, bool]:
    """The converged error; or, if noise hides it, an upper bound and ``True``."""
    value, spread = error.converged
    margin = STANDARD_ERRORS * spread
    if value > margin or not error.noise:
        return value, False
    return min(max(value, 0) + margin, error.measured), True


def _verdict(error: Estimate, limit: float) -> Verdict:
    if error.value <= limit:
        return "ok"
    # Written so that NaN fails.
    return "unsure" if error.value - STANDARD_ERRORS * error.standard_error <= limit else "FAIL"
