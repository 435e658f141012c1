from typer.testing import CliRunner

from procam.cli import app


def test_doctor_passes_without_blender(monkeypatch, tmp_path):
    monkeypatch.setenv("PROCAM_BLENDER_PYTHON", str(tmp_path / "python"))

    result = CliRunner().invoke(app, ["doctor"])

    report = dict(line.split(maxsplit=1) for line in result.stdout.splitlines())
    assert result.exit_code == 0
    assert report["mitsuba"].startswith("3.8.")
    assert report["blender"].startswith("absent")
    assert report["renderer"].startswith("works")


def test_doctor_names_the_fix_for_a_broken_libllvm(monkeypatch, tmp_path):
    junk = tmp_path / "libLLVM.so"
    junk.write_text("not a library")
    monkeypatch.setenv("DRJIT_LIBLLVM_PATH", str(junk))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")

    result = CliRunner().invoke(app, ["doctor"])

    assert result.exit_code == 1
    [line] = result.stderr.splitlines()
    assert f"unset DRJIT_LIBLLVM_PATH={junk}" in line
