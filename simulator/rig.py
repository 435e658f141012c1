"""A projector, a scene and a camera as one torch module."""

import json
import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, overload

import h5py
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from procam.allocator import reusing_memory
from procam.compute import cache_pixels, torch_device
from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.seeds import derive_seed
from procam.simulator import storage
from procam.simulator.camera import CameraModel
from procam.simulator.frames import as_codes, frame_dtype, to_array
from procam.simulator.geometry import Geometry
from procam.simulator.light import Layers, Renderer
from procam.simulator.projector import ProjectorModel
from procam.simulator.renderers import start_renderer
from procam.simulator.setup import Setup
from procam.simulator.setup.model import TwinSetup
from procam.simulator.tracing.settings import TraceSettings
from procam.simulator.transport import Transport

BATCH_FRAMES = 16
"""Enough to fill a vector register in the operator's products."""
BATCH_PIXELS = (2**19, 2**24)
"""Small frames come in larger batches, to share Python's time; large ones in smaller, to fit."""


@dataclass(frozen=True)
class HeldOut:
    """A twin's error on captures that it was not fitted to: display-encoded, in its lit area."""

    psnr_db: float
    worst_db: float
    noise_db: float
    """What its own noise leaves of a perfect prediction."""
    captures: int
    fitted_pairs: int

    def __str__(self) -> str:
        return (
            f"{self.psnr_db:.1f} dB on {self.captures} held-out captures (worst {self.worst_db:.1f}"
            f", noise alone {self.noise_db:.1f}), from {self.fitted_pairs} pairs"
        )


