import io
import os
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from typer.testing import CliRunner

from procam.cli import app
from procam.errors import ProcamError
from procam.simulator.blender.messages import receive, send
from procam.simulator.blender.process import PYTHON_VARIABLE, Worker


@given(st.lists(arrays.arrays(arrays.floating_dtypes(), arrays.array_shapes(min_side=0))))
def test_arrays_survive_the_pipe_wherever_they_stand(sent):
    pipe = io.BytesIO()
    send(pipe, {"deep": [{"array": array.T} for array in sent], "number": np.float32(2)})
    send(pipe, {"next": "é"})
    pipe.seek(0)

    first = receive(pipe)
    for array, found in zip(sent, first["deep"], strict=True):
        np.testing.assert_array_equal(found["array"], array.T, strict=True)
    assert (first["number"], receive(pipe)) == (2, {"next": "é"})


def fake_bpy(folder, monkeypatch, source):
    (folder / "bpy.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.delenv(PYTHON_VARIABLE, raising=False)


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("import a_missing_module", r'pip install "\.\[blender\]"'),
        ("raise ImportError('libXi.so.6: cannot open shared object file')", "apt-get install"),
        ("class app: version, version_string = (4, 2, 0), '4.2.0'", "4.2.0.*bpy==5.0.1"),
        ("import os; print('no AVX', flush=True); os._exit(3)", "exit status 3: no AVX"),
    ],
)
def test_an_unusable_bpy_gets_one_line_with_the_fix(tmp_path, monkeypatch, source, advice):
    fake_bpy(tmp_path, monkeypatch, source)
    with pytest.raises(ProcamError, match=advice) as raised:
        Worker()
    assert "\n" not in str(raised.value)


def test_an_interpreter_that_is_absent_or_bare_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv(PYTHON_VARIABLE, str(tmp_path / "bin" / "python"))
    with pytest.raises(ProcamError, match=f"{PYTHON_VARIABLE}: cannot run"):
        Worker()
    venv.create(tmp_path, symlinks=True)
    with pytest.raises(ProcamError, match=r"No module named.*pip install"):
        Worker()


def test_the_command_says_how_to_install_bpy_and_writes_nothing(tmp_path, monkeypatch):
    fake_bpy(tmp_path, monkeypatch, "import a_missing_module")
    out = tmp_path / "out"
    result = CliRunner().invoke(
        app, ["generate", "flat", "--renderer", "cycles", "--out", str(out)]
    )

    assert result.exit_code == 1
    assert 'pip install ".[blender]"' in result.stderr.splitlines()[-1]
    assert not list(out.rglob("*.h5"))


@pytest.mark.blender
def test_a_crashed_worker_gets_a_clear_error():
    worker = Worker()
    os.kill(worker.pid, signal.SIGKILL)
    with pytest.raises(ProcamError, match=r"worker crashed \(Killed, signal 9\)"):
        worker.call("build", staged={})
    with pytest.raises(ProcamError, match="has stopped"):
        worker.call("build", staged={})


PARENT = """
import threading, torch
from procam.simulator.blender.cycles import CyclesRenderer
from procam.simulator.presets import load_preset
renderer = CyclesRenderer(load_preset("flat").rescaled(1 / 8), 2**22, 0)
threading.Timer(1, lambda: print(renderer._worker.pid, flush=True)).start()
renderer.radiance(torch.ones(1, 3, renderer.setup.projector.height_px, 32))
"""


@pytest.mark.blender
def test_a_worker_ends_mid_render_when_its_parent_is_killed_and_leaves_no_files(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", PARENT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as parent:
        pid = int(parent.stdout.readline())
        assert parent.poll() is None
        parent.kill()

    def running():
        try:
            return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
        except OSError:
            return False

    # The render would take hours.
    deadline = time.monotonic() + 60
    while running() and time.monotonic() < deadline:
        time.sleep(0.05)
    if running():
        os.kill(pid, signal.SIGKILL)
        pytest.fail("the worker outlived its parent")
    assert not list(tmp_path.iterdir())
