"""One setup on one page: the rig, its captures, its layers and its geometry."""

from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from procam.colour import linear_to_srgb
from procam.pictures.plan import PROJECTOR_COLOUR, draw_plan
from procam.pictures.sheet import for_display
from procam.pictures.shots import Shots
from procam.simulator.frames import to_array

_MOST_GAIN = 64


def overview(shots: Shots) -> Image.Image:
    setup, geometry = shots.setup, shots.geometry
    aspect = np.clip(setup.camera.height_px / setup.camera.width_px, 0.6, 1.1)
    figure = Figure(figsize=(13.6, 1.2 + 9.7 * aspect), dpi=100)
    figure.suptitle(f"{shots.name} ({setup.rig})", y=0.99, parse_math=False)
    margins = {"left": 0.03, "right": 0.99, "bottom": 0.01, "top": 0.93}
    grid = figure.subplots(3, 4, gridspec_kw=margins | {"wspace": 0.03, "hspace": 0.17})
    (plan, white, projected, capture), layer_row, (depth, normal, albedo, projector_xy) = grid

    draw_plan(plan, shots)
    plan.set_title("from above: x across, z down, in metres", fontsize=10)
    _show(white, for_display(shots.white, setup), "capture of white, with the lit area outlined")
    edges = (-1, geometry.lit.shape[1], -1, geometry.lit.shape[0])
    white.contour(
        np.pad(geometry.lit, 1), [0.5], colors=PROJECTOR_COLOUR, linewidths=1, extent=edges
    )
    _show(projected, to_array(shots.projected[0], np.uint8), "projected image")
    _show(capture, for_display(shots.capture, setup), "its capture")

    total = float(shots.layers.total.sum())
    for axes, (name, layer) in zip(layer_row, vars(shots.layers).items(), strict=True):
        gain = _gain(layer)
        title = f"{name}: {float(layer.sum()) / max(total, 1e-30):.1%} of the light"
        _show(axes, _encoded(gain * layer[0]), title + (f", shown ×{gain}" if gain > 1 else ""))

    seen = geometry.depth_m > 0
    near_m, far_m = np.quantile(geometry.depth_m[seen], (0.005, 0.995)) if seen.any() else (0, 0)
    depths = np.ma.masked_array(geometry.depth_m, ~seen)
    title = f"depth: {near_m:.3g} m (light) to {far_m:.3g} m"
    _show(depth, depths, title, cmap="viridis_r", vmin=near_m, vmax=far_m)
    _show(normal, (seen[..., None] * (geometry.normal + 1) / 2).clip(0, 1), "normal")
    _show(albedo, _encoded(torch.tensor(geometry.albedo).permute(2, 0, 1)), "albedo")
    _show(projector_xy, _coordinates(shots), "projector x (red) and y (green)")

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _show(axes: Axes, image: Any, title: str, **colours: Any) -> None:
    axes.imshow(image, **colours)
    axes.set_title(title, fontsize=10)
    axes.set_axis_off()
    axes.set_autoscale_on(False)


def _encoded(linear: Tensor) -> Any:
    return to_array(linear_to_srgb(linear), np.uint8)


def _gain(layer: Tensor) -> int:
    """The power of two that brings a faint layer up to where it can be seen."""
    bright = float(np.quantile(layer.amax(dim=1).numpy(), 0.99))
    return int(2 ** np.floor(np.log2(np.clip(1 / bright, 1, _MOST_GAIN)))) if bright > 0 else 1


def _coordinates(shots: Shots) -> Any:
    """The panel's coordinates as colours, with an 8×8 checker in blue to show the warp."""
    projector = shots.setup.projector
    share = (shots.geometry.projector_xy + 0.5) / (projector.width_px, projector.height_px)
    checker = np.floor(8 * share).sum(axis=-1) % 2
    return np.nan_to_num(np.dstack([share, 0.6 * checker])).clip(0, 1)