class Rig(nn.Module):
    """image → projector → light transport → camera → picture.

    Images are ``(B, 3, H, W)``: floats in 0..1, or uint8. Gradients reach the image, and those
    parameters of ``projector`` and ``camera`` on which ``requires_grad_()`` has been called.
    """

    def __init__(self, setup: Setup, transport: Transport, geometry: Geometry) -> None:
        """A rig before any automatic exposure. Users call ``trace``, ``fit`` or ``load``."""
        super().__init__()
        self.setup = setup
        self.geometry = geometry
        self.projector = ProjectorModel(setup.projector)
        self.transport = transport
        self.camera = CameraModel(setup.camera)
        self.trace_error: Layers | None = None
        """One draw of the trace's Monte Carlo error under full white, in radiance. Not saved."""
        self.held_out: HeldOut | None = None
        """Only a twin has it."""
        self._per_frame: Renderer | None = None

    @classmethod
    def trace(
        cls,
        setup: Setup,
        seed: int = 0,
        settings: TraceSettings | None = None,
        device: str | torch.device | None = None,
        progress: Progress = silent,
    ) -> Self:
        """Trace a setup and find its exposure. The rig is on the CPU unless ``device`` is given."""
        from procam.simulator.tracing.trace import trace

        place = torch_device(device or "cpu")
        traced = trace(setup, settings or TraceSettings(), seed, progress)
        rig = cls(setup, traced.transport, traced.geometry).to(place)
        rig.trace_error = traced.noise
        if setup.camera.exposure == "auto":
            rig.camera.meter(rig.radiance(rig.projector.flat(1.0)), rig.geometry.lit)
        return rig

    @staticmethod
    def fit(
        dataset: Any,
        setup: str | None = None,
        *,
        pairs: int | None = None,
        projector_xy: Tensor | NDArray[Any] | None = None,
        device: str | torch.device | None = None,
        progress: Progress = silent,
    ) -> "Rig":
        """A digital twin, from input/capture pairs alone. Its error is in ``held_out``.

        Args:
            dataset: A dataset's folder, a ``Dataset``, or one ``Recording`` of it.
            setup: Which of several.
            pairs: Use only the first so many training pairs.
            projector_xy: The geometry, if it is known: ``(Hc, Wc, 2)``, NaN where it is not.
        """
        from procam.datasets.twins import fit_twin

        return fit_twin(dataset, setup, pairs, projector_xy, device, progress)

    @classmethod
    def load(cls, path: str | PathLike[str], device: str | torch.device | None = None) -> Self:
        """Read a saved rig or a dataset's ``setups/NAME.h5``. It needs no renderer or assets."""
        place = torch_device(device or "cpu")
        with storage.reading(Path(path)) as file:
            setup = storage.read_setup(file)
            transport = Transport.from_arrays(storage.read_arrays(file["transport"]))
            rig = cls(setup, transport, storage.read_geometry(file))
            if "held_out" in file.attrs:
                rig.held_out = HeldOut(**json.loads(file.attrs["held_out"]))
            for name, model in rig._devices().items():
                arrays = storage.read_arrays(file[name])
                model.load_state_dict({key: torch.tensor(value) for key, value in arrays.items()})
        return rig.to(place)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one HDF5 file, with the device parameters as they are now.

        It replaces a rig saved earlier, but no other file.
        """
        path = Path(path)
        if path.exists() and path.stat().st_size and not _is_saved_rig(path):
            raise ProcamError(f"{path}: exists and is not a saved rig; choose another name")
        with storage.creating(path, "rig") as file:
            self.write(file)

    def write(self, file: h5py.File) -> None:
        """Add what ``load`` reads to an open file."""
        storage.write_setup(file, self.setup)
        if self.held_out:
            file.attrs["held_out"] = json.dumps(asdict(self.held_out))
        storage.write_geometry(file, self.geometry)
        storage.write_arrays(file.create_group("transport"), self.transport.arrays())
        for name, model in self._devices().items():
            arrays = {key: value.cpu().numpy() for key, value in model.state_dict().items()}
            storage.write_arrays(file.create_group(name), arrays)

    def with_renderer(self, name: str, samples_per_pixel: int = 256, seed: int = 0) -> Self:
        """A rig that path-traces every frame with ``"mitsuba"`` or ``"cycles"``.

        It shares this rig's devices and exposure. No gradient passes through its renderer.
        """
        if self.origin == "twin":
            raise ProcamError(f"a fitted twin has no scene for {name} to render; use it as it is")
        slow = type(self)(self.setup, self.transport, self.geometry)
        slow.projector, slow.camera = self.projector, self.camera
        slow._per_frame = start_renderer(name, self.setup, samples_per_pixel, seed)
        return slow

    def close(self) -> None:
        """End the worker process, if the renderer has one."""
        if close := getattr(self._per_frame, "close", None):
            close()

    @property
    def origin(self) -> Literal["synthetic", "twin"]:
        """Whether it was traced from a scene, or fitted to captures."""
        return "twin" if isinstance(self.setup, TwinSetup) else "synthetic"

    @property
    def renderer(self) -> Renderer:
        return self._per_frame or self.transport

    @property
    def device(self) -> torch.device:
        return self.camera.exposure.device

    @property
    def batch_size(self) -> int:
        """How many frames to take at once, so that memory does not depend on their size."""
        least, most = (max(1, pixels // self._pixels()) for pixels in BATCH_PIXELS)
        return min(max(BATCH_FRAMES, least), most)

    def forward(self, images: Tensor) -> Tensor:
        """The picture ``(B, 3, Hc, Wc)`` in 0..1, without noise or rounding."""
        return self.camera(self.radiance(images))

    def radiance(self, images: Tensor) -> Tensor:
        """The light that reaches the camera, before any effect of the sensor."""
        return self.renderer.radiance(self.projector(images))

    def layers(self, images: Tensor) -> Layers:
        """Linear light by path, as an ideal sensor behind the camera's lens records it."""
        return self.renderer.layers(self.projector(images)).map(self.camera.expose)

    @overload
    def capture(self, images: Tensor, seed: int = 0, first_frame: int = 0) -> Tensor: ...

    @overload
    def capture(
        self, images: NDArray[Any], seed: int = 0, first_frame: int = 0
    ) -> NDArray[Any]: ...

    def capture(
        self, images: Tensor | NDArray[Any], seed: int = 0, first_frame: int = 0
    ) -> Tensor | NDArray[Any]:
        """The picture as the hardware would take it: noisy, and rounded to the bit depth.

        Args:
            images: A tensor, which gives floats ``(B, 3, Hc, Wc)`` in 0..1. Or a uint8 array,
                ``(H, W)``, ``(H, W, 3)`` or ``(B, H, W, 3)``, which gives one with the channels
                last: uint8, or from a deeper camera uint16 (65535 is white) or float32.
            seed: With a frame's number, it alone decides that frame's noise.
            first_frame: The number of ``images[0]``, for a sequence that comes in several calls.
        """
        if isinstance(images, Tensor):
            if images.is_floating_point() and images.isnan().any():
                raise ProcamError("images: holds NaN, which no projector can show")
            batches = self._batches(images, seed, first_frame)
            return torch.cat([self.camera.capture(light, seeds) for _, light, seeds in batches])
        codes = as_codes(np.asarray(images))
        frames = np.empty((len(codes), *self.camera.shape, 3), self.capture_dtype)
        for start, light, seeds in self._batches(codes, seed, first_frame):
            for few, rows, piece in self.camera.capture_in_pieces(light, seeds):
                frames[start:][few, rows] = to_array(piece, frames.dtype)
        return frames if np.ndim(images) == 4 else frames[0]

    @property
    def capture_dtype(self) -> np.dtype[Any]:
        return frame_dtype(self.setup.camera.bit_depth)

    @torch.no_grad()
    def _batches(
        self, images: Tensor, seed: int, first_frame: int
    ) -> Iterator[tuple[int, Tensor, list[int]]]:
        """Each batch's place among the images, its radiance, and its frames' seeds."""
        self.projector.check(images)
        step = max(1, cache_pixels(self.device) // math.prod(self.projector.shape))
        starts = range(0, len(images), self.batch_size)
        with reusing_memory() if len(starts) > 2 else nullcontext():
            for start in starts:
                batch = images[start : start + self.batch_size]
                light = self.renderer.radiance(torch.cat([*map(self.projector, batch.split(step))]))
                numbers = range(first_frame + start, first_frame + start + len(batch))
                yield start, light, [derive_seed(seed, "sensor", number) for number in numbers]

    def _pixels(self) -> int:
        return max(height * width for height, width in (self.projector.shape, self.camera.shape))

    def _devices(self) -> dict[str, nn.Module]:
        return {"projector": self.projector, "camera": self.camera}


def _is_saved_rig(path: Path) -> bool:
    try:
        with storage.reading(path) as file:
            return bool(file.attrs["content"] == "rig")
    except ProcamError:
        return False
