"""The calibration of a simulated rig. It comes from the devices alone, never from the scene."""

import warnings
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from procam.baselines.separation.protocol import Calibration
from procam.benchmark.protocols.separation import clean_light
from procam.errors import ProcamError
from procam.simulator.rig import Rig
from procam.simulator.setup import Setup
from procam.simulator.setup.devices import Camera, Projector
from procam.simulator.setup.objects import Rectangle

MIN_WHITE = 0.02
"""A pixel that white leaves darker than this is taken to be out of the projector's reach."""
PLANE_MARGIN = 1.5


def is_coaxial(setup: Setup) -> bool:
    """Whether the devices share a centre, so that depth does not change which pixels meet."""
    return setup.camera.position_m == setup.projector.position_m


def calibration_of(setup: Setup, device: torch.device, tiles: Tensor | None = None) -> Calibration:
    """``tiles`` are the method's patterns, which it has only once it is fitted."""

    def projector_xy() -> Tensor:
        if not is_coaxial(setup):
            raise ProcamError('this method needs a coaxial rig; give the setup rig = "coaxial"')
        camera = setup.camera.lens()
        y_px, x_px = np.mgrid[: camera.height_px, : camera.width_px] + 0.5
        xy = setup.projector.lens().project(camera.position_m + camera.directions(x_px, y_px))
        return torch.from_numpy(xy).float().to(device)

    if tiles is None:
        return Calibration(projector_xy)

    def on_white() -> Tensor:
        rig = _white_plane(setup.projector, setup.camera, device)
        white = clean_light(rig, torch.ones(1, 3, 1, 1))
        return torch.where(white > MIN_WHITE, clean_light(rig, tiles) / white, 0)

    return Calibration(projector_xy, on_white)


@lru_cache(maxsize=1)
def _white_plane(projector: Projector, camera: Camera, device: torch.device) -> Rig:
    """These devices in a dark room, before a plane at the projector's focus."""
    from scipy.spatial.transform import Rotation  # Slow to import, and few methods come here.

    lens = projector.lens()
    side_m = 2 * PLANE_MARGIN * lens.focus_distance_m * max(map(abs, lens.ideal_bounds()))
    # Along x the angles are not unique, and any of them serves.
    with warnings.catch_warnings(action="ignore"):
        angles_deg = Rotation.from_matrix(lens.to_world * (1, -1, -1)).as_euler("xyz", degrees=True)
    plane = Rectangle(
        size_m=(side_m, side_m),
        position_m=tuple(lens.position_m + lens.focus_distance_m * lens.to_world[:, 2]),
        rotation_deg=tuple(angles_deg),
    )
    metered = camera.model_copy(update={"exposure": "auto"})
    return Rig.trace(Setup(projector=projector, camera=metered, objects=(plane,)), device=device)
