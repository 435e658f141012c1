"""`procam doctor`: what is installed, and whether it renders."""

import platform
from importlib.metadata import version

from procam.errors import ProcamError


def doctor() -> None:
    """Prove the renderer with a tiny render, and report versions, the device and Blender."""
    from procam.simulator.mitsuba.runtime import prove

    _report("python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    for package in ("procam", "torch", "mitsuba", "drjit", "numpy"):
        _report(package, version(package))
    _report("device", _torch_device())
    _report("blender", _blender())
    proof = prove()
    _report("renderer", f"works: {proof.variant} with {proof.compiler}")


def _report(subject: str, state: str) -> None:
    print(f"{subject:<9}{state}", flush=True)


def _torch_device() -> str:
    import torch

    if torch.cuda.is_available():
        return f"cuda ({torch.cuda.get_device_name()})"
    return f"cpu ({torch.get_num_threads()} threads)"


def _blender() -> str:
    from procam.simulator.blender.process import Worker

    try:
        with Worker() as worker:
            return worker.blender_version
    except ProcamError as error:
        return f"absent, and needed only for Cycles and .blend files: {error}"
