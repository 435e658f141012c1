"""A twin's sensor noise, from what its fit leaves unexplained."""

import numpy as np
import torch
from scipy.optimize import nnls

from procam.simulator.rig import Rig
from procam.simulator.twin.evidence import TOP_LEVEL, Evidence
from procam.simulator.twin.fit import Fit

PAIRS = 8
PIXELS = 20_000
BINS = 8
DEEPEST_WELL_E = 1e7
_MEDIAN_TO_DEVIATION = 1.4826


@torch.no_grad()
def fitted_noise(rig: Rig, fit: Fit, evidence: Evidence) -> dict[str, float]:
    """The camera's keys. Medians ignore pixels that fit badly, but not a misfit all over."""
    few, pixels = evidence.first(PAIRS), fit.sample(PIXELS)
    predicted = torch.cat(
        [rig.radiance(frame).flatten(2)[..., pixels] for frame in few.codes[:, None]]
    )
    levels = few.levels[:, pixels].flatten(1).long()
    seen, weights = (
        table.gather(1, levels)
        for table in (fit.curves.camera_table(), fit.curves.camera_weights())
    )
    usable = (weights > 0) & (levels > 0.02 * TOP_LEVEL)
    light = predicted.permute(1, 2, 0).flatten(1)[usable]
    if len(light) < 10 * BINS:
        return {}
    errors, step = (
        (seen[usable] - light).abs(),
        1 / weights[usable] / (rig.camera.top_code or np.inf),
    )
    rows = [
        (light[part].mean(), _MEDIAN_TO_DEVIATION * errors[part].median(), step[part].mean())
        for part in light.argsort().chunk(BINS)
    ]
    light, deviation, step = torch.tensor(rows).double().numpy().T
    # The twin rounds its captures again, so that part of the variance is left out.
    variance, scale = deviation**2 - step**2 / 12, deviation**2 + 1e-12
    (shot, read), _ = nnls(
        np.stack([light, np.ones_like(light)], 1) / scale[:, None], variance / scale
    )
    full_well_e = 1 / max(float(shot), 1 / DEEPEST_WELL_E)
    return {"full_well_e": full_well_e, "read_noise_e": float(np.sqrt(read)) * full_well_e}
