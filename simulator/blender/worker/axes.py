"""The turns between procam's frames and Blender's."""

import numpy as np

WORLD_TO_BLENDER = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)
"""procam's world has y up, and Blender's z."""

DEVICE_FLIP = np.diag([1.0, -1.0, -1.0])
"""A device has y down and z forward; Blender's cameras and lights have y up and z back."""
