"""Writing a dataset's HDF5 files. `docs/format.md` describes every field."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from procam.allocator import reusing_memory
from procam.datasets.content import Content
from procam.datasets.manifest import INPUTS
from procam.datasets.options import GenerateOptions, Split
from procam.datasets.patterns import Patterns, PatternSet, linear_captures
from procam.datasets.reader import Frames
from procam.progress import Progress
from procam.seeds import derive_seed
from procam.simulator import storage
from procam.simulator.frames import as_codes, to_array
from procam.simulator.light import Layers
from procam.simulator.rig import Rig
from procam.workers.threads import in_order

REFERENCE_CODES = {"black": 0, "gray": 128, "white": 255}
LAYERS = ("direct", "global", "interreflection", "subsurface", "ambient")
FRAME_LAYERS = LAYERS[:-1]
"""Ambient light is the same in every frame."""
MAX_PIXELS_AT_ONCE = 2**26
"""In the batches of all threads together."""

Shape = tuple[int, int]
Batch = dict[str, NDArray[Any]]


def write_inputs(
    folder: Path, content: Content, shapes: Iterable[Shape], progress: Progress
) -> None:
    """The projector images, once for each size."""
    total = sum(map(len, content.sources.values()))
    with storage.creating(folder / INPUTS, "inputs") as file:
        for split, sources in content.sources.items():
            names = [source.name.encode(errors="replace") for source in sources]
            file.create_dataset(f"sources/{split}", data=np.array(names, h5py.string_dtype()))
        for height, width in shapes:
            done = 0
            for split, sources in content.sources.items():
                name = _input_name((height, width), split)
                stack = _stack(file, name, len(sources), (height, width), np.uint8)
                for number, frame in content.frames(split, width, height):
                    _store(stack, number, frame)
                    done += 1
                    progress(f"drawing {width}×{height} images", done, total)


@torch.no_grad()
@reusing_memory()
def write_recording(
    path: Path,
    folder: Path,
    rig: Rig,
    options: GenerateOptions,
    patterns: Patterns | None,
    seed: int,
    threads: int,
    progress: Progress,
) -> None:
    """One setup's file: its rig, truth and reference captures, and its frames or patterns.

    It is for the dataset in ``folder``. Up to ``threads`` batches are captured at once.
    """
    alone = options.renderer != "transport"
    pixels = rig.batch_size * max(map(math.prod, (rig.camera.shape, rig.projector.shape)))
    threads = 1 if alone else max(1, min(threads, MAX_PIXELS_AT_ONCE // pixels))
    with storage.creating(path, "recording") as file:
        file.attrs.update(renderer=options.renderer, options=json.dumps(options.recorded()))
        rig.write(file)
        _write_truth(file["truth"], *_truth(rig, options, derive_seed(seed, "truth")))
        for level, code in REFERENCE_CODES.items():
            flat = np.full(rig.projector.shape, code, np.uint8)
            file[f"reference/{level}"] = rig.capture(flat, derive_seed(seed, level))
        if patterns:
            sets = patterns(rig)
            total = sum(len(shown.codes) for shown in sets.values())
            counts = _write_patterns(file, sets, rig, seed, threads)
        else:
            total = sum(options.counts.values())
            counts = _write_splits(file, folder, rig, options, seed, threads)
        for done in accumulate(counts):
            progress("capturing", done, total)


def _write_patterns(
    file: h5py.File, sets: Mapping[str, PatternSet], rig: Rig, seed: int, threads: int
) -> Iterator[int]:
    """Capture each set in batches, and yield the size of each."""
    for name, shown in sets.items():
        group, count = file.create_group(f"patterns/{name}"), len(shown.codes)
        height, width = shown.tiles.shape[2:]
        group["tile"] = to_array(shown.tiles)
        group["input"] = shown.codes[..., :height, :width].permute(0, 2, 3, 1).cpu().numpy()
        stacks = {"capture": _stack(group, "capture", count, rig.camera.shape, rig.capture_dtype)}
        if shown.for_training:
            stacks["linear"] = _stack(group, "linear", count, rig.camera.shape, np.float32)
        shoot = partial(_shoot_patterns, rig, shown, derive_seed(seed, "patterns", name))
        yield from _fill(stacks, shoot, rig.batch_size, threads)


def _shoot_patterns(rig: Rig, shown: PatternSet, seed: int, batch: slice) -> Batch:
    codes = shown.codes[batch]
    taken = {"capture": to_array(rig.capture(codes, seed, batch.start), rig.capture_dtype)}
    return taken | ({"linear": to_array(linear_captures(rig, codes))} if shown.for_training else {})


def _write_splits(
    file: h5py.File, folder: Path, rig: Rig, options: GenerateOptions, seed: int, threads: int
) -> Iterator[int]:
    """Capture each split's inputs in batches, and yield the size of each."""
    shape = options.input_shape(rig.projector.shape)
    layers = FRAME_LAYERS if options.layers else ()
    dtypes = {"capture": rig.capture_dtype} | dict.fromkeys(layers, np.dtype(np.float32))
    for split, count in options.counts.items():
        link = h5py.ExternalLink(f"../{INPUTS}", _input_name(shape, split))
        file[f"{split}/input"] = link
        if options.operators_only:
            continue
        inputs = Frames(folder / INPUTS, link.path, (count, *shape, 3))
        stacks = {
            name: _stack(file[split], name, count, rig.camera.shape, dtype)
            for name, dtype in dtypes.items()
        }
        shoot = partial(_shoot_frames, rig, inputs, layers, derive_seed(seed, split))
        step = rig.batch_size if options.renderer == "transport" else 1
        yield from _fill(stacks, shoot, step, threads)


