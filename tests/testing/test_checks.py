import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from procam import ProcamError, Rig
from procam.baselines.compensation.uncompensated import Uncompensated
from procam.baselines.separation.nayar import Nayar
from procam.benchmark.protocols.separation import true_layers
from procam.benchmark.session import Request, run_benchmark
from procam.metrics import score
from procam.testing import Case, Checks, compare
from procam.testing.checks import file_stem
from procam.testing.recordings import COAXIAL, FOLDER, SIDE_BY_SIDE, find_recordings

GRAY = torch.full((2, 3, 16, 16), 0.5)


@pytest.fixture
def checks(tmp_path):
    return lambda update=False: Checks("test", tmp_path / "scores", tmp_path / "pictures", update)


def off_by(error):
    return compare(GRAY + error, GRAY)


def test_limits_are_checked_each_in_its_direction(checks, tmp_path):
    result = off_by(0.1)  # 20 dB

    for limit in {"min_psnr": 20.1}, {"max_rmse": 0.09}, {"min_ssim": 1}, {"max_delta_e": 1}:
        with pytest.raises(AssertionError, match=r"(?s)psnr +20\.0000.*picture") as failure:
            checks().quality(result, **limit)
        assert str(failure.value).count("FAILS") == 1
    assert len(list(tmp_path.glob("pictures/*.png"))) == 1
    checks().quality(result, min_psnr=19.9, max_rmse=0.11, min_ssim=0.9, max_delta_e=20)
    assert not list(tmp_path.glob("pictures/*.png"))


def test_no_check_passes_for_want_of_a_number(checks):
    with pytest.raises(ProcamError, match="no limit"):
        checks().quality(off_by(0.1))
    with pytest.raises(ProcamError, match="NaN"):
        off_by(math.nan)
    with pytest.raises(AssertionError, match="nan"):
        checks().quality(compare(GRAY[..., :4], GRAY[..., :4]), min_ssim=0)
    with pytest.raises(ProcamError, match="cannot check a tuple"):
        checks().stored((off_by(0), off_by(0)))


def test_a_stored_score_holds_within_its_tolerance_either_way(checks):
    checks(update=True).stored(off_by(0.1))

    checks().stored(off_by(0.1005))  # 0.04 dB
    checks().stored(off_by(0.11), psnr=1, ssim=0.1, delta_e=2)
    for error, verdict in (0.102, "WORSE"), (0.098, "BETTER"):
        with pytest.raises(AssertionError, match=f"psnr .* stored +20.0000 .* {verdict}"):
            checks().stored(off_by(error))


def test_the_checks_of_one_test_are_stored_apart(checks):
    identical = compare(np.zeros((4, 4, 3), np.uint8), np.zeros((4, 4, 3), np.uint8))
    for one in checks(update=True), checks():
        one.stored(identical)
        one.stored(off_by(0.1))

    with pytest.raises(AssertionError, match="no stored scores"):
        one.stored(off_by(0.1))


def test_a_merge_conflict_in_a_stored_score_is_an_error(checks, tmp_path):
    checks(update=True).stored(off_by(0.1))
    [path] = tmp_path.glob("scores/*.json")
    path.write_text("<<<<<<< HEAD\n" + path.read_text())

    with pytest.raises(ProcamError, match="damaged"):
        checks().stored(off_by(0.1))


@given(st.text(), st.text())
def test_tests_never_share_a_file_or_leave_its_folder(a, b):
    stems = [file_stem(f"test[{text}]") for text in (a, b, a.upper(), a * 100)]

    assert (stems[0] == stems[1]) == (a == b)
    assert (stems[0].casefold() == stems[2].casefold()) == (a == a.upper())
    assert all(Path(stem).name == stem and len(stem) < 200 for stem in stems)


def test_a_case_scores_as_the_benchmark_does(walls, tmp_path):
    rows = run_benchmark(walls.folder, tmp_path, Request(["uncompensated"], setups=["tinted"]))
    case, method = Case.open(walls["tinted"].path), Uncompensated()
    method.fit(case.data())

    surrogate, loop = case.surrogate(method), case.closed_loop(method)

    assert surrogate.psnr == rows[0].psnr
    assert loop.psnr == pytest.approx(rows[1].psnr, abs=0.1)  # Its noise is another draw.
    for result in surrogate, loop:
        assert score(result.found, result.wanted).psnr == pytest.approx(result.psnr)


def test_a_saved_rig_and_a_folder_of_them_are_cases(walls, tmp_path):
    for name in "float", "12-bit":
        walls[name].rig().save(tmp_path / f"{name}.h5")

    for recording in find_recordings(tmp_path):
        case, method = Case(recording), Uncompensated()
        method.fit(case.data())
        assert case.surrogate(method).psnr > 20
    with pytest.raises(ProcamError, match="several setups"):
        Case.open(tmp_path)


@pytest.mark.parametrize("name", SIDE_BY_SIDE + COAXIAL)
def test_every_built_in_rig_separates_and_lends_only_others(name):
    case = Case.open(name)

    direct, global_ = case.separate(Nayar())

    # Squares that are wider than the spread of light confuse the layers, but not their sum.
    white = sum(true_layers(case.rig())).clamp(0, 1)
    assert score((direct + global_).clamp(0, 1), white).psnr > 25
    assert name not in [scene.name for scene in case.scenes().train]


def test_the_rigs_are_small_and_the_script_remakes_them(tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "plugin_rigs.py"
    subprocess.run([sys.executable, script, "flat", "--out", tmp_path], check=True)
    images = torch.rand(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))

    made, shipped = (Rig.load(folder / "flat.h5")(images) for folder in (tmp_path, FOLDER))

    assert score(made, shipped).psnr > 45
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 3e6


def test_the_built_in_cases_do_not_move():
    """Users have stored scores on these rigs, images and noise."""
    case, method = Case.open("glossy"), Uncompensated()
    method.fit(case.data())

    assert case.closed_loop(method).psnr == pytest.approx(12.932, abs=0.02)
