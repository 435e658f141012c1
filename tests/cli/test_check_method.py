import re
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from procam.cli import app

EXAMPLES = Path(__file__).parents[2] / "examples"
COMPENSATOR = """import numpy as np, torch
class Mine:
    def fit(self, data):
        self.size, self.gain = data.input_size, 1
        {fit}
    def compensate(self, desired):
        out = torch.nn.functional.interpolate(desired, self.size) * self.gain
        return {result}
"""
SEPARATOR = """import numpy as np, torch
class Mine:
    gain = 1
    def fit(self, scenes):
        {fit}
    def patterns(self):
        tiles = torch.eye(2).expand(3, 2, 2).permute(1, 0, 2)[:, :, None]
        return {patterns}
    def separate(self, captures):
        low, high = (captures * self.gain).aminmax(dim=0, keepdim=True)
        return {result}
"""


@pytest.fixture(autouse=True)
def no_renderer(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name in "mitsuba", "drjit", "bpy", "procam.simulator.tracing.trace":
        monkeypatch.setitem(sys.modules, name, None)


@pytest.fixture
def check(tmp_path):
    def run(code, *options):
        (tmp_path / "mine.py").write_text(code)
        return CliRunner().invoke(app, ["check-method", f"{tmp_path}/mine.py:Mine", *options])

    return run


def decibels(output, label):
    return map(float, re.search(rf"{label}: (\S+) dB .*: (\S+) dB", output).groups())


def test_the_example_compensator_passes_and_compensates():
    method = f"{EXAMPLES}/compensator.py:WarpAndGain"
    result = CliRunner().invoke(app, ["check-method", method, "--steps", "100"])

    assert result.exit_code == 0, result.output
    its, uncompensated = decibels(result.stdout, "closed-loop")
    assert its > uncompensated + 2


def test_the_example_separator_passes_and_comes_near_nayar():
    result = CliRunner().invoke(app, ["check-method", f"{EXAMPLES}/separator.py:Stripes"])

    assert result.exit_code == 0, result.output
    its, nayar = decibels(result.stdout, "global")
    assert its > nayar - 3 > 25


@pytest.mark.parametrize(
    ("fit", "result"),
    [
        ("pass", "out.numpy().astype(float)[:, ::-1]"),
        ("self.gain = torch.rand(()) * np.random.rand()", "out"),
        ("self.gain = np.random.default_rng(data.training.seed).random()", "out"),
        ("data.capture(torch.ones(1, 3, *self.size))", "out.half()"),
    ],
)
def test_a_sound_compensator_passes(check, fit, result):
    found = check(COMPENSATOR.format(fit=fit, result=result))

    assert found.exit_code == 0, found.output


@pytest.mark.parametrize(
    ("fit", "result", "message"),
    [
        ("pass", "desired", r"\(3, 3, 72, 96\), not \(3, 3, 64, 64\).*data.input_size"),
        ("pass", "out.permute(0, 2, 3, 1)", "channels come second"),
        ("pass", "out.squeeze()", "keep the first axis"),
        ("pass", "out[:1]", "one image for each"),
        ("pass", "out[:, :1]", "three channels"),
        ("pass", "None", "returned None"),
        ("pass", "[*out]", "a list of 3"),
        ("pass", "(out * 255).byte()", "uint8; return floats"),
        ("pass", "out * 255", r"values from 0 to 2\d\d.*0..1"),
        ("pass", "out * 2 - 1", "values from -1 to"),
        ("pass", "out / out", "NaN"),
        ("pass", "torch.dropout(out / 2, 0.1, True)", r"unseeded randomness.*\.eval\(\)"),
        ("pass", "out / 2 + out.mean() / 2", "alone than in a batch"),
        ("self.gain = np.random.default_rng().random()", "out", "unseeded.*data.training.seed"),
        ("torch.ones(2) @ torch.ones(3)", "out", r"mine.py:5: Mine.fit: RuntimeError"),
        ("pass", "torch.nn.Linear(2, 2)(out)", r"mine.py:8: Mine.compensate: RuntimeError"),
        ("data.capture(torch.ones(1, 3, 2, 2))", "out", r"mine.py:5: .*\(1, 3, 64, 64\)"),
    ],
)
def test_a_compensators_fault_is_explained(check, fit, result, message):
    found = check(COMPENSATOR.format(fit=fit, result=result))

    assert found.exit_code == 1
    assert re.fullmatch(f"error: .*{message}.*\n", found.stderr), found.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"patterns": "tiles * 255"}, "patterns returned values from 0 to 255"),
        ({"patterns": "tiles[:, 0]"}, r"not \(N, 3, h, w\)"),
        ({"patterns": "np.random.default_rng().random((2, 3, 2, 2))"}, "patterns gives.*unseeded"),
        ({"result": "high"}, "return two layers"),
        ({"result": "high[0], low[0]"}, "keep the first axis"),
        ({"result": "high * 255, low * 255"}, "return them in 0..1"),
        ({"result": "high, (-high).sqrt()"}, "NaN"),
        ({"result": "high, torch.rand_like(low)"}, "separate gives.*unseeded"),
        ({"fit": "self.gain = np.random.default_rng().random()"}, "scenes.training.seed"),
        ({"fit": "self.gain = 0.5\n    save = load = lambda self, folder: 0"}, "save and load"),
        (
            {
                "fit": "pass\n    save = load = lambda self, folder: 0\n"
                "    def __init__(self): self.gain = torch.rand(())"
            },
            "save and load",
        ),
    ],
)
def test_a_separators_fault_is_explained(check, change, message):
    parts = {"fit": "scenes.train[0].targets()", "patterns": "tiles", "result": "high - low, low"}

    found = check(SEPARATOR.format(**parts | change))

    assert found.exit_code == 1
    assert re.fullmatch(f"error: .*{message}.*\n", found.stderr), found.stderr


def test_the_traceback_comes_on_request(check):
    code = COMPENSATOR.format(fit="1 / 0", result="out")

    assert "Traceback" not in check(code).stderr
    assert 'mine.py", line 5, in fit' in check(code, "--traceback").stderr


def test_the_device_is_named_even_if_the_fit_fails(check):
    finished = check(COMPENSATOR.format(fit="1 / 0", result="out"), "--device", "cpu")

    assert finished.exit_code == 1
    assert finished.stdout.startswith("ok  device: cpu (")
