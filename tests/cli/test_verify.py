import pytest
from typer.testing import CliRunner

from procam.cli import app
from procam.simulator.transport import Transport

SMALL = ["--scale", "0.1", "--spp", "64", "--quality", "8"]


def verify(*arguments):
    return CliRunner().invoke(app, ["verify", *arguments])


@pytest.fixture
def no_blender(monkeypatch, tmp_path):
    monkeypatch.setenv("PROCAM_BLENDER_PYTHON", str(tmp_path / "python"))


def test_a_preset_passes_and_cycles_is_left_out_aloud(no_blender):
    result = verify("flat", *SMALL)

    assert result.exit_code == 0, result.output
    assert "operator against mitsuba" in result.stdout
    assert "direct mean" in result.stdout
    assert "Leaving out Cycles" in result.stderr
    assert result.stderr.count("using cpu") == result.stderr.count(", and Mitsuba's ") == 1


def test_a_wrong_operator_exits_with_an_error(monkeypatch):
    layers = Transport.layers
    monkeypatch.setattr(Transport, "layers", lambda self, light: layers(self, 1.1 * light))

    result = verify("flat", "--renderer", "mitsuba", *SMALL)

    assert result.exit_code == 1
    assert "FAIL" in result.stdout
    assert "direct mean (operator against mitsuba)" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["flat", "--renderer", "cycles"], "PROCAM_BLENDER_PYTHON"),
        (["flat", "--renderer", "mitsuba", "--scale", "16"], "too large"),
        (["flta"], "no such file or preset"),
    ],
)
def test_bad_input_gets_one_line(no_blender, arguments, cause):
    result = verify(*arguments)

    assert result.exit_code == 1
    [line] = result.stderr.splitlines()
    assert cause in line


@pytest.mark.blender
def test_all_three_agree_and_mirrors_are_mentioned():
    both = ["--renderer", "mitsuba", "--renderer", "cycles"]
    result = verify("mirror", *both, "--scale", "0.1", "--spp", "256", "--quality", "16")

    assert result.exit_code == 0, result.output
    assert "mitsuba against cycles" in result.stdout
    assert result.stdout.count("perfect mirror") == 3
    assert "warning" not in result.stderr
