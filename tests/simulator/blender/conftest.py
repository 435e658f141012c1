import os
import subprocess
import sys
import textwrap

import pytest

from procam.simulator.blender.process import PYTHON_VARIABLE


@pytest.fixture(scope="session")
def in_blender():
    """Runs a script in Blender itself, in a folder, with none of procam's code."""

    def run(script, folder):
        python = os.environ.get(PYTHON_VARIABLE) or sys.executable
        source = "import bpy\n" + textwrap.dedent(script)
        done = subprocess.run([python, "-c", source], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return run


@pytest.fixture(scope="module", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield
