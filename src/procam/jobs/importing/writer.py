"""The files of an imported dataset. `docs/format.md` describes every field."""

import hashlib
import json
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from numpy.typing import NDArray

from procam.baselines.compensation.field_of_view import projection_mask
from procam.colour import linear_to_srgb
from procam.datasets.import_plan import ImportOptions, SetupFiles
from procam.datasets.manifest import INPUTS, FileState, setup_path
from procam.datasets.options import Split
from procam.datasets.photos import read_photo
from procam.datasets.reader import Size
from procam.datasets.real.captures import LEVELS
from procam.datasets.real.compennet import linear_path
from procam.datasets.real.decoding import CaptureReader, read_inputs
from procam.datasets.real.storing import check_levels, check_order, store_captures
from procam.errors import ProcamError
from procam.files import sha256
from procam.progress import Progress
from procam.simulator import storage
from procam.simulator.frames import to_tensor
from procam.text import numbered
from procam.workspace import fingerprint

SOURCE = "source_sha256"
"""The attribute by which a resumed import knows the files that something was made from."""


@dataclass(frozen=True)
class InputSet:
    """The projected images of one or more setups."""

    paths: Mapping[Split, list[Path]]
    size: Size
    is_stretched: bool


def write_inputs(folder: Path, sets: Mapping[str, InputSet], progress: Progress) -> FileState:
    """``sets`` are by the hash of their files. Each gets a group named for its size."""
    total = sum(len(paths) for each in sets.values() for paths in each.paths.values())
    done, digests = count(1), []
    with storage.creating(folder / INPUTS, "inputs") as file:
        for source, each in sets.items():
            names = numbered(f"{each.size[1]}x{each.size[0]}")
            group = file.create_group(next(name for name in names if name not in file))
            group.attrs[SOURCE] = source
            everything = [*chain(*each.paths.values())]
            frames = read_inputs(everything, each.size if each.is_stretched else None)
            hashed: dict[Split, dict[str, Path]] = {}
            for split, paths in each.paths.items():
                shape, hashed[split] = (*each.size, 3), {}
                chunks = (1, *shape) if paths else None
                stack = group.create_dataset(split, (len(paths), *shape), np.uint8, chunks=chunks)
                for index, frame in enumerate(islice(frames, len(paths))):
                    stack[index] = frame
                    digests.append(_digest([frame]))
                    hashed[split][digests[-1]] = paths[index]
                    progress("reading inputs", next(done), total)
                text = [path.name.encode(errors="replace") for path in paths]
                group[f"sources/{split}"] = np.array(text, h5py.string_dtype())
                digests.append(split)
            _mention_repeats(hashed["train"], hashed["test"])
    return FileState(recipe=fingerprint(digests)).completed(folder / INPUTS)


def _mention_repeats(train: Mapping[str, Path], test: Mapping[str, Path]) -> None:
    if both := [digest for digest in test if digest in train]:
        warnings.warn(
            f"{test[both[0]]}: is the training image {train[both[0]].name}, and {len(both)} test "
            "images in all are trained on; remove them, or the scores will be too high",
            stacklevel=2,
        )


