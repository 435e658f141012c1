"""The scene inside a kernel: one mesh for Mitsuba to intersect, and tables of what is on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np
from numpy.typing import NDArray

from procam.simulator.scene.parts import Part
from procam.simulator.tracing.kernels import Array, Rows, integers
from procam.simulator.tracing.lobes import TRANSMISSION, Lobes

# Rays start this far off a triangle, relative to its coordinates: some tens of float32 steps.
# Mitsuba's own offset, 0.1 mm, is longer than the mean free path in milk.
RELATIVE_CLEARANCE = 3e-6


@dataclass
class Point:
    """A point on a surface. Both normals face the side that the ray came from."""

    position_m: Array
    face_normal: Array
    normal: Array
    from_inside: Array
    curvature_per_m: Array
    clearance_m: Array
    part: Array
    lobes: Lobes

    def leaving(self, direction: Array) -> Array:
        """The origin for a ray that must not hit this surface again."""
        side = dr.copysign(self.clearance_m, dr.dot(direction, self.face_normal))
        return self.position_m + self.face_normal * side

    def opens_toward(self, direction: Array) -> Array:
        """Whether a source that way can light this point: none lies within a medium."""
        in_medium = self.from_inside & (self.lobes.weights[TRANSMISSION] > 0)
        return (dr.dot(direction, self.face_normal) > 0) ^ in_medium


class Surfaces:
    def __init__(self, parts: Sequence[Part], origin_m: NDArray[np.floating]) -> None:
        """Coordinates in kernels are relative to ``origin_m``, which keeps them precise."""
        meshes = [part.triangles for part in parts]
        first_vertex = np.cumsum([0, *(len(mesh.vertices_m) for mesh in meshes)])
        faces = np.concatenate([mesh.faces + first_vertex[n] for n, mesh in enumerate(meshes)])
        vertices_m = np.concatenate([mesh.vertices_m - origin_m for mesh in meshes], dtype="f4")
        self._scene = _scene_of(vertices_m, faces)

        corners_m = vertices_m[faces]
        normals = np.concatenate([mesh.normals for mesh in meshes], dtype="f4")[faces]
        edges_m, turns = (np.diff(at, axis=1, append=at[:, :1]) for at in (corners_m, normals))
        self._faces = Rows(
            corners_m.reshape(-1, 9),
            normals.reshape(-1, 9),
            np.concatenate([mesh.uv for mesh in meshes], dtype="f4")[faces].reshape(-1, 6),
            np.repeat(np.arange(len(parts)), [len(mesh.faces) for mesh in meshes]),
            np.sqrt((turns**2).sum(axis=(1, 2)) / (edges_m**2).sum(axis=(1, 2)).clip(1e-20)),
            np.abs(corners_m).max(axis=(1, 2)) * RELATIVE_CLEARANCE,
        )
        materials = [part.material for part in parts]
        self._materials = Rows(
            [(m.diffuse_weight, m.gloss_weight, m.transmission_weight) for m in materials],
            [(m.alpha, m.metal) for m in materials],
        )
        textures = {id(part.albedo): part.albedo for part in parts}
        sizes = [texture[..., 0].size for texture in textures.values()]
        first_texel = dict(zip(textures, np.cumsum([0, *sizes]), strict=False))
        self._texels = Rows(np.concatenate([t.reshape(-1, 3) for t in textures.values()]))
        self._textures = integers([(first_texel[id(p.albedo)], *p.albedo.shape) for p in parts])

    def intersect(
        self,
        origin_m: Array,
        direction: Array,
        reach_m: Array,
        active: Array,
        coherent: bool = False,
    ) -> Array:
        """Mitsuba's preliminary intersection: ``t`` is infinite where nothing is in reach.

        Embree is faster when told whether neighbouring lanes trace ``coherent`` rays.
        """
        ray = mi.Ray3f(origin_m, direction)
        ray.maxt = reach_m
        return self._scene.ray_intersect_preliminary(ray, coherent=coherent, active=active)

    def visible(
        self, point: Point, target_m: Array, active: Array, coherent: bool = False
    ) -> Array:
        origin_m = point.leaving(target_m - point.position_m)
        ray = mi.Ray3f(origin_m, target_m - origin_m)
        ray.maxt = 1.0
        return active & ~self._scene.ray_test(ray, coherent=coherent, active=active)

    def point(self, face: Array, barycentric: Array, direction: Array, active: Array) -> Point:
        """What a ray along ``direction`` found."""
        row = self._faces.fetch(face, active)
        a, b, c, *normals = (mi.Vector3f(row[n : n + 3]) for n in range(0, 18, 3))
        uvs = [mi.Vector2f(row[n : n + 2]) for n in range(18, 24, 2)]
        part, curvature_per_m, clearance_m = mi.UInt32(row[24]), row[25], row[26]

        def between(at_a: Array, at_b: Array, at_c: Array) -> Array:
            return at_a + (at_b - at_a) * barycentric.x + (at_c - at_a) * barycentric.y

        face_normal = dr.normalize(dr.cross(b - a, c - a))
        from_inside = dr.dot(face_normal, direction) > 0
        face_normal = dr.select(from_inside, -face_normal, face_normal)
        normal = dr.normalize(between(*normals))
        normal = dr.select(dr.dot(normal, face_normal) < 0, -normal, normal)
        # Near a silhouette the shading normal can face away from the ray.
        normal = dr.select(dr.dot(normal, direction) < 0, normal, face_normal)
        *weights, alpha, metal = self._materials.fetch(part, active)
        albedo = self._albedo(part, between(*uvs), active)
        lobes = Lobes(mi.Vector3f(weights), alpha, metal > 0, albedo)
        return Point(
            between(a, b, c),
            face_normal,
            normal,
            from_inside,
            curvature_per_m,
            clearance_m,
            part,
            lobes,
        )

    def first_point(
        self, origin_m: Array, direction: Array, active: Array = True
    ) -> tuple[Point, Array]:
        """The nearest point along a ray, and whether there is one."""
        hit = self.intersect(origin_m, direction, dr.largest(mi.Float), active, coherent=True)
        found = hit.is_valid() & active
        return self.point(hit.prim_index, hit.prim_uv, direction, found), found

    def _albedo(self, part: Array, uv: Array, active: Array) -> Array:
        first, height, width, _ = dr.gather(mi.Vector4u, self._textures, part, active)
        size = mi.Vector2u(width, height)
        position = (uv - dr.floor(uv)) * mi.Vector2f(size) + 0.5
        after = mi.Vector2u(position)
        share = position - mi.Vector2f(after)
        before = dr.minimum(dr.select(after == 0, size, after), size) - 1
        after = dr.select(after >= size, 0, after)
        top, bottom = (
            dr.lerp(
                mi.Vector3f(self._texels.fetch(first + y * width + before.x, active)),
                mi.Vector3f(self._texels.fetch(first + y * width + after.x, active)),
                share.x,
            )
            for y in (before.y, after.y)
        )
        return dr.lerp(top, bottom, share.y)


def _scene_of(vertices_m: NDArray[np.float32], faces: NDArray[np.integer]) -> Array:
    mesh = mi.Mesh("surfaces", len(vertices_m), len(faces))
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"] = mi.Float(vertices_m.ravel())
    buffers["faces"] = integers(faces)
    buffers.update()
    robust = {} if "cuda" in mi.variant() else {"embree_use_robust_intersections": True}
    return mi.load_dict({"type": "scene", "surfaces": mesh, **robust})
