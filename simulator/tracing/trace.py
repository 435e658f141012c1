"""Trace a setup: direct light, then pooled light from both ends, then put them together."""

from dataclasses import dataclass
from functools import partial

import drjit as dr

from procam.progress import Progress, silent
from procam.seeds import derive_seed
from procam.simulator.geometry import Geometry
from procam.simulator.light import Layers
from procam.simulator.mitsuba.runtime import activate
from procam.simulator.pyramid import Pyramid
from procam.simulator.scene.build import build_scene
from procam.simulator.setup import Setup
from procam.simulator.tracing.assembly import assemble
from procam.simulator.tracing.budget import Budget
from procam.simulator.tracing.direct import trace_direct
from procam.simulator.tracing.footprints import Pooling
from procam.simulator.tracing.nodes import build_nodes
from procam.simulator.tracing.samples import passes
from procam.simulator.tracing.settings import TraceSettings
from procam.simulator.tracing.stage import Stage
from procam.simulator.tracing.sums import Tally, fill
from procam.simulator.tracing.survey import survey
from procam.simulator.tracing.walker import Walker
from procam.simulator.transport import Transport

TOP_RECEIVER_CELLS, TOP_SOURCE_CELLS = 32, 16
"""Across the coarsest level of the camera's pyramid and of the projector's."""


@dataclass(frozen=True, eq=False)
class Traced:
    transport: Transport
    geometry: Geometry
    noise: Layers
    """One draw of the trace's Monte Carlo error under full white, from its two halves."""


def trace(
    setup: Setup,
    settings: TraceSettings = TraceSettings(),  # noqa: B008 (frozen)
    seed: int = 0,
    progress: Progress = silent,
) -> Traced:
    """The result depends on the arguments alone, not on the number of threads."""
    activate()
    parts = build_scene(setup)
    stage = Stage(setup, parts, settings.quality, derive_seed(seed, "media"))
    surveyed = survey(stage, derive_seed(seed, "survey"))
    budget = Budget(setup, parts, surveyed, settings)
    counts = {
        "direct": budget.direct(),
        "camera": budget.from_camera(),
        "projector": budget.from_projector(),
    }
    receivers = Pyramid.down_to(TOP_RECEIVER_CELLS, setup.camera.width_px, setup.camera.height_px)
    sources = Pyramid.down_to(TOP_SOURCE_CELLS, setup.projector.width_px, setup.projector.height_px)
    pooling = Pooling(receivers, sources, surveyed.white, budget.effort)
    from_camera, from_projector = (
        Walker(stage, pooling, from_camera=side, mirror_caustics=settings.mirror_caustics)
        for side in (True, False)
    )
    direct, pooled = (Tally(4, surveyed.white) for _ in range(2))
    direct_ambient, pooled_ambient = (Tally(4, stage.typical_ambient or 1) for _ in range(2))
    fragments = Tally(channels=8)

    done, total = 0, sum(int(count.sum()) for count in counts.values())
    for kind, count in counts.items():
        for paths in passes(count, derive_seed(seed, kind)):
            progress("Tracing", done, total)
            links, pixels = (pooled, paths.path_count // 4), paths.pixel_count
            if kind == "direct":
                kernel = partial(trace_direct, stage, paths)
                fill(kernel, (direct, 8 * pixels), (direct_ambient, pixels))
            elif kind == "camera":
                kernel = partial(from_camera.trace, paths)
                fill(kernel, links, (pooled_ambient, 2 * pixels), (fragments, 2 * pixels))
            else:
                fill(partial(from_projector.trace, paths), links)
            done += paths.path_count
    dr.flush_malloc_cache()  # Or the kernels' tables would stay for as long as the process.
    nodes = build_nodes(fragments.total(), parts, stage.camera.host, receivers)
    transport, noise = assemble(
        setup, nodes, direct.total(), pooled.total(), direct_ambient.total(), pooled_ambient.total()
    )
    dr.flush_malloc_cache()
    progress("Tracing", total, total)
    return Traced(transport, surveyed.geometry, noise)
