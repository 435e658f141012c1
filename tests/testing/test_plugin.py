"""A user's suite, in a folder and a process of its own, without a renderer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

CONFTEST = """
import sys
sys.modules.update(mitsuba=None, drjit=None, bpy=None)
"""
SUITE = """
import os
import pytest
from compensator import WarpAndGain

FAULTS = {
    "none": lambda images: images,
    "swapped": lambda images: images.flip(1),
    "shifted": lambda images: images.roll(1, dims=3),
    "gamma": lambda images: images ** (1 / 2.2),
}

@pytest.fixture(scope="module")
def model(procam_case):
    model = WarpAndGain()
    model.fit(procam_case.data(steps=30))
    return lambda desired: FAULTS[os.environ.get("FAULT", "none")](model.compensate(desired))

def test_loop(model, procam_case, procam_check):
    result = procam_case.closed_loop(model)
    procam_check.quality(result, min_psnr=8)
    procam_check.stored(result)
"""
RIGS = ["flat", "curved", "glossy", "translucent"]


def python(folder, *arguments):
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def failures(report):
    tests = ElementTree.parse(report).iter("testcase")
    return {test.get("name"): test.findtext("failure") or test.findtext("error") for test in tests}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """With its scores stored by two xdist workers."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "conftest.py").write_text(CONFTEST)
    (folder / "test_model.py").write_text(SUITE)
    shutil.copy(Path(__file__).parents[2] / "examples" / "compensator.py", folder)
    child = python(folder, "-m", "pytest", "--procam-update", "-n", "2")
    assert child.returncode == 0, child.stdout + child.stderr
    assert "procam: stored 4 scores" in child.stdout
    return folder


@pytest.fixture(scope="module")
def reports(project, walls):
    """Several runs in one process, which spares each the import of torch."""
    (project / "pytest.ini").write_text("[pytest]\nprocam_rigs = coaxial-curved\n")
    (project / "other.py").write_text(
        "import pytest\n"
        "def test_own(procam_rig): pass\n"
        "@pytest.mark.procam_rigs('glossy')\n"
        "def test_marked(procam_rig): assert procam_rig.camera.shape == (72, 96)\n"
    )
    rigs = [f"--procam-rig={name}" for name in RIGS]
    runs = {
        **dict.fromkeys(("none", "swapped", "shifted", "gamma"), rigs),
        "unstored": [],
        "dataset": ["other.py", f"--procam-rig={walls.folder}"],
        "misspelt": ["other.py", "--procam-rig=falt"],
    }
    script = f"""
import os, pytest
for name, options in {runs}.items():
    os.environ["FAULT"] = name if name in ("swapped", "shifted", "gamma") else "none"
    pytest.main([*options, f"--junitxml={{name}}.xml", f"--procam-pictures={{name}}"])
"""
    child = python(project, "-c", script)
    assert child.returncode == 0, child.stderr
    return {name: failures(project / f"{name}.xml") for name in runs}


def test_an_unchanged_model_passes(reports, project):
    assert reports["none"] == {f"test_loop[{rig}]": None for rig in RIGS}
    assert not (project / "none").exists()


@pytest.mark.parametrize("fault", ["swapped", "shifted", "gamma"])
@pytest.mark.parametrize("rig", RIGS)
def test_a_broken_model_fails_with_numbers_and_a_picture(reports, fault, rig):
    message = reports[fault][f"test_loop[{rig}]"]

    assert "stored" in message
    assert "tolerance" in message
    picture = next(line for line in message.splitlines() if "picture: " in line)
    with Image.open(picture.partition("picture: ")[2]) as image:
        assert image.width > 5 * 256


def test_a_score_that_was_never_stored_fails(reports, project):
    assert "--procam-update" in reports["unstored"]["test_loop[coaxial-curved]"]
    assert not list((project / "procam-scores").rglob("*coaxial*"))


def test_a_dataset_gives_a_test_for_each_setup_unless_a_marker_chooses(reports, walls):
    names = [*(f"test_own[{name}]" for name in walls), "test_marked[glossy]"]

    assert reports["dataset"] == dict.fromkeys(names)


def test_a_misspelt_rig_is_an_error(reports):
    [message] = reports["misspelt"].values()

    assert "falt: is no rig" in message


def test_a_run_that_does_not_use_it_imports_nothing_slow(tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import sys\n"
        "def test_plain():\n"
        "    assert not {'torch', 'numpy', 'pydantic', 'h5py'} & set(sys.modules)\n"
        "    ours = {name for name in sys.modules if name.startswith('procam')}\n"
        "    assert ours == {'procam', 'procam.errors', 'procam.pytest_plugin'}\n"
    )

    child = python(tmp_path, "-m", "pytest", "-p", "no:hypothesispytest")

    assert child.returncode == 0, child.stdout
