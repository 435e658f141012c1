"""The rig from above."""

import contextlib

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import NDArray

from procam.errors import ProcamError
from procam.pictures.shots import Shots
from procam.simulator.lens import Lens
from procam.simulator.scene.build import build_scene
from procam.simulator.scene.parts import Triangles

PROJECTOR_COLOUR, CAMERA_COLOUR = "#e8890c", "#1f77b4"
_MOST_POINTS = 12_000


def draw_plan(axes: Axes, shots: Shots) -> None:
    """Both devices, the points that the camera sees, and level cuts through the objects."""
    setup, geometry = shots.setup, shots.geometry
    camera, projector = setup.camera.lens(), setup.projector.lens()
    stride = int(np.sqrt(geometry.lit.size / _MOST_POINTS)) + 1
    row, column = np.mgrid[0 : camera.height_px : stride, 0 : camera.width_px : stride]
    depth_m, lit = geometry.depth_m[row, column], geometry.lit[row, column]
    points_m = camera.position_m + depth_m[..., None] * camera.directions(column + 0.5, row + 0.5)
    for chosen, colour in ((~lit & (depth_m > 0), "#d5dde5"), (lit, "#f7c982")):
        axes.plot(*points_m[chosen][:, ::2].T, ".", color=colour, markersize=1.5)
    subject_m = points_m[lit] if lit.any() else np.array([setup.projector.look_at_m])
    # A dataset opens without its meshes and textures; its points then have to do.
    with contextlib.suppress(ProcamError):
        levels_m = np.linspace(subject_m[:, 1].min(), subject_m[:, 1].max(), 9)[1::2]
        cuts = [_cut(part.triangles, y_m) for part in build_scene(setup) for y_m in levels_m]
        axes.add_collection(
            LineCollection(list(np.concatenate(cuts)), colors="0.25", lw=0.6, zorder=3)
        )
    _draw_device(axes, projector, subject_m, "projector", PROJECTOR_COLOUR, "s")
    _draw_device(axes, camera, subject_m, "camera", CAMERA_COLOUR, ".")
    lamps_m = np.array([lamp.position_m for lamp in setup.ambient.lamps]).reshape(-1, 3)
    if len(lamps_m):
        axes.plot(*lamps_m[:, ::2].T, "*", color="#c9a800", label="lamp")
    bounds_m = np.quantile(subject_m, (0.005, 0.995), axis=0)
    shown_m = np.vstack([bounds_m, projector.position_m, camera.position_m, lamps_m])[:, ::2]
    (x_m, z_m), spans_m = (shown_m.min(axis=0) + shown_m.max(axis=0)) / 2, np.ptp(shown_m, axis=0)
    half_m = 0.58 * max(spans_m[0] / 1.3, spans_m[1], 1e-3)
    axes.set(xlim=(x_m - 1.3 * half_m, x_m + 1.3 * half_m), ylim=(z_m + half_m, z_m - half_m))
    axes.set_aspect("equal")
    axes.tick_params(labelsize=7)
    axes.legend(fontsize=7, frameon=False, loc="lower left", handletextpad=0.1, borderpad=0)


def _draw_device(
    axes: Axes, lens: Lens, subject_m: NDArray[np.floating], name: str, colour: str, marker: str
) -> None:
    depth_m = np.median((subject_m - lens.position_m) @ lens.to_world[:, 2])
    sides = lens.directions([0, lens.width_px], [lens.height_px / 2] * 2)
    left_m, right_m = lens.position_m + depth_m * sides
    wedge_m = np.array([left_m, lens.position_m, right_m])[:, ::2]
    axes.plot(*wedge_m.T, color=colour, linewidth=0.8)
    axes.plot(*wedge_m[1], marker, color=colour, markersize=7, label=name, zorder=4)


def _cut(mesh: Triangles, y_m: float) -> NDArray[np.floating]:
    """``(N, 2, 2)``: the ends, in x and z, of the lines where a level plane meets a mesh."""
    above = (mesh.vertices_m[:, 1] > y_m)[mesh.faces]
    crossed = above != np.roll(above, -1, axis=1)
    starts = mesh.vertices_m[mesh.faces[crossed]]
    steps = mesh.vertices_m[np.roll(mesh.faces, -1, axis=1)[crossed]] - starts
    return (starts + steps * (y_m - starts[:, 1:2]) / steps[:, 1:2])[:, ::2].reshape(-1, 2, 2)
