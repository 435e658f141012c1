"""What a benchmark runs on: a dataset, or a suite that becomes one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch

from procam.benchmark.suites import find_parts, suite_names
from procam.benchmark.suites.outline import Outline
from procam.datasets.generate import generate
from procam.datasets.generation.job import input_shapes
from procam.datasets.manifest import MANIFEST
from procam.datasets.options import GenerateOptions
from procam.datasets.patterns import Patterns
from procam.datasets.reader import Dataset
from procam.descriptions import validate
from procam.progress import Progress, silent
from procam.simulator.setup import Setup
from procam.workers import Workers

MODIFIED = ", modified"


class RealFrames(NamedTuple):
    pairs: int
    input_size: tuple[int, int]


@dataclass(frozen=True)
class Part:
    """One dataset, made or yet to be made. Most sources are a single part."""

    outline: Outline
    setups: Mapping[str, Setup]
    options: GenerateOptions
    subfolder: str = ""
    stored: Dataset | None = None
    frames: Mapping[str, RealFrames] = field(default_factory=dict)
    """What real data has in the place of setups and options."""
    is_real: bool = False

    @property
    def names(self) -> Collection[str]:
        return (self.frames if self.is_real else self.setups).keys()

    def input_shapes(self) -> list[tuple[int, int]]:
        real = [frames.input_size for frames in self.frames.values()]
        return real or input_shapes(self.setups, self.options)

    def stored_pairs(self, setup: str) -> int:
        return self.frames[setup].pairs if self.is_real else self.options.counts["train"]

    def changed(self, **changes: Any) -> Self:
        """With other setups or options. The label then says that it is no longer the suite."""
        part, label = replace(self, **changes), self.outline.label
        if part == self or not label:
            return part
        label = label.removesuffix(MODIFIED) + MODIFIED
        return replace(part, outline=self.outline.model_copy(update={"label": label}))

    def generate(
        self,
        folder: Path,
        device: str | torch.device | None,
        progress: Progress = silent,
        only: Collection[str] | None = None,
        workers: Workers | None = None,
    ) -> Dataset:
        """Write this part of the dataset in ``folder``, or finish it."""
        patterns: Patterns | None = None
        if self.options.task == "separation":
            # Importing every method takes a second, which other datasets are spared.
            from procam.benchmark.planning.stored_patterns import stored_patterns

            patterns = stored_patterns
        return generate(
            self.setups,
            folder / self.subfolder,
            self.options,
            progress,
            device,
            only=only,
            workers=workers,
            patterns=patterns,
            suite_json=self.outline.text() if self.outline.label else None,
        )


def open_source(source: str | PathLike[str]) -> list[Part]:
    """A built-in suite, a dataset's folder, or a suite's file."""
    folder = Path(source)
    if not folder.is_dir() or str(source) in suite_names():
        return suite_parts(source)
    first = _stored_part(folder)
    return [first, *(_stored_part(folder / name) for name in first.outline.parts)]


def suite_parts(name_or_path: str | PathLike[str]) -> list[Part]:
    """The first part's dataset is the suite's folder, and the others' lie inside it."""
    found = find_parts(name_or_path)
    return [
        Part(outline, suite.setups, suite.options, subfolder)
        for (suite, outline), subfolder in zip(found, ("", *found[0][1].parts), strict=True)
    ]


def _stored_part(folder: Path) -> Part:
    dataset = Dataset.open(folder)
    if dataset.origin == "real":
        frames = {
            name: RealFrames(len(recording.inputs("train")), recording.input_size)
            for name, recording in dataset.items()
        }
        return Part(Outline.of_dataset(folder), {}, GenerateOptions(), "", dataset, frames, True)
    setups = {name: recording.setup for name, recording in dataset.items()}
    options = validate(GenerateOptions, dataset.manifest.options, folder / MANIFEST)
    return Part(Outline.of_dataset(folder), setups, options, stored=dataset)
