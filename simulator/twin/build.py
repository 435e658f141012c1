"""From pairs to a twin."""

from typing import Literal

import torch
from torch import Tensor

from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.simulator.rig import Rig
from procam.simulator.twin.assembly import geometry_of, setup_of, transport_of
from procam.simulator.twin.evidence import Evidence
from procam.simulator.twin.fit import fit_parts
from procam.simulator.twin.matching import Matches
from procam.simulator.twin.sensor import fitted_noise


@torch.no_grad()
def fit_rig(
    evidence: Evidence,
    bit_depth: int | Literal["float"] = 8,
    is_linear: bool = False,
    projector_xy: Tensor | None = None,
    progress: Progress = silent,
) -> Rig:
    """A rig that predicts these captures from these inputs, on the device that holds them.

    Args:
        is_linear: Whether the twin's pictures are to be linear. The evidence must then have been
            encoded with the ``USUAL_GAMMA``.
        projector_xy: ``(Hc, Wc, 2)``, NaN where unknown. By default it is found from the pairs.
    """
    given = None if projector_xy is None else _given(projector_xy, evidence)
    fit = fit_parts(evidence, given, is_linear, progress)
    transport, geometry = transport_of(fit), geometry_of(fit)

    def assembled(noise: dict[str, float]) -> Rig:
        rig = Rig(setup_of(fit, bit_depth, is_linear, noise), transport, geometry).to(fit.xy.device)
        # Not in the description, which allows no negative entry. A camera's colour matrix has them.
        rig.projector.colour_mixing.copy_(fit.curves.mixing())
        return rig

    return assembled(fitted_noise(assembled({}), fit, evidence))


def _given(projector_xy: Tensor, evidence: Evidence) -> Matches:
    if tuple(projector_xy.shape) != (*evidence.camera_shape, 2):
        raise ProcamError(
            f"projector_xy: has the shape {tuple(projector_xy.shape)}; "
            f"give {(*evidence.camera_shape, 2)}, with NaN where it is unknown"
        )
    xy = projector_xy.to(evidence.codes.device, torch.float32)
    return Matches.filled(xy, xy.isfinite().all(dim=2))
