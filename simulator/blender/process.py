"""The Blender worker, seen from procam: start it, call it, and explain it when it dies.

bpy pins Python and NumPy, logs to stdout and cannot be forked, so it gets a process of its own.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path
from typing import IO, Any, Self, cast

from procam import errors
from procam.errors import ProcamError
from procam.simulator.blender.messages import receive, send

PYTHON_VARIABLE = "PROCAM_BLENDER_PYTHON"
INSTALL_ADVICE = (
    'on Python 3.11, run `pip install ".[blender]"` in procam\'s folder; on any other, run '
    f"`pip install bpy==5.0.1` in a Python 3.11 environment and set {PYTHON_VARIABLE} to its python"
)
SYSTEM_LIBRARIES = "libgl1 libsm6 libxfixes3 libxi6 libxkbcommon0 libxrender1 libxt6"
_SCRIPT = Path(__file__).parent / "worker" / "main.py"


class Worker:
    """One bpy process. It ends with ``close``, with this object, or with this process."""

    def __init__(self) -> None:
        self._python = os.environ.get(PYTHON_VARIABLE) or sys.executable
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the process)
        try:
            # -P keeps the worker's own folder, whose names could hide Blender's, off sys.path.
            self._process = subprocess.Popen(
                [self._python, "-P", _SCRIPT, Path(errors.__file__).parent],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
        except OSError as error:
            self._log.close()
            raise ProcamError(
                f"{PYTHON_VARIABLE}: cannot run {self._python}: {error.strerror}; "
                "set it to the python of an environment that has bpy"
            ) from None
        self._finalizer = weakref.finalize(self, _stop, self._process, self._log)
        self._greet()

    @property
    def pid(self) -> int:
        return self._process.pid

    def call(self, action: str, **arguments: Any) -> Any:
        """Run one of the worker's actions, and return what it returns."""
        if not self._finalizer.alive:
            raise ProcamError("the Blender worker has stopped; make a new renderer")
        try:
            send(cast(IO[bytes], self._process.stdin), {"action": action, "arguments": arguments})
            reply = receive(cast(IO[bytes], self._process.stdout))
        except (EOFError, OSError):
            raise ProcamError(
                f"the Blender worker crashed ({self._last_words()}); "
                "if memory ran out, try smaller images or meshes"
            ) from None
        except BaseException:
            # After an interrupt, the next call would get this one's answer.
            self.close()
            raise
        if "error" in reply:
            raise ProcamError(reply["error"])
        return reply["result"]

    def close(self) -> None:
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _greet(self) -> None:
        try:
            greeting = receive(cast(IO[bytes], self._process.stdout))
        except EOFError:
            raise ProcamError(
                f"the Blender worker did not start under {self._python} ({self._last_words()}); "
                + INSTALL_ADVICE
            ) from None
        if "version" in greeting:
            self.blender_version: str = greeting["version"]
            return
        self.close()
        if "cannot open shared object file" in greeting["error"]:
            advice = f"on Debian or Ubuntu, run `sudo apt-get install {SYSTEM_LIBRARIES}`"
        else:
            advice = INSTALL_ADVICE
        raise ProcamError(
            f"Blender is not usable in {self._python} ({greeting['error']}); {advice}"
        )

    def _last_words(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        self.close()
        if (code := self._process.returncode) < 0:
            return f"{signal.strsignal(-code)}, signal {-code}"
        return ": ".join([f"exit status {code}", *lines[-1:]])[:300]


def _stop(process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    # The end of its input is the worker's signal to clean up and leave.
    with contextlib.suppress(OSError):
        cast(IO[bytes], process.stdin).close()
    try:
        process.wait(timeout=5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    cast(IO[bytes], process.stdout).close()
    log.close()
