"""A staged setup as a .blend file that needs nothing else."""

from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from procam.simulator.blender.worker import projector, scene

SAVED_KEY = "procam"
"""The custom property that holds, as JSON, what Blender has no setting for."""
SAMPLES_PER_PIXEL = 256


def save(
    staged: dict[str, Any], emitted: NDArray[np.float32], saved: dict[str, str], path: str
) -> None:
    """The camera is Blender's ordinary one, which any GPU renders and the viewport can edit."""
    scene.build(staged, distorted_camera=False)
    projector.project(emitted)
    built = bpy.context.scene
    built.cycles.samples = SAMPLES_PER_PIXEL
    built[SAVED_KEY] = saved["scene"]
    built.camera[SAVED_KEY] = saved["camera"]
    built.objects[projector.NAME][SAVED_KEY] = saved["projector"]
    for image in bpy.data.images:
        image.pack()
    bpy.ops.wm.save_as_mainfile(filepath=path, compress=True)
