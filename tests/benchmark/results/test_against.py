from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from procam.benchmark.results import read_results
from procam.benchmark.results.against import Baseline
from procam.benchmark.running import runner
from procam.cli import app
from procam.workers import run_jobs

PUBLISHED = Path(__file__).with_name("results-0.2.0.csv")
OLD = next(row for row in read_results(PUBLISHED) if row.method == "compenhr")
ROW = replace(OLD, psnr=20.0, ssim=0.8, delta_e=5.0, data_hash="here", data_id="described")
MINE = """
from procam.baselines.compensation.uncompensated import Uncompensated

class Mine(Uncompensated):
    def compensate(self, desired):
        return super().compensate(desired)
"""


def judged(now, before=(ROW,), **choices):
    return Baseline(Path("old.csv"), before, **choices).judge(now)


@given(st.floats(-5, 5), st.floats(0, 3))
def test_psnr_may_fall_by_the_tolerance_and_no_more(change_db, tolerance_db):
    verdict = judged([replace(ROW, psnr=20 + change_db)], tolerance_db=tolerance_db)

    if abs(change_db + tolerance_db) > 1e-9:
        assert bool(verdict.faults) == (change_db < -tolerance_db)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"psnr": 19.0}, "worse on flat (surrogate): PSNR 20.00 to 19.00 dB (-1.00)"),
        ({"psnr": 25.0, "ssim": 0.78}, "SSIM 0.8000 to 0.7800"),
        ({"delta_e": 5.3}, "CIEDE2000 5.00 to 5.30 (+0.30)"),
        ({"status": "failed", "psnr": None, "error": "no luck"}, "failed: no luck"),
        ({"method": "renamed"}, "no earlier row"),
        ({"seed": 1}, "with seed 1"),
        ({"steps": 5000, "psnr": 30.0}, "steps was 600, and is 5000"),
        ({"pairs": 8}, "pairs was 500, and is 8"),
        ({"convention": "standard"}, "convention was paper"),
        ({"data_id": "other", "data_hash": "other"}, "data is different"),
        ({"origin": "twin", "data_hash": "other"}, "twin is different"),
    ],
)
def test_what_is_worse_failed_or_incomparable_is_named(change, fault):
    [found] = judged([replace(ROW, **change)]).faults

    assert fault in found


def test_noise_another_machine_new_code_and_a_repair_pass():
    exact, failed = replace(ROW, psnr=float("inf")), replace(ROW, status="failed", psnr=None)
    elsewhere = replace(ROW, data_hash="there", method_hash="new", psnr=19.9, ssim=0.795)

    assert judged([elsewhere]).faults == []
    assert judged([replace(ROW, psnr=140.0)], [exact]).faults == []
    assert judged([ROW], [failed]).faults == []
    assert "failed before" in judged([ROW], [failed]).notes[0]
    assert "not run, of tps" in judged([ROW], [ROW, replace(ROW, method="tps")]).notes[0]


def test_seeds_are_averaged_and_setups_are_not():
    for column, other, faults in ("seed", 1, 0), ("setup", "wall", 1):
        before = [ROW, replace(ROW, **{column: other})]
        now = [replace(before[0], psnr=19.0), replace(before[1], psnr=21.0)]

        assert len(judged(now, before).faults) == faults


def test_the_command_catches_an_edit_that_swaps_the_channels(walls, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "run_jobs", lambda *given, isolated, **k: run_jobs(*given, **k))
    monkeypatch.chdir(tmp_path)

    def bench(out, *more):
        command = ["bench", str(walls.folder), "--setup", "8-bit", "--method", "mine.py:Mine"]
        return CliRunner().invoke(app, [*command, "--out", out, *more])

    Path("mine.py").write_text(MINE)
    bench("good")
    same = bench("new", "--against", "good")
    Path("mine.py").write_text(
        MINE.replace("super().compensate(desired)", "super().compensate(desired).flip(1)")
    )
    swapped = bench("new", "--against", "good/results.csv")
    with_itself = bench("new", "--against", "new")

    assert (same.exit_code, swapped.exit_code, with_itself.exit_code) == (0, 1, 1)
    assert "none of 2 scores is worse" in same.stdout
    assert "Mine is worse on 8-bit (closed-loop): PSNR" in swapped.stdout
    assert "compared with itself" in with_itself.stderr