@torch.no_grad()
def _shoot_frames(rig: Rig, inputs: Frames, names: Sequence[str], seed: int, batch: slice) -> Batch:
    images = inputs.array(batch)
    taken = {"capture": rig.capture(images, seed, first_frame=batch.start)}
    if names:
        layers = rig.layers(as_codes(images))
        taken |= {name: to_array(_layer(layers, name)) for name in names}
    return taken


def _fill(
    stacks: Mapping[str, h5py.Dataset], shoot: Callable[[slice], Batch], step: int, threads: int
) -> Iterator[int]:
    batches = [slice(start, start + step) for start in range(0, len(stacks["capture"]), step)]
    for batch, taken in zip(batches, in_order(shoot, batches, threads), strict=True):
        for name, stack in stacks.items():
            for number, frame in enumerate(taken[name], batch.start):
                _store(stack, number, frame)
        yield len(taken["capture"])


def _truth(rig: Rig, options: GenerateOptions, seed: int) -> tuple[Layers, Layers]:
    """The layers under full white, and one draw of their Monte Carlo error."""
    white = rig.projector.flat(1.0)
    truth = rig.layers(white)
    if options.renderer == "transport":
        assert rig.trace_error is not None
        # The trace drew its error under an ideal white, which this projector's is not.
        tint = rig.projector(white).mean(dim=(2, 3), keepdim=True)
        error = rig.trace_error.map(lambda layer: rig.camera.expose(layer.to(tint)))
        return truth, replace(error.map(tint.mul), ambient=error.ambient)
    # A new renderer, because one may render its ambient light only once.
    with closing(rig.with_renderer(options.renderer, options.samples_per_pixel, seed)) as other:
        pairs = list(zip(vars(truth).values(), vars(other.layers(white)).values(), strict=True))
    # Half the difference of two renders varies as much as their mean does.
    return Layers(*((a + b) / 2 for a, b in pairs)), Layers(*((a - b) / 2 for a, b in pairs))


def _write_truth(group: h5py.Group, truth: Layers, error: Layers) -> None:
    for name in LAYERS:
        group[name] = to_array(_layer(truth, name)[0])
        squares = np.square(to_array(_layer(error, name)), dtype=np.float64)
        group[name].attrs["noise_rms"] = np.sqrt(squares.mean())


def _layer(layers: Layers, name: str) -> Tensor:
    return layers.global_ if name == "global" else getattr(layers, name)


def _input_name(shape: Shape, split: Split) -> str:
    return f"/{shape[1]}x{shape[0]}/{split}"


def _stack(
    group: h5py.Group, name: str, count: int, shape: Shape, dtype: DTypeLike
) -> h5py.Dataset:
    chunks = (1, *shape, 3) if count else None
    return group.create_dataset(name, (count, *shape, 3), dtype, chunks=chunks)


def _store(stack: h5py.Dataset, number: int, frame: NDArray[Any]) -> None:
    """A frame is one unfiltered chunk, so its bytes can go past HDF5's selections and copies."""
    stack.id.write_direct_chunk((number, 0, 0, 0), np.ascontiguousarray(frame, stack.dtype))
