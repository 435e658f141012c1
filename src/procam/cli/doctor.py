"""`procam doctor`: what is installed, and whether it renders."""

import platform
from importlib.metadata import version

from procam.errors import ProcamError


def doctor() -> None:
    """Prove the renderer with a tiny render, and report versions, the device and Blender."""
    from procam.compute import torch_device
    from procam.hardware import device_label
    from procam.simulator.mitsuba.runtime import prove

    _report("python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    for package in ("procam", "torch", "mitsuba", "drjit", "numpy"):
        _report(package, version(package))
    _report("device", device_label(torch_device()))
    _report("blender", _blender())
    proof = prove()
    _report("renderer", f"works: {proof.variant} with {proof.compiler}")


def _report(subject: str, state: str) -> None:
    print(f"{subject:<9}{state}", flush=True)


def _blender() -> str:
    from procam.simulator.blender.process import Worker

    try:
        with Worker() as worker:
            return worker.blender_version
    except ProcamError as error:
        return f"absent, and needed only for Cycles and .blend files: {error}"
