"""Writing a dataset's HDF5 files. `docs/datasets.md` describes every field."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import h5py
import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from procam.datasets.content import Content
from procam.datasets.manifest import INPUTS, setup_path
from procam.datasets.options import SPLITS, GenerateOptions, Split
from procam.datasets.patterns import Patterns, PatternSet, linear_captures
from procam.datasets.reader import Frames
from procam.progress import Progress
from procam.seeds import derive_seed
from procam.simulator import storage
from procam.simulator.frames import as_codes, to_array
from procam.simulator.light import Layers
from procam.simulator.rig import Rig

REFERENCE_CODES = {"black": 0, "gray": 128, "white": 255}
LAYERS = ("direct", "global", "interreflection", "subsurface", "ambient")
FRAME_LAYERS = LAYERS[:-1]
"""Ambient light is the same in every frame."""

Shape = tuple[int, int]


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
                    stack[number] = frame
                    done += 1
                    progress(f"drawing {width}×{height} images", done, total)


@torch.no_grad()
def write_recording(
    folder: Path,
    name: str,
    rig: Rig,
    options: GenerateOptions,
    patterns: Patterns | None,
    progress: Progress,
) -> None:
    """One setup's file: its rig, truth and reference captures, and its frames or patterns."""
    seed = derive_seed(options.seed, name)
    with storage.creating(setup_path(folder, name), "recording") as file:
        file.attrs.update(renderer=options.renderer, options=json.dumps(options.recorded()))
        rig.write(file)
        _write_truth(file["truth"], *_truth(rig, options, derive_seed(seed, "truth")))
        for level, code in REFERENCE_CODES.items():
            flat = np.full(rig.projector.shape, code, np.uint8)
            file[f"reference/{level}"] = rig.capture(flat, derive_seed(seed, level))
        if patterns:
            sets = patterns(rig)
            total = sum(len(shown.codes) for shown in sets.values())
            counts = _write_patterns(file, sets, rig, seed)
        else:
            total = sum(options.counts.values())
            counts = _write_splits(file, folder, rig, options, seed)
        for done in accumulate(counts):
            progress(f"{name}: capturing", done, total)


def _write_patterns(
    file: h5py.File, sets: Mapping[str, PatternSet], rig: Rig, seed: int
) -> Iterator[int]:
    """Capture each set, and yield its size."""
    for name, shown in sets.items():
        group, count = file.create_group(f"patterns/{name}"), len(shown.codes)
        height, width = shown.tiles.shape[2:]
        group["tile"] = to_array(shown.tiles)
        group["input"] = shown.codes[..., :height, :width].permute(0, 2, 3, 1).cpu().numpy()
        captures = _stack(group, "capture", count, rig.camera.shape, rig.capture_dtype)
        if shown.for_training:
            linear = _stack(group, "linear", count, rig.camera.shape, np.float32)
        for start in range(0, count, rig.batch_size):
            batch = slice(start, start + rig.batch_size)
            taken = rig.capture(shown.codes[batch], derive_seed(seed, "patterns", name), start)
            captures[batch] = to_array(taken, rig.capture_dtype)
            if shown.for_training:
                linear[batch] = to_array(linear_captures(rig, shown.codes[batch]))
        yield count


def _write_splits(
    file: h5py.File, folder: Path, rig: Rig, options: GenerateOptions, seed: int
) -> Iterator[int]:
    shape = options.input_shape(rig.projector.shape)
    for split in SPLITS:
        link = h5py.ExternalLink(f"../{INPUTS}", _input_name(shape, split))
        file[f"{split}/input"] = link
        inputs = Frames(folder / INPUTS, link.path, (options.counts[split], *shape, 3))
        yield from _write_frames(file[split], inputs, rig, options, derive_seed(seed, split))


def _write_frames(
    group: h5py.Group, inputs: Frames, rig: Rig, options: GenerateOptions, seed: int
) -> Iterator[int]:
    """Capture ``inputs`` in batches, and yield the size of each."""
    captures = _stack(group, "capture", len(inputs), rig.camera.shape, rig.capture_dtype)
    stacks = {
        layer: _stack(group, layer, len(inputs), rig.camera.shape, np.float32)
        for layer in (FRAME_LAYERS if options.layers else ())
    }
    step = rig.batch_size if options.renderer == "transport" else 1
    for start in range(0, len(inputs), step):
        batch = slice(start, start + step)
        images = inputs.array(batch)
        captures[batch] = rig.capture(images, seed, first_frame=start)
        if stacks:
            layers = rig.layers(as_codes(images))
            for layer, stack in stacks.items():
                stack[batch] = to_array(_layer(layers, layer))
        yield len(images)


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
