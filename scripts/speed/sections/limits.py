"""What the machine can do at best, on all its cores."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
import torch

from procam.compute import has_bfloat16
from procam.simulator.mitsuba.scene import Stage
from procam.simulator.scene.build import build_scene
from speed import setups
from speed.measuring import Figures, isolated, median_s, timed
from speed.options import Options
from speed.section import Cases, Found, Section
from speed.tables import rounded, table

Limit = tuple[str, float, str]
"""What is measured, its rate, and the rate's unit."""
BYTES_PER_PIXEL = 2**13
"""Of the small size: 512 MiB by default, which no cache holds."""
RAYS_PER_PIXEL = 64
BLOCK_BYTES = 2**22


def _memory(options: Options) -> Iterator[Limit]:
    source = torch.ones(options.side_px**2 * BYTES_PER_PIXEL // 4, device=options.device)
    target = source.clone()
    for name, call, passes in [
        ("memory, reading", source.sum, 1),
        ("memory, copying: bytes read and written", partial(target.copy_, source), 2),
        ("memory, filling new pages", partial(torch.ones_like, source), 1),
    ]:
        yield name, passes * source.nbytes / median_s(options, call, 0.5) / 1e9, "GB/s"


def _matrices(options: Options) -> Iterator[Limit]:
    side = options.side_px * (8 if options.device == "cpu" else 32)
    for dtype in [torch.float32] + [torch.bfloat16] * has_bfloat16(torch.device(options.device)):
        a, b, product = torch.rand(3, side, side, device=options.device).to(dtype)
        multiply = partial(torch.matmul, a, b, out=product)
        multiply()
        name = f"matrix products, {str(dtype).removeprefix('torch.')}"
        yield name, 2 * side**3 / median_s(options, multiply) / 1e9, "GFLOP/s"


def _rays(options: Options) -> Iterator[Limit]:
    setup = setups.sized(options, "corner", options.side_px)
    stage, count = Stage(setup, build_scene(setup)), options.side_px**2 * RAYS_PER_PIXEL
    scene, random = stage.projected, mi.PCG32(count)

    def two() -> Any:
        return mi.Point2f(random.next_float32(), random.next_float32())

    pixel = dr.arange(mi.UInt32, count) // RAYS_PER_PIXEL
    at_px = mi.Point2f(pixel % options.side_px, pixel // options.side_px) + two()
    first = stage.camera.sample_ray(0, 0, at_px / options.side_px, two())[0]
    hit = scene.ray_intersect(first)
    bounced = hit.spawn_ray(hit.to_world(mi.warp.square_to_cosine_hemisphere(two())))
    is_hit = hit.is_valid()
    dr.eval(first, bounced, is_hit)

    def cast(rays: Any, coherent: bool) -> None:
        dr.eval(scene.ray_intersect_preliminary(rays, coherent=coherent, active=is_hit).t)
        dr.sync_thread()

    for name, rays in {"camera rays": first, "bounced rays": bounced}.items():
        cast(rays, rays is first)
        seconds = median_s(options, partial(cast, rays, rays is first))
        yield f"{name} in `corner`", is_hit.numpy().sum() / seconds / 1e6, "million/s"


def _disk(options: Options) -> Iterator[Limit]:
    block = np.random.default_rng(0).bytes(BLOCK_BYTES)
    count = 2 * options.side_px**2 * BYTES_PER_PIXEL // BLOCK_BYTES
    with tempfile.TemporaryFile(dir=options.scratch, buffering=0) as file:
        cached_s, _ = timed(options, file.writelines, [block] * count)
        flush_s, _ = timed(options, os.fsync, file.fileno())
    for name, seconds in {"the page cache": cached_s, "the disk": cached_s + flush_s}.items():
        yield f"writing to {name}", count * BLOCK_BYTES / seconds / 1e9, "GB/s"


LIMITS = {"memory": _memory, "matrices": _matrices, "rays": _rays, "disk": _disk}


def cases(options: Options) -> Cases:
    return {name: partial(isolated, options, measure, name) for name in LIMITS}


def measure(options: Options, name: str) -> Figures:
    return {"limits": list(LIMITS[name](options))}


def report(options: Options, found: Found) -> str:
    return table(
        {"limit": name, "rate": f"{rounded(rate)} {unit}"}
        for figures in found.values()
        for name, rate, unit in figures["limits"]
    )


SECTION = Section("The machine's limits", cases, report)
