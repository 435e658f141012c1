import os
import subprocess
import sys

import pytest

from procam.errors import ProcamError
from procam.simulator.mitsuba import runtime

CPU_ONLY = {"CUDA_VISIBLE_DEVICES": ""}


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_the_proof_is_paid_for_once(tmp_path):
    code = (
        "from procam.simulator.mitsuba import runtime\n"
        "prove = runtime.prove\n"
        "runtime.prove = lambda variant: print('proving', prove(variant).variant)\n"
        "runtime.activate()"
    )
    first, second = (python(code, XDG_CACHE_HOME=str(tmp_path), **CPU_ONLY) for _ in range(2))

    assert first.stdout == "proving llvm_ad_rgb\n"
    assert (second.returncode, second.stdout) == (0, "")


def test_a_variant_that_is_not_jit_rgb_is_replaced():
    code = (
        "import mitsuba as mi; mi.set_variant('scalar_rgb')\n"
        "from procam.simulator.mitsuba.runtime import activate; print(activate())"
    )
    assert python(code, **CPU_ONLY).stdout == "llvm_ad_rgb\n"


def test_a_missing_libllvm_names_the_fix(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("DRJIT_LIBLLVM_PATH", str(tmp_path / "libLLVM.so"))
    with pytest.raises(ProcamError, match=r"no usable libLLVM.*DRJIT_LIBLLVM_PATH.*apt-get"):
        runtime.prove()


def test_an_abort_in_the_renderer_is_survived_and_explained(monkeypatch, tmp_path):
    (tmp_path / "mitsuba.py").write_text(
        "import os; os.write(2, b'LLVM ERROR: no'); os.kill(os.getpid(), 9)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(ProcamError, match=r"failed \(Killed: LLVM ERROR: no\).*libllvm15"):
        runtime.prove()
