"""A fit's parts, as the operator and the devices of an ordinary rig."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from procam.simulator.geometry import Geometry
from procam.simulator.setup.model import TwinSetup
from procam.simulator.sparse import SparseMap
from procam.simulator.transport import Transport, Unpooling
from procam.simulator.twin.fit import Fit
from procam.simulator.twin.footprints import SHAPES, even_rows

CHUNK_PIXELS = 2**15
FAINT_SHARE = 0.002
"""Entries below this share of their pixel's gain are dropped, and the others make up for them."""
_NOMINAL_LENS = {"fov_x_deg": 40.0, "position_m": (0, 0, 1), "look_at_m": (0, 0, 0)}


def transport_of(fit: Fit) -> Transport:
    """Each pixel is a node of its own, below the far light's. All global light is one layer."""
    pixels = torch.arange(len(fit.xy), device=fit.xy.device)
    direct: list[SparseMap] = []
    halos: list[SparseMap] = []
    for few in pixels.split(CHUNK_PIXELS):
        amounts = fit.amounts[:, few, :SHAPES] * fit.reached[few, None]
        parts = fit.footprints(few).summed(amounts)
        for kept, part in zip((direct, halos), parts, strict=True):
            kept.append(_pruned(part, fit.amounts[:, few, 0].abs().amax(dim=0)))
    far = fit.far
    cells = torch.arange(far.cells.start, far.cells.stop, device=pixels.device)
    links = even_rows(cells.expand(far.links.shape[1], -1), far.links)
    own = even_rows(pixels[:, None], torch.ones_like(fit.xy[None, :, :1]))
    nothing = SparseMap(pixels.new_zeros(1), pixels[:0], fit.ambient[:, :0])
    return Transport(
        _stacked(direct),
        _stacked([*halos, links]),
        nothing,
        Unpooling([own, far.spreading(pixels, fit.amounts[..., -1])]),
        fit.ambient.unflatten(1, fit.camera_shape),
    )


def geometry_of(fit: Fit) -> Geometry:
    lit = fit.found.cpu().numpy()
    xy = fit.xy.unflatten(0, fit.camera_shape).cpu().numpy()
    unknown = np.zeros((*lit.shape, 3), np.float32)
    return Geometry(unknown[..., 0], unknown, unknown, np.where(lit[..., None], xy, np.nan), lit)


def setup_of(
    fit: Fit, bit_depth: int | Literal["float"], is_linear: bool, noise: dict[str, float]
) -> TwinSetup:
    pyramid, (height, width) = fit.panel.pyramid, fit.camera_shape
    projector = {
        "width_px": pyramid.width_px,
        "height_px": pyramid.height_px,
        "response": _table(fit.curves.projector_table()),
    }
    camera = {
        "width_px": width,
        "height_px": height,
        "exposure": 1.0,
        "bit_depth": bit_depth,
        "response": "linear" if is_linear else _table(fit.curves.camera_table(255)),
    }
    return TwinSetup.model_validate(
        {"projector": projector | _NOMINAL_LENS, "camera": camera | noise | _NOMINAL_LENS}
    )


def _table(light: Tensor) -> dict[str, Any]:
    return {"table": (light / light[:, -1:]).clamp(0, 1).cummax(dim=1).values.T.tolist()}


def _pruned(even: SparseMap, gains: Tensor) -> SparseMap:
    weights = even.weights.unflatten(1, (even.row_count, -1))
    kept = weights.abs().amax(dim=0) > FAINT_SHARE * gains[:, None]
    sizes = weights.abs() * kept
    dropped = (weights * ~kept).sum(dim=2, keepdim=True)
    weights = weights + dropped * sizes / sizes.sum(dim=2, keepdim=True).clamp(min=1e-12)
    starts = torch.cat([even.row_starts[:1], kept.sum(dim=1).cumsum(dim=0)])
    return SparseMap(starts, even.columns[kept.flatten()], weights[:, kept])


def _stacked(parts: list[SparseMap]) -> SparseMap:
    lengths = torch.cat([parts[0].row_starts[:1], *(part.row_starts.diff() for part in parts)])
    return SparseMap(
        lengths.cumsum(dim=0),
        torch.cat([part.columns for part in parts]),
        torch.cat([part.weights for part in parts], dim=1),
    )
