"""The scripts behind the published figures, and the example, at toy sizes."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run(script, *arguments):
    command = [sys.executable, ROOT / script, *map(str, arguments)]
    child = subprocess.run(command, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    return child.stdout


def test_accuracy_prints_the_same_tables_from_its_cache(tmp_path):
    arguments = ["flat", "--no-cycles", "--scale", 0.15, "--effort", 0.03, "--cache", tmp_path]

    first = run("scripts/accuracy.py", *arguments)
    written = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}

    assert run("scripts/accuracy.py", *arguments) == first
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == written
    assert first.count("| flat |") == 4


def test_the_example_moves_every_parameter_toward_the_truth():
    printed = run("examples/recover_materials.py", "--steps", 3)

    found = {name: float(value) for name, value in re.findall(r"(?m)^(\w+): ([\d.]+)", printed)}
    assert found["albedo"] > 0.5
    assert found["roughness"] < 0.7
    assert found["scattering_per_mm"] > 0.15
