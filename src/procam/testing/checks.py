"""Assertions on a comparison. One that fails shows the numbers and saves a picture."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from torch import Tensor

from procam.errors import ProcamError
from procam.testing.comparison import Comparison
from procam.testing.picture import save_difference
from procam.testing.stored import StoredScores, store, stored_images

UPDATE_FLAG = "--procam-update"
_MAX_STEM = 120


@dataclass
class Checks:
    """The checks of one test."""

    test_name: str
    scores_folder: Path
    pictures_folder: Path
    update: bool = False
    written: list[Path] = field(default_factory=list, init=False)
    """The stored scores that ``update`` wrote."""
    _seen: Counter[str] = field(default_factory=Counter, init=False)

    def quality(
        self,
        comparison: Comparison,
        *,
        min_psnr: float | None = None,
        min_ssim: float | None = None,
        max_rmse: float | None = None,
        max_delta_e: float | None = None,
    ) -> None:
        """Fail unless every given limit holds. A score that is NaN meets none."""
        __tracebackhide__ = True
        lowest = {"psnr": min_psnr, "ssim": min_ssim}
        highest = {"rmse": max_rmse, "delta_e": max_delta_e}
        if all(limit is None for limit in (lowest | highest).values()):
            raise ProcamError("quality: no limit is given; add one, such as min_psnr=25")
        lines, holds = [], True
        for metric, limit in (lowest | highest).items():
            value = getattr(_require_comparison(comparison), metric)
            line = f"{metric:8}{value:9.4f}"
            if limit is not None:
                is_met = value >= limit if metric in lowest else value <= limit
                line += f"  needs {'>=' if metric in lowest else '<='} {limit:g}"
                line += "" if is_met else "  FAILS"
                holds &= is_met
            lines.append(line)
        stem = self._stem(f"{comparison.label}-quality")
        if not holds:
            self._fail(comparison, stem, [f"{comparison.label}: is below its limits", *lines])
        (self.pictures_folder / f"{stem}.png").unlink(missing_ok=True)

    def stored(
        self,
        comparison: Comparison,
        *,
        psnr: float = 0.1,
        ssim: float = 0.003,
        delta_e: float = 0.1,
    ) -> None:
        """Fail if a score is further than its tolerance from the stored one, or none is stored.

        A gain fails too: it may be a fault, and unless it is stored, its later loss would pass.
        """
        __tracebackhide__ = True
        stem = self._stem(_require_comparison(comparison).label)
        path = self.scores_folder / f"{stem}.json"
        if self.update:
            store(comparison, path)
            self.written.append(path)
        elif not path.is_file():
            scores = f"psnr {comparison.psnr:.2f}, ssim {comparison.ssim:.4f}"
            lines = [
                f"{comparison.label}: has no stored scores in {path}",
                f"it scores {scores}, delta_e {comparison.delta_e:.2f}",
                f"if that is right, run pytest {UPDATE_FLAG} and commit the new files",
            ]
            self._fail(comparison, stem, lines)
        elif lines := _changes(comparison, path, {"psnr": psnr, "ssim": ssim, "delta_e": delta_e}):
            lines.append(f"if the change is meant, run pytest {UPDATE_FLAG}")
            self._fail(comparison, stem, lines, stored_images(path, len(comparison.found)))
        (self.pictures_folder / f"{stem}.png").unlink(missing_ok=True)

    def _stem(self, label: str) -> str:
        self._seen[label] += 1
        number = f"-{self._seen[label]}" * (self._seen[label] > 1)
        return file_stem(f"{self.test_name}-{label}{number}")

    def _fail(
        self, comparison: Comparison, stem: str, lines: list[str], stored: Tensor | None = None
    ) -> NoReturn:
        __tracebackhide__ = True
        path = self.pictures_folder / f"{stem}.png"
        try:
            save_difference(comparison, stored, path)
            last = f"picture: {path}"
        except OSError as error:
            last = f"no picture: {path}: {error.strerror}; choose a folder with --procam-pictures"
        raise AssertionError("\n".join([*lines, last]))


def file_stem(text: str) -> str:
    """A name that any file system takes, and that differs for different texts."""
    plain = re.sub(r"[^a-z0-9_\[\].-]", "_", text.lower())[:_MAX_STEM]
    return plain if plain == text else f"{plain}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def _require_comparison(comparison: Comparison) -> Comparison:
    if not isinstance(comparison, Comparison):
        raise ProcamError(
            f"cannot check a {type(comparison).__name__}; give one result of a case's "
            "surrogate, closed_loop or separation, or of procam.testing.compare"
        )
    return comparison


def _changes(comparison: Comparison, path: Path, tolerances: dict[str, float]) -> list[str]:
    """Nothing if every score is within its tolerance."""
    before, now = StoredScores.read(path), StoredScores.of(comparison)
    if before.convention != now.convention:
        return [f"{comparison.label}: {path} holds scores in the {before.convention} convention"]
    lines, holds = [], True
    for metric, tolerance in tolerances.items():
        old, new = getattr(before, metric), getattr(now, metric)
        if old is None or new is None:
            is_near, line = old is new, f"{metric:8} now {new}, stored {old}"
        else:
            is_near = abs(new - old) <= tolerance
            line = f"{metric:8}{new:9.4f}  stored {old:9.4f}  {new - old:+8.4f}"
            line += f"  tolerance {tolerance:g}"
            if not is_near:
                line += "  BETTER" if (new > old) != (metric == "delta_e") else "  WORSE"
        lines.append(line)
        holds &= is_near
    return [] if holds else [f"{comparison.label}: differs from {path}", *lines]
