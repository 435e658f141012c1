"""A setup as a loaded Mitsuba scene."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from procam.errors import ProcamError
from procam.seeds import derive_seed
from procam.simulator.lens import Lens
from procam.simulator.mitsuba.devices import make_camera, make_projector
from procam.simulator.mitsuba.materials import describe_bsdf, describe_medium
from procam.simulator.mitsuba.runtime import activate
from procam.simulator.scene.parts import Part
from procam.simulator.setup import Setup

SAMPLES_PER_PASS = 2**23
SAMPLER = "multijitter"
SCENE_RADIUS = 64.0
ROULETTE_DEPTH = 4
MAX_DEPTH = 2**18
"""A half-space that absorbs nothing, the worst case, loses 0.3% of its light beyond this."""


@dataclass(frozen=True)
class Units:
    """Where the Mitsuba scene has its origin, and how many of its units make a metre."""

    origin_m: NDArray[np.float64]
    per_m: float

    @classmethod
    def fitting(cls, parts: Sequence[Part]) -> "Units":
        """Metres, unless there is a medium.

        Mitsuba starts a ray 9e-5 · (1 + |p|) off a surface. In metres that is a third of marble's
        mean free path, which darkens it by some percent; so media go to the origin, enlarged.
        """
        media = [part.triangles.vertices_m for part in parts if part.material.subsurface]
        if not media:
            return cls(np.zeros(3), 1.0)
        points_m = np.concatenate(media, dtype=np.float64)
        origin_m = (points_m.min(axis=0) + points_m.max(axis=0)) / 2
        radius_m = max(np.abs(part.triangles.vertices_m - origin_m).max() for part in parts)
        return cls(origin_m, max(1.0, SCENE_RADIUS / float(radius_m)))

    def points(self, points_m: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(points_m) - self.origin_m) * self.per_m

    def lens(self, lens: Lens) -> Lens:
        return replace(
            lens,
            position_m=self.points(lens.position_m),
            aperture_radius_m=lens.aperture_radius_m * self.per_m,
            focus_distance_m=lens.focus_distance_m * self.per_m,
        )


class Stage:
    """Geometry, materials and camera, loaded once, under the projector or the ambient light.

    The two kinds of light have a scene each, so that no sample is spent on choosing between them.
    """

    def __init__(self, setup: Setup, parts: Sequence[Part], stride: int = 1) -> None:
        activate()
        self.units = units = Units.fitting(parts)
        self.meshes = [_mesh(part, units) for part in parts]
        self.has_media = any(part.material.subsurface for part in parts)
        self._panel = (3, setup.projector.height_px, setup.projector.width_px)
        self.camera = make_camera(units.lens(setup.camera.lens()), stride, SAMPLER)
        self.projector = make_projector(
            units.lens(setup.projector.lens()),
            setup.projector.brightness * units.per_m**2,
            setup.projector.pixel_gap,
        )
        self.projected = self._scene([self.projector])
        """The ``mi.Scene`` that the projector alone lights."""
        lights = _ambient_lights(setup, units)
        self.ambient = self._scene(lights) if lights else None
        """The ``mi.Scene`` that everything else lights, if anything does."""

    def show(self, emitted: Tensor) -> None:
        """Put one ``(3, Hp, Wp)`` image of linear light on the projector's panel."""
        if emitted.shape != self._panel:
            raise ProcamError(
                f"emitted light must be a batch of {self._panel}; got {(*emitted.shape,)}"
            )
        self.projector.emitted = mi.Float(on_host(emitted.permute(1, 2, 0)).ravel())

    def integrator(self, max_depth: int = MAX_DEPTH, *, backward: bool = False) -> Any:
        """The stock path tracer that suits the scene, or its path-replay twin for gradients."""
        if self.has_media:
            # Media have a roulette of their own, in their phase function.
            kind = {"type": "prbvolpath" if backward else "volpathmis", "rr_depth": MAX_DEPTH}
        else:
            kind = {"type": "prb" if backward else "path", "rr_depth": ROULETTE_DEPTH}
        return mi.load_dict(kind | {"max_depth": max_depth})

    def render(self, scene: Any, integrator: Any, samples_per_pixel: int, seed: int) -> Tensor:
        """A ``(3, H, W)`` image on the CPU, made in passes of bounded size."""
        passes = self.passes(samples_per_pixel, seed)
        images = (
            mi.render(scene, None, self.camera, integrator, seed=pass_seed, spp=samples).numpy()
            for samples, pass_seed in passes
        )
        # By way of NumPy, as Mitsuba may be on a GPU that this build of torch cannot use.
        return torch.from_numpy(sum(images, np.zeros((), "f4")) / len(passes)).permute(2, 0, 1)

    def passes(self, samples_per_pixel: int, seed: int) -> list[tuple[int, int]]:
        """The sample count and seed of each pass. Counts round up to fill the sampler's grid."""
        most = max(1, SAMPLES_PER_PASS // math.prod(self.camera.film().size()))
        count = math.ceil(samples_per_pixel / most)
        samples = _filling_a_grid(math.ceil(samples_per_pixel / count))
        return [(samples, derive_seed(seed, index) % 2**31) for index in range(count)]

    @contextmanager
    def opaque(self) -> Iterator[None]:
        """Within this, paths end where they would enter a medium, and are otherwise unchanged."""
        lobes = [mi.traverse(mesh.bsdf()) for mesh in self.meshes if mesh.is_medium_transition()]
        tints = [(lobe, key) for lobe in lobes for key in lobe.keys() if _is_tint(key)]  # noqa: SIM118
        kept = [type(lobe[key])(lobe[key]) for lobe, key in tints]
        try:
            for (lobe, key), tint in zip(tints, kept, strict=True):
                lobe.update({key: tint * 0})
            yield
        finally:
            for (lobe, key), tint in zip(tints, kept, strict=True):
                lobe.update({key: tint})

    def _scene(self, lights: Sequence[Any]) -> Any:
        children = {f"child{index}": child for index, child in enumerate([*self.meshes, *lights])}
        # Optimising would merge meshes, and cut them off from their parameters.
        return mi.load_dict({"type": "scene"} | children, optimize=False)


def on_host(values: Tensor) -> NDArray[np.float32]:
    """In the form that Mitsuba takes on any device."""
    return values.detach().float().contiguous().cpu().numpy()


def _is_tint(key: str) -> bool:
    return key.endswith(("base_color.value", "base_color.data"))


def _filling_a_grid(samples: int) -> int:
    rows = math.isqrt(samples)
    return rows * math.ceil(samples / rows)


def _mesh(part: Part, units: Units) -> Any:
    properties = mi.Properties()
    properties["bsdf"] = mi.load_dict(describe_bsdf(part), optimize=False)
    if part.material.subsurface:
        medium = describe_medium(part.material.subsurface, units.per_m)
        properties["interior"] = mi.load_dict(medium, optimize=False)
    triangles = part.triangles
    mesh = mi.Mesh(
        part.name,
        len(triangles.vertices_m),
        len(triangles.faces),
        properties,
        has_vertex_normals=True,
        has_vertex_texcoords=True,
    )
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"] = _flat(units.points(triangles.vertices_m))
    buffers["vertex_texcoords"] = _flat(triangles.uv)
    buffers["faces"] = mi.UInt32(triangles.faces.astype(np.uint32).ravel())
    buffers.update()
    # Apart, because new positions make Mitsuba compute normals of its own.
    buffers.update({"vertex_normals": _flat(triangles.normals)})
    dr.eval(buffers["vertex_normals"])
    return mesh


def _flat(values: NDArray[np.floating]) -> Any:
    return mi.Float(values.astype(np.float32).ravel())


def _ambient_lights(setup: Setup, units: Units) -> list[dict[str, Any]]:
    lights: list[dict[str, Any]] = [
        {
            "type": "point",
            "position": units.points(lamp.position_m).tolist(),
            "intensity": {
                "type": "rgb",
                "value": [math.pi * channel * units.per_m**2 for channel in lamp.brightness],
            },
        }
        for lamp in setup.ambient.lamps
    ]
    if any(setup.ambient.uniform):
        radiance = {"type": "rgb", "value": list(setup.ambient.uniform)}
        lights.append({"type": "constant", "radiance": radiance})
    return lights
