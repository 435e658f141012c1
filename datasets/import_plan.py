"""What an import will read: every file named and paired, before any is decoded."""

import os
import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from procam.datasets.generation import job
from procam.datasets.manifest import MANIFEST
from procam.datasets.options import MAX_FRAMES, SPLITS, Side, Split
from procam.datasets.real.captures import CAPTURES, LEVELS, CaptureFolder, Pair, find_setups
from procam.datasets.real.compennet import ExportNote
from procam.datasets.real.holding_out import hold_out_test, hold_out_validation
from procam.descriptions import Description
from procam.errors import ProcamError
from procam.text import choices


class ImportOptions(Description):
    """Everything, besides the files, that decides an imported dataset's contents."""

    size_px: tuple[Side, Side] | None = None
    """A width and height to stretch the inputs to; by default they must have one size."""
    validation: int | None = Field(None, ge=0)
    test: int | None = Field(None, ge=0)
    """Pairs to take from the end of the training pairs, if the layout lacks that split."""
    linear: bool = False
    """Whether the captures are in linear light."""
    bits: int | None = Field(None, ge=9, le=16)
    """How many bits of a 16-bit file the camera uses, from the lowest."""
    shrink: int | None = Field(None, ge=1)
    """The factor by which captures shrink; by default only those far finer than the inputs do."""
    estimate_references: bool = False
    """Make up a missing black, gray or white from the training captures."""

    def recorded(self) -> dict[str, Any]:
        return {"origin": "real"} | self.model_dump(mode="json", exclude_defaults=True)


@dataclass(frozen=True)
class SetupFiles:
    name: str
    folder: Path
    splits: Mapping[Split, list[Pair]]
    references: Mapping[str, Path]
    outlines: list[Path]
    colours: list[Pair]
    gray_input: Path | None
    note: ExportNote | None

    def inputs(self) -> dict[Split, list[Path]]:
        return {split: [shown for shown, _ in pairs] for split, pairs in self.splits.items()}

    def pairs(self) -> list[Pair]:
        return [pair for pairs in self.splits.values() for pair in pairs]

    def captures(self) -> list[Path]:
        """All of them, with a training capture first."""
        paired = [seen for _, seen in self.pairs() + self.colours]
        return [*paired, *self.references.values(), *self.outlines]


def plan_import(
    root: Path, options: ImportOptions, inputs: Path | None = None, only: Collection[str] = ()
) -> list[SetupFiles]:
    """The setups at or below ``root``. ``only`` chooses some, by name or by folder."""
    if not root.is_dir():
        fix = "unpack it first" if root.exists() else "name the folder that holds the setups"
        raise ProcamError(f"{root}: not a folder; {fix}")
    if (root / MANIFEST).is_file() and (root / "setups").is_dir():
        raise ProcamError(f"{root}: is a procam dataset already; use it as it is")
    root = _absolute(root)
    if root.name.casefold() == CAPTURES and not find_setups(root):
        root = root.parent
        folders = [root]
    elif not (folders := find_setups(root) or [root] * bool(inputs)):
        raise ProcamError(
            f"{root}: holds no setup, which is a folder with `cam/raw` or `{CAPTURES}` in it; "
            "for loose captures, give --inputs the projected images"
        )
    notes = {folder: ExportNote.find(folder) for folder in folders}
    named = _named(root, notes)
    chosen = {_chosen(root, named, wish) for wish in only} or named.keys()
    return [
        _files(name, folder, inputs and _absolute(inputs), notes[folder], options)
        for name, folder in named.items()
        if name in chosen
    ]


def _absolute(path: Path) -> Path:
    # Not resolved: a setup may be a link to a folder with no inputs above it.
    return Path(os.path.abspath(path))  # noqa: PTH100


def _named(root: Path, notes: Mapping[Path, ExportNote | None]) -> dict[str, Path]:
    """An export's setups as they were called and ordered, and others by their folders."""
    exported = {note.name: (note.number, folder) for folder, note in notes.items() if note}
    if len(exported) == len(notes):
        folders = [(name, exported[name][1]) for name in sorted(exported, key=exported.__getitem__)]
    else:
        names = ("-".join(folder.relative_to(root).parts) or root.name for folder in notes)
        folders = [*zip((re.sub(r'[\\:*?"<>|]', "_", name) for name in names), notes, strict=True)]
    job.check_names([name for name, _ in folders])
    return dict(folders)


def _chosen(root: Path, named: Mapping[str, Path], wish: str) -> str:
    for name, folder in named.items():
        if wish == name or folder in (root / wish, _absolute(Path(wish))):
            return name
    raise ProcamError(f"{root}: has no setup {wish!r}; give --setup one of {choices(named)}")


def _files(
    name: str, folder: Path, inputs: Path | None, note: ExportNote | None, options: ImportOptions
) -> SetupFiles:
    found = CaptureFolder.find(folder, inputs)
    splits = {split: found.pairs(split, may_be_empty=note is not None) for split in SPLITS}
    if not any(splits.values()) or max(map(len, splits.values())) > MAX_FRAMES:
        raise ProcamError(f"{found.captures}: a split must hold 1 to {MAX_FRAMES:,} pairs")
    asked: dict[Split, int | None] = {"test": options.test, "validation": options.validation}
    for split, count in asked.items():
        if splits[split] and count is not None:
            raise ProcamError(f"{folder}: has {split} pairs of its own; leave out --{split}")
        if count and not splits["train"]:
            raise ProcamError(f"{folder}: has no training pairs to hold out; leave out --{split}")
    # In an export, an empty split was empty in the dataset.
    if not splits["test"] and (options.test or not note):
        splits["train"], splits["test"] = hold_out_test(splits["train"], options.test)
        if splits["test"]:
            warnings.warn(
                f"{name}: has no test folder, so its last {len(splits['test'])} pairs are the "
                "test; if they are crops of the training photos, the scores will be too high",
                stacklevel=2,
            )
    if not splits["validation"] and (options.validation or not note):
        rest = hold_out_validation(splits["train"], options.validation)
        splits["train"], splits["validation"] = rest
    required = () if options.estimate_references and splits["train"] else LEVELS
    references = found.references(required, ", or give --estimate-references")
    colours = found.flat_colours()
    return SetupFiles(
        name, folder, splits, references, found.outlines(), colours, found.gray_input(), note
    )
