"""Whether methods have got worse than in earlier results."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from procam.benchmark.results import RESULTS, Row, read_results
from procam.benchmark.results.contests import identified
from procam.errors import ProcamError
from procam.text import listed

TOLERANCE_DB = 0.25
MAX_TOLERANCE_DB = 100.0
EXACT_DB = 90.0
"""Above this, a PSNR measures only rounding."""
LEAST_SSIM_CHANGE, LEAST_DELTA_E_CHANGE = 1e-4, 0.01


@dataclass(frozen=True)
class Verdict:
    compared: int
    """The scores that had an earlier one. A score is the mean over a setup's seeds."""
    faults: list[str]
    """What is worse, has failed, or cannot be compared."""
    notes: list[str]


@dataclass(frozen=True)
class Baseline:
    path: Path
    rows: Sequence[Row]
    tolerance_db: float = TOLERANCE_DB

    @classmethod
    def read(cls, path: Path, out: Path, tolerance_db: float = TOLERANCE_DB) -> "Baseline":
        """From a results.csv or its folder, for a run into ``out``."""
        if not 0 <= tolerance_db <= MAX_TOLERANCE_DB:
            raise ProcamError(f"--tolerance: is {tolerance_db}; give 0 to {MAX_TOLERANCE_DB:g} dB")
        path = path / RESULTS if path.is_dir() else path
        if not (rows := read_results(path)):
            raise ProcamError(f"{path}: has no rows; name the results of a finished run")
        if (out / RESULTS).exists() and path.samefile(out / RESULTS):
            raise ProcamError(
                f"{path}: belongs to --out, and would be compared with itself; "
                "copy it elsewhere, or use another --out"
            )
        return cls(path, rows, tolerance_db)

    def judge(self, rows: Sequence[Row]) -> Verdict:
        both = identified([*rows, *self.rows])
        earlier, by_score = defaultdict(list), defaultdict(list)
        for row in both[len(rows) :]:
            earlier[row.key].append(row)
        for row in both[: len(rows)]:
            by_score[row.key[:-1]].append(row)
        faults: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        worse, notes, compared = [], [], 0
        for now in by_score.values():
            method, where, pairs = now[0].method, _where(now[0]), []
            for row in now:
                found = earlier.pop(row.key, [])
                before = min(found, key=lambda one: bool(_difference(row, one)), default=None)
                if fault := _fault(row, before):
                    faults[method, fault][where] = None
                elif before and before.status == "ok":
                    pairs.append((before, row))
                else:
                    notes.append(f"{method} on {where}: failed before, and is ok now")
            compared += bool(pairs)
            if pairs and (losses := ", ".join(self._losses(pairs))):
                seeds = f" over {len(pairs)} seeds" * (len(pairs) > 1)
                worse.append(f"{method} is worse on {where}{seeds}: {losses}")
        if earlier:
            names = listed([*dict.fromkeys(found[0].method for found in earlier.values())])
            notes.append(f"{len(earlier)} earlier rows were not run, of {names}")
        others = [
            f"{method} on {listed([*where])}: {why}" for (method, why), where in faults.items()
        ]
        return Verdict(compared, worse + others, [*dict.fromkeys(notes)])

    def _losses(self, pairs: Sequence[tuple[Row, Row]]) -> Iterator[str]:
        """Each metric may lose what an error that grows by the tolerance would cost it."""

        def means(metric: str, most: float = math.inf) -> list[float]:
            sides = zip(*pairs, strict=True)
            return [fmean(min(getattr(row, metric), most) for row in side) for side in sides]

        growth = 10 ** (self.tolerance_db / 20)
        before, now = means("psnr", EXACT_DB)
        if before - now > self.tolerance_db:
            yield f"PSNR {before:.2f} to {now:.2f} dB ({now - before:+.2f})"
        before, now = means("ssim")
        if 1 - now > (1 - before) * growth**2 + LEAST_SSIM_CHANGE:
            yield f"SSIM {before:.4f} to {now:.4f} ({now - before:+.4f})"
        before, now = means("delta_e")
        if now > before * growth + LEAST_DELTA_E_CHANGE:
            yield f"CIEDE2000 {before:.2f} to {now:.2f} ({now - before:+.2f})"


def _fault(row: Row, before: Row | None) -> str | None:
    if row.status != "ok":
        return f"failed: {row.error}"
    if before is None:
        return f"cannot be compared: there is no earlier row of that name with seed {row.seed}"
    if difference := _difference(row, before):
        return f"cannot be compared: {difference}"
    return None


def _difference(row: Row, before: Row) -> str | None:
    is_described_alike = row.data_id and row.data_id == before.data_id and row.origin != "twin"
    if not is_described_alike and row.data_hash != before.data_hash:
        if row.suite != before.suite:
            return f"suite was {before.suite or 'none'}, and is {row.suite or 'none'}"
        old = "; if it is not, run `procam bench` on their folder again" * (not before.data_id)
        return f"the earlier rows' {'twin' if row.origin == 'twin' else 'data'} is different{old}"
    # Version 1 had no column for the pairs, but its budget tells them.
    tells_pairs = before.pairs is not None or before.budget != row.budget
    for column in "convention", "steps", *["pairs"] * tells_pairs:
        if (was := getattr(before, column)) != (now := getattr(row, column)):
            return f"{column} was {was}, and is {now}"
    return None


def _where(row: Row) -> str:
    return f"{row.setup} ({row.protocol}{', against nayar' * (row.reference == 'nayar')})"
