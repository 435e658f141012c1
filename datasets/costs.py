"""The time, disk and memory that generating will take, foretold from the setups' descriptions.

The rates are means over sampled setups, on one core of the machine in `docs/performance.md`.
"""

import math
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from procam.datasets.manifest import SETUPS
from procam.datasets.options import GenerateOptions
from procam.errors import ProcamError
from procam.files import PARTIAL
from procam.simulator.frames import frame_dtype
from procam.simulator.scene.textures import count_texels
from procam.simulator.setup import Setup
from procam.simulator.setup.objects import Mesh, StillLife
from procam.workers import Workers
from procam.workers.machine import free_memory_bytes, usable_cores


class Rates(NamedTuple):
    """For each camera pixel of a large frame."""

    trace_s: float
    rig_bytes: float
    """The operator, the truth and the references."""
    packed_bytes: float
    peak_bytes: float


OPAQUE = Rates(42e-6, 290, 120, 1500)
TRANSLUCENT = Rates(85e-6, 440, 210, 2400)
LARGE_PIXELS = 512 * 512
"""Smaller frames get more paths for each pixel, and hold more links."""
SETUP_S, SETUP_BYTES, PROCESS_BYTES = 0.7, 150e3, 1.1e9
CAPTURE_S, DRAW_S, PATH_S = 70e-9, 20e-9, 0.5e-6
"""For each pixel of a capture, for each of an input, and for each sample of a per-frame render."""
PATTERN_CAPTURES, PATTERN_LINEARS = 53, 21
PEAK_BYTES_PER_TEXEL, PEAK_BYTES_PER_MESH_BYTE = 40, 40


@dataclass(frozen=True)
class Estimate:
    """Of what is left to do. Times are for a CPU."""

    folder: Path
    setups: int
    """This run's. The same goes for the time and the memory."""
    core_s: float
    worker_bytes: float
    """At the peak of the largest setup."""
    disk_bytes: float
    """For all shards together, since they share the disk."""
    least_memory_bytes: float
    workers: Workers

    @classmethod
    def of(
        cls,
        left: Mapping[str, Setup],
        share: Collection[str],
        input_shapes: Iterable[tuple[int, int]],
        options: GenerateOptions,
        folder: Path,
        workers: Workers,
    ) -> Self:
        own = [left[name] for name in share if name in left]
        input_pixels = sum(map(math.prod, input_shapes)) * sum(options.counts.values())
        largest = max(map(_camera_pixels, own), default=0)
        return cls(
            folder,
            len(own),
            core_s=DRAW_S * input_pixels + sum(_core_s(setup, options) for setup in own),
            worker_bytes=max(map(_peak_bytes, own), default=0),
            disk_bytes=3 * input_pixels + sum(_file_bytes(each, options) for each in left.values()),
            least_memory_bytes=largest * OPAQUE.peak_bytes / 2,
            workers=workers,
        )

    @property
    def processes(self) -> int:
        return max(1, self.workers.processes(self.setups, self.worker_bytes, self.core_s))

    @property
    def wall_s(self) -> float:
        """On this machine's cores."""
        return self.core_s / usable_cores()

    @property
    def free_disk_bytes(self) -> int:
        """With what killed runs have left, which is deleted first."""
        place = self.folder.absolute()
        free = shutil.disk_usage(next(p for p in (place, *place.parents) if p.exists())).free
        with suppress(FileNotFoundError):  # Those of a live run come and go.
            for pattern in (f".*{PARTIAL}", f"{SETUPS}/.*{PARTIAL}/*"):
                free += sum(draft.stat().st_size for draft in place.glob(pattern))
        return free

    def check(self) -> None:
        """Refuse a job that cannot fit."""
        if self.disk_bytes > (free := self.free_disk_bytes):
            raise ProcamError(
                f"{self.folder}: needs about {size_text(self.disk_bytes)} of disk, and "
                f"{size_text(free)} is free; make room, or ask for fewer or smaller frames or "
                "setups, or for --operators-only"
            )
        if not self.workers.scheduler and self.least_memory_bytes > (free := free_memory_bytes()):
            raise ProcamError(
                f"tracing needs about {size_text(self.worker_bytes)} of memory, and "
                f"{size_text(free)} is free; use a smaller camera or a larger machine"
            )


def size_text(count: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count / 1e3:.0f} kB"


def _camera_pixels(setup: Setup) -> int:
    return setup.camera.width_px * setup.camera.height_px


def _rates(setup: Setup) -> Rates:
    has_media = any(isinstance(o, StillLife) or o.material.subsurface for o in setup.objects)
    return TRANSLUCENT if has_media else OPAQUE


def _smallness(setup: Setup) -> float:
    return min(max(1, math.sqrt(LARGE_PIXELS / _camera_pixels(setup))), 16)


def _captures(options: GenerateOptions) -> int:
    if options.task == "separation":
        return PATTERN_CAPTURES
    return 0 if options.operators_only else sum(options.counts.values())


def _core_s(setup: Setup, options: GenerateOptions) -> float:
    trace_s = _rates(setup).trace_s * _smallness(setup) * options.trace.quality
    frame_s = CAPTURE_S if options.renderer == "transport" else PATH_S * options.samples_per_pixel
    # Layers take a second pass. The references and the truth count as five frames.
    frames = _captures(options) * (2 if options.layers else 1) + 5
    return SETUP_S + _camera_pixels(setup) * (trace_s + frames * frame_s)


def _file_bytes(setup: Setup, options: GenerateOptions) -> float:
    rates = _rates(setup)
    rig = rates.packed_bytes if options.operators_only else rates.rig_bytes
    frame = 3 * frame_dtype(setup.camera.bit_depth).itemsize + 48 * options.layers
    frames = _captures(options) * frame + 12 * PATTERN_LINEARS * (options.task == "separation")
    rig *= min(_smallness(setup), 2) ** 0.3
    return SETUP_BYTES + _camera_pixels(setup) * (rig + frames)


def _peak_bytes(setup: Setup) -> float:
    pixels = max(_camera_pixels(setup), setup.projector.width_px * setup.projector.height_px)
    peak = PROCESS_BYTES + pixels * _rates(setup).peak_bytes
    for described in setup.objects:
        with suppress(ProcamError, OSError):  # The trace reports a bad file.
            if isinstance(texture := described.material.albedo, Path):
                peak += PEAK_BYTES_PER_TEXEL * count_texels(texture)
            if isinstance(described, Mesh):
                peak += PEAK_BYTES_PER_MESH_BYTE * described.path.stat().st_size
    return peak
