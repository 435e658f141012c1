import errno
import subprocess
import sys
import warnings

import pytest
import torch
import typer

from procam import ProcamError
from procam.cli.terminal import one_line_failures, progress_bars


@pytest.mark.parametrize(
    ("error", "line", "code"),
    [
        (ProcamError("a.toml: [objects] is\nwrong"), "error: a.toml: [objects] is wrong", 1),
        (OSError(errno.ENOSPC, "No space left", "a.h5"), "error: a.h5: No space left", 1),
        (KeyboardInterrupt(), "interrupted", 130),
    ],
)
def test_a_failure_is_one_line_and_an_exit_code(capsys, error, line, code):
    with pytest.raises(typer.Exit) as ending, one_line_failures():
        raise error

    assert ending.value.exit_code == code
    assert capsys.readouterr() == ("", line + "\n")


def test_torch_running_out_of_memory_is_one_line(capsys):
    with pytest.raises(typer.Exit), one_line_failures():
        torch.empty(2**56)
    with pytest.raises(typer.Exit), one_line_failures():
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    assert capsys.readouterr().err.count("error: out of memory;") == 2


@pytest.mark.parametrize("bug", [ZeroDivisionError, RuntimeError])
def test_a_bug_keeps_its_traceback(bug):
    with pytest.raises(bug, match="a bug"), one_line_failures():
        raise bug("a bug")


def test_a_warning_is_one_line(capsys):
    with one_line_failures():
        warnings.warn("mind the mirror", stacklevel=1)

    assert capsys.readouterr().err == "warning: mind the mirror\n"


@pytest.mark.parametrize("terminal", ["0", "1"])
def test_progress_leaves_standard_output_to_the_results(capsys, monkeypatch, terminal):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")

    with progress_bars() as progress:
        for done in range(1, 101):
            progress("[/bold] tracing", done, 100)
        print("result")

    out, err = capsys.readouterr()
    assert out == "result\n"
    assert "[/bold] tracing: 100/100" in err
    assert ("\x1b" in err) == (terminal == "1")


def test_help_loads_neither_torch_nor_a_renderer():
    command = [sys.executable, "-X", "importtime", "-m", "procam", "--help"]

    run = subprocess.run(command, capture_output=True, text=True, check=True)

    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "generate" in run.stdout
    assert "typer" in loaded
    assert not loaded & {"torch", "mitsuba", "drjit", "bpy"}
