"""The scene inside a kernel: one mesh for Mitsuba to intersect, and tables of what is on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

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
class Hit:
    """Where a ray meets a triangle."""

    found: Array
    distance_m: Array
    """Infinite where nothing is in reach."""
    face: Array
    barycentric: Array

    @classmethod
    def missed(cls) -> "Hit":
        return cls(mi.Bool(False), mi.Float(dr.inf), mi.UInt32(0), mi.Point2f(0))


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

        vertices = Rows.of(
            vertices_m,
            np.concatenate([mesh.normals for mesh in meshes]),
            np.concatenate([mesh.uv for mesh in meshes]),
        )
        part = np.repeat(np.arange(len(parts)), [len(mesh.faces) for mesh in meshes])
        self._faces = _face_rows(vertices, integers(np.column_stack([faces, part])))
        materials = [part.material for part in parts]
        self._materials = Rows.of(
            [(m.diffuse_weight, m.gloss_weight, m.transmission_weight) for m in materials],
            [(m.alpha, m.metal) for m in materials],
        )
        textures = {id(part.albedo): part.albedo for part in parts}
        sizes = [texture[..., 0].size for texture in textures.values()]
        first_texel = dict(zip(textures, np.cumsum([0, *sizes]), strict=False))
        self._texels = Rows.of(np.concatenate([t.reshape(-1, 3) for t in textures.values()]))
        self._textures = integers([(first_texel[id(p.albedo)], *p.albedo.shape) for p in parts])

    def hit(
        self,
        origin_m: Array,
        direction: Array,
        reach_m: Array,
        active: Array = True,
        coherent: bool = False,
    ) -> Hit:
        """Embree is faster when told whether neighbouring lanes trace ``coherent`` rays."""
        ray = mi.Ray3f(origin_m, direction)
        ray.maxt = reach_m
        met = self._scene.ray_intersect_preliminary(ray, coherent=coherent, active=active)
        return Hit(met.is_valid() & active, met.t, met.prim_index, met.prim_uv)

    def first_hit(self, origin_m: Array, direction: Array, active: Array = True) -> Hit:
        """For rays that leave a lens."""
        return self.hit(origin_m, direction, dr.largest(mi.Float), active, coherent=True)

    def visible(
        self, point: Point, target_m: Array, active: Array, coherent: bool = False
    ) -> Array:
        origin_m = point.leaving(target_m - point.position_m)
        ray = mi.Ray3f(origin_m, target_m - origin_m)
        ray.maxt = 1.0
        return active & ~self._scene.ray_test(ray, coherent=coherent, active=active)

    def point(self, hit: Hit, direction: Array) -> Point:
        """What a ray along ``direction`` found."""
        active, barycentric = hit.found, hit.barycentric
        *row, part, curvature_per_m, clearance_m = self._faces.fetch(hit.face, active)
        part = mi.UInt32(part)
        a, b, c = (mi.Vector3f(row[n : n + 3]) for n in (0, 8, 16))
        normals = (mi.Vector3f(row[n : n + 3]) for n in (3, 11, 19))
        uvs = (mi.Vector2f(row[n : n + 2]) for n in (6, 14, 22))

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

    def first_point(self, origin_m: Array, direction: Array) -> tuple[Point, Array]:
        """The nearest point along a ray that leaves a lens, and whether there is one."""
        hit = self.first_hit(origin_m, direction)
        return self.point(hit, direction), hit.found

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


def _face_rows(vertices: Rows, faces: Array) -> Rows:
    """All that ``Surfaces.point`` reads of a face, from its three vertex numbers and its part."""
    *corners, part = dr.gather(mi.Vector4u, faces, dr.arange(mi.UInt32, len(faces) // 4))
    rows = [vertices.fetch(corner) for corner in corners]
    corners_m = [mi.Vector3f(row[:3]) for row in rows]
    normals = [mi.Vector3f(row[3:6]) for row in rows]
    edges_m2, turns = (
        sum(dr.squared_norm(at[n] - at[n - 1]) for n in range(3)) for at in (corners_m, normals)
    )
    curvature_per_m = dr.sqrt(turns / dr.maximum(edges_m2, 1e-20))
    largest_m = dr.max(mi.Vector3f([dr.max(dr.abs(corner_m)) for corner_m in corners_m]))
    return Rows.computed(
        [*chain(*rows), mi.Float(part), curvature_per_m, largest_m * RELATIVE_CLEARANCE]
    )


def _scene_of(vertices_m: NDArray[np.float32], faces: NDArray[np.integer]) -> Array:
    mesh = mi.Mesh("surfaces", len(vertices_m), len(faces))
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"] = mi.Float(vertices_m.ravel())
    buffers["faces"] = integers(faces)
    buffers.update()
    robust = {} if "cuda" in mi.variant() else {"embree_use_robust_intersections": True}
    return mi.load_dict({"type": "scene", "surfaces": mesh, **robust})