@dataclass(frozen=True)
class SetupImport:
    """One setup's share of an import, which any process can do."""

    files: SetupFiles
    options: ImportOptions
    input_size: Size
    trust_names: bool

    @cached_property
    def reader(self) -> CaptureReader:
        paths, options = self.files.captures(), self.options
        # An export has the size that was wanted.
        factor = options.shrink or (1 if self.files.note else None)
        if self._is_exported_linear:
            return CaptureReader.of_exported_linear(paths[0], factor or 1)
        return CaptureReader.of(paths, self.input_size, factor, options.bits or 16)

    @property
    def bytes(self) -> int:
        height, width = self.reader.size
        return len(self.files.captures()) * height * width * 3 * self.reader.dtype.itemsize

    def source(self, input_source: str) -> str:
        """A hash of the files. They may move, and keep it."""
        files = self.files
        captures = map(linear_path, files.captures()) if self._is_exported_linear else ()
        flat = [*(shown for shown, _ in files.colours), *filter(None, [files.gray_input])]
        hashes = map(sha256, [*files.captures(), *captures, *flat])
        return fingerprint([input_source, *files.references, *hashes])

    def write(self, folder: Path, input_group: str, progress: Progress) -> FileState:
        files, path = self.files, setup_path(folder, self.files.name)
        done, total = count(1), len(files.pairs()) + len(files.colours)

        def step() -> None:
            progress(f"{files.name}: reading captures", next(done), total)

        with storage.reading(folder / INPUTS) as shared:
            input_source = shared[input_group].attrs[SOURCE]
        with storage.creating(path, "recording") as file:
            levels = {level: self.reader.read(seen) for level, seen in files.references.items()}
            if len(levels) == len(LEVELS):
                self._mask(levels)  # Now, so that faulty references cost no time.
            for split, pairs in files.splits.items():
                group = file.create_group(split)
                store_captures(group, self.reader, [seen for _, seen in pairs], step)
            levels = _with_estimates(levels, file["train/capture"])
            self._write_references(file.create_group("reference"), levels, step)
            self._check_order(file, folder / INPUTS, input_group, self._mask(levels))
            file.attrs.update(self._attributes())
            # Of the frames, so that it is the same on any machine.
            recipe = fingerprint([json.dumps(self._attributes()), *_digests(file)])
            file.attrs.update({SOURCE: self.source(input_source)})
            file.attrs["options"] = json.dumps(self.options.recorded())
            for split in files.splits:
                file[f"{split}/input"] = h5py.ExternalLink(f"../{INPUTS}", f"{input_group}/{split}")
        return FileState(recipe=recipe).completed(path)

    @property
    def _is_exported_linear(self) -> bool:
        return bool(self.files.note and self.files.note.is_linear)

    @property
    def _is_linear(self) -> bool:
        return self.options.linear or self._is_exported_linear

    def _attributes(self) -> dict[str, Any]:
        files, note = self.files, self.files.note
        attributes: dict[str, Any] = {"origin": "real"}
        attributes["encoding"] = "linear" if self._is_linear else "display"
        made_up = [level for level in LEVELS if level not in files.references]
        if made_up := made_up or list(note.estimated_references if note else ()):
            attributes["estimated_references"] = " ".join(made_up)
        if note and note.origin == "synthetic":
            attributes["exported_from"] = note.origin
        if files.gray_input and "gray" not in made_up:
            attributes["gray_code"] = int(_flat_colour(files.gray_input)[1])
        return attributes

    def _mask(self, levels: Mapping[str, NDArray[Any]]) -> torch.Tensor:
        folder, note = self.files.folder, self.files.note
        check_levels(folder, levels, bits_known=bool(self.options.bits or note))
        white, black = (to_tensor(levels[level][None]) for level in ("white", "black"))
        if self._is_linear:
            white, black = linear_to_srgb(white), linear_to_srgb(black)
        try:
            return projection_mask(white, black)
        except ProcamError as error:
            raise ProcamError(f"{folder}: {error}") from None

    def _write_references(
        self, group: h5py.Group, levels: Mapping[str, NDArray[Any]], step: Callable[[], None]
    ) -> None:
        group.update(levels)
        if self.files.outlines:
            group["outlines"] = self.reader.stack(self.files.outlines)
        if self.files.colours:
            shown, seen = zip(*self.files.colours, strict=True)
            group["colours/input"] = np.array([_flat_colour(path) for path in shown])
            store_captures(group["colours"], self.reader, seen, step)

    def _check_order(self, file: h5py.File, inputs: Path, group: str, mask: torch.Tensor) -> None:
        if self.trust_names:
            return
        splits, escape = self.files.splits, ", or give --trust-names if they are right"
        with storage.reading(inputs) as shared:
            shown = chain(*(shared[group][split] for split in splits))
            seen = chain(*(file[f"{split}/capture"] for split in splits))
            check_order(self.files.pairs(), shown, seen, mask, escape)


def _with_estimates(
    levels: Mapping[str, NDArray[Any]], captures: h5py.Dataset
) -> dict[str, NDArray[Any]]:
    """In place of a missing black, gray or white: each pixel's least, mean or greatest value."""
    if len(levels) == len(LEVELS):
        return dict(levels)
    least, greatest, total = captures[0], captures[0], np.zeros(captures.shape[1:])
    for frame in captures:
        least, greatest = np.minimum(least, frame), np.maximum(greatest, frame)
        total += frame
    mean = total / len(captures)
    gray = (np.rint(mean) if captures.dtype.kind == "u" else mean).astype(captures.dtype)
    return {"black": least, "gray": gray, "white": greatest} | dict(levels)


def _flat_colour(path: Path) -> NDArray[np.uint8]:
    image = read_photo(path, 1)
    return np.array(image.getpixel((image.width // 2, image.height // 2)), np.uint8)


def _digests(file: h5py.File) -> list[str]:
    names: list[str] = []
    file.visit(names.append)
    arrays = {name: file[name] for name in sorted(names) if isinstance(file[name], h5py.Dataset)}
    return [
        f"{name} {_digest(array if array.ndim == 4 else [array[()]])}"
        for name, array in arrays.items()
    ]


def _digest(frames: Iterable[NDArray[Any]]) -> str:
    digest = hashlib.sha256()
    for frame in frames:
        digest.update(f"{frame.dtype} {frame.shape}".encode())
        digest.update(np.ascontiguousarray(frame).data)
    return digest.hexdigest()
