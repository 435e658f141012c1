"""What the worker can be asked to do."""

import traceback
from collections.abc import Callable
from typing import Any

from procam.errors import ProcamError
from procam.simulator.blender.worker import reading, rendering, saving, scene

_ACTIONS: dict[str, Callable[..., Any]] = {
    "build": scene.build,
    "show": rendering.show,
    "crop": rendering.crop,
    "render": rendering.render,
    "read": reading.read,
    "save": saving.save,
}


def perform(action: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The reply to one request."""
    try:
        return {"result": _ACTIONS[action](**arguments)}
    except ProcamError as error:
        return {"error": str(error)}
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        reason = " ".join(f"{type(error).__name__} in {where.name}: {error}".split())
        return {"error": f"Blender failed to {action}: {reason}"}
