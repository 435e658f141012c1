"""Trace a setup: direct light, then pooled light from both ends, then put them together."""

from collections.abc import Callable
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
from procam.simulator.tracing.budget import Budget, Counts
from procam.simulator.tracing.direct import trace_direct
from procam.simulator.tracing.footprints import Pooling
from procam.simulator.tracing.nodes import build_nodes
from procam.simulator.tracing.samples import Pass, passes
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

    def scatter_once(links_per_pixel: int, paths: Pass) -> None:
        links = (direct, links_per_pixel * paths.pixel_count)
        fill(partial(trace_direct, stage, paths), links, (direct_ambient, paths.pixel_count))

    def walk_from_camera(paths: Pass) -> None:
        links, nodes = (pooled, paths.path_count // 4), 2 * paths.pixel_count
        fill(partial(from_camera.trace, paths), links, (pooled_ambient, nodes), (fragments, nodes))

    def walk_from_projector(paths: Pass) -> None:
        fill(partial(from_projector.trace, paths), (pooled, paths.path_count // 4))

    work: list[tuple[str, Counts, Callable[[Pass], None]]] = [
        ("direct", budget.direct_elsewhere(), partial(scatter_once, 1)),
        ("direct", budget.direct_in_light(), partial(scatter_once, 8)),
        ("camera", budget.from_camera(), walk_from_camera),
        ("projector", budget.from_projector(), walk_from_projector),
    ]
    done, total = 0, sum(int(counts.sum()) for _, counts, _ in work)
    for kind, counts, run in work:
        for paths in passes(counts, derive_seed(seed, kind)):
            progress("Tracing", done, total)
            run(paths)
            done += paths.path_count
    dr.flush_malloc_cache()  # The tables' memory is needed for what follows.
    nodes = build_nodes(fragments.total(), parts, stage.camera.host, receivers)
    transport, noise = assemble(
        setup, nodes, direct.total(), pooled.total(), direct_ambient.total(), pooled_ambient.total()
    )
    dr.flush_malloc_cache()  # Or it would stay for as long as the process.
    progress("Tracing", total, total)
    return Traced(transport, surveyed.geometry, noise)
