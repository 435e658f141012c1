"""The worker's entry point, run as a script: answer requests until standard input ends."""

import os
import queue
import shutil
import signal
import sys
import tempfile
import threading
from pathlib import Path
from types import ModuleType
from typing import Any

BLENDER_SERIES = (5, 0)


def main() -> None:
    # Blender logs to standard output, so the replies move to a descriptor of their own.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _expose_procam()
    from procam.simulator.blender.messages import send

    # Blender's own temporary files go here too, so that one removal cleans up.
    scratch = tempfile.tempdir = os.environ["TMPDIR"] = os.environ["TEMP"] = tempfile.mkdtemp()
    requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    listener = threading.Thread(target=_listen, args=(requests, scratch))
    listener.start()
    try:
        import bpy

        if bpy.app.version[:2] != BLENDER_SERIES:
            raise ImportError(f"bpy is {bpy.app.version_string}, not 5.0")
        from procam.simulator.blender.worker.actions import perform
    except Exception as error:
        send(replies, {"error": " ".join(str(error).split())[:200]})
        return
    send(replies, {"version": bpy.app.version_string})
    while True:
        send(replies, perform(**requests.get()))


def _expose_procam() -> None:
    """Make the parent's copy of procam importable, without the libraries installed beside it."""
    for name, path in {
        "procam": sys.argv[1],
        "procam.simulator": Path(__file__).parents[2],
    }.items():
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(path)]


def _listen(requests: queue.SimpleQueue[dict[str, Any]], scratch: str) -> None:
    """Pass requests on. However the parent ends, the pipe closes; then leave, even mid-render."""
    from procam.simulator.blender.messages import receive

    try:
        while True:
            requests.put(receive(sys.stdin.buffer))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


if __name__ == "__main__":
    main()
