"""What lies behind each camera pixel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Geometry:
    """Taken along the ray through each pixel's centre and the centres of both lenses."""

    depth_m: NDArray[np.float32]
    """``(H, W)``, along the camera's axis; 0 where the ray hits nothing."""
    normal: NDArray[np.float32]
    """``(H, W, 3)`` shading normals in the world, facing the camera."""
    albedo: NDArray[np.float32]
    """``(H, W, 3)`` linear."""
    projector_xy: NDArray[np.float32]
    """``(H, W, 2)`` in OpenCV's pixel convention; NaN where not ``lit``."""
    lit: NDArray[np.bool_]
    """``(H, W)``: whether the projector shines on the point directly."""
