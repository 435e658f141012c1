"""A real rig's folders: what was projected and what was captured, paired by name."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from procam.datasets.options import SPLITS, Split
from procam.datasets.photos import walk
from procam.datasets.real import compennet
from procam.datasets.stacks import frames_in
from procam.errors import ProcamError

INPUTS, CAPTURES = "inputs", "captures"
LEVELS = ("black", "gray", "white")
OUTLINES = tuple(f"outline-{number}" for number in range(1, 5))
"""The names of the optional patterns that find a projection without a dark surround."""
_SPELLINGS = {
    "grey": "gray",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "testing": "test",
    "reference": compennet.REFERENCES,
    "input": INPUTS,
    "capture": CAPTURES,
}

Pair = tuple[Path, Path]
"""An input and its capture."""


@dataclass(frozen=True)
class CaptureFolder:
    """The files of one real setup.

    Each side holds a folder for each split. In plain folders, the training images may lie loose.
    """

    inputs: Path | None
    captures: Path
    is_compennet: bool

    @classmethod
    def find(cls, folder: Path, inputs: Path | None = None) -> Self:
        """From ``inputs/`` and ``captures/``, or a setup of the CompenNet layout.

        ``inputs`` is where the projected images are, if elsewhere. The captures may then lie in
        ``folder`` itself.
        """
        if inputs and not inputs.is_dir():
            raise ProcamError(f"{inputs}: not a folder; give --inputs the projected images")
        is_compennet = _is_compennet(folder)
        seen = folder / compennet.RAW if is_compennet else _subfolder(folder, CAPTURES) or folder
        if not seen.is_dir():
            raise ProcamError(f"{seen}: no such folder; it holds the unwarped captures")
        # With loose captures, what lies beside the inputs is none of this setup's.
        if inputs and _key(inputs.name) == "train" and _subfolder(seen, "train"):
            inputs = inputs.parent
        # The folder may be a link from the root, or lie behind one.
        upwards = [folder, *Path(os.path.abspath(folder)).parents, *folder.resolve().parents]  # noqa: PTH100
        if is_compennet:
            roots = (home for home in upwards if (home / "train").is_dir())
            return cls(inputs or next(roots, None), seen, True)
        beside = filter(None, (_subfolder(home, INPUTS) for home in upwards[:2]))
        return cls(inputs or next(beside, None), seen, False)

    def references(self, required: Iterable[str] = LEVELS, fix: str = "") -> dict[str, Path]:
        """The captures of those ``LEVELS`` that have one."""
        found, references = self._named(self.captures), {}
        for level in LEVELS:
            name = compennet.LEVEL_NAMES[level] if self._has_numbered_references else level
            if path := found.get(level) or found.get(name):
                references[level] = path
            elif level in required:
                folder = self.captures / compennet.REFERENCES if name != level else self.captures
                raise ProcamError(
                    f"{folder}: has no image named {name}; "
                    f"add the capture of a flat {level} input{fix}"
                )
        return references

    def outlines(self) -> list[Path]:
        """The captures of ``OUTLINES``, or none."""
        found = self._named(self.captures)
        if (missing := [name for name in OUTLINES if name not in found]) == [*OUTLINES]:
            return []
        if missing:
            raise ProcamError(
                f"{self.captures}: has no {missing[0]}; capture all four outlines, or none"
            )
        return [found[name] for name in OUTLINES]

    def gray_input(self) -> Path | None:
        found = self._named(self.inputs) if self.inputs else {}
        return found.get(compennet.GRAY_INPUT) or found.get("gray")

    def flat_colours(self) -> list[Pair]:
        """The CompenNet layout's 125, or none if either side holds no more than the levels."""
        if self.inputs is None:
            return []
        folders = [side / compennet.REFERENCES for side in (self.inputs, self.captures)]
        shown, seen = found = [_by_name(folder) for folder in folders]
        if any(side.keys().isdisjoint(compennet.COLOUR_NAMES[1:-1]) for side in found):
            return []
        for folder, side in zip(folders, found, strict=True):
            if missing := [name for name in compennet.COLOUR_NAMES if name not in side]:
                raise ProcamError(f"{folder}: has no image named {missing[0]}; restore it")
        return [(shown[name], seen[name]) for name in compennet.COLOUR_NAMES]

    def pairs(self, split: Split = "train", may_be_empty: bool = False) -> list[Pair]:
        """Each input and its capture, by name. One without the other is an error."""
        (shown_in, shown), (seen_in, seen) = (
            self._pictures(side, split) for side in (self._inputs(), self.captures)
        )
        _require_partners(shown, seen, f"capture of that name in {seen_in}")
        _require_partners(seen, shown, f"input of that name in {shown_in}")
        if split == "train" and not shown and not may_be_empty:
            raise ProcamError(f"{seen_in}: holds no images to train on; capture some")
        return [(path, seen[name]) for name, path in shown.items()]

    def validation_pairs(self) -> list[Pair]:
        """None unless the captures have that folder, whatever the inputs have."""
        return self.pairs("validation") if _subfolder(self.captures, "validation") else []

    def first_input(self) -> Path:
        """A projected image, or else a reference."""
        inputs = self._inputs(" (with --model, --size will do)")
        folder, pictures = self._pictures(inputs, "train")
        for path in (*pictures.values(), *self._named(inputs).values()):
            return path
        raise ProcamError(f"{folder}: holds no photos; add JPEG, PNG or TIFF files")

    @property
    def _has_numbered_references(self) -> bool:
        return self.is_compennet or (self.captures / compennet.REFERENCES).is_dir()

    def _inputs(self, otherwise: str = "") -> Path:
        if self.inputs is None:
            place = f"`{INPUTS}` beside `{CAPTURES}`"
            raise ProcamError(
                f"{self.captures}: the images that were projected are missing; put them in "
                f"{'`train` above the setup' if self.is_compennet else place}, or give --inputs"
                + otherwise
            )
        return self.inputs

    def _pictures(self, side: Path, split: Split) -> tuple[Path, dict[str, Path]]:
        """One side's folder for a split, and its images that are not references."""
        own = _subfolder(side, split)
        folder = own or (side if split == "train" else side / split)
        if own and split == "train" and not self.is_compennet and (loose := _pictures_in(side)):
            raise ProcamError(
                f"{next(iter(loose.values()))}: lies beside the folder {own.name}, and is in no "
                f"split; move it into one of {', '.join(SPLITS)}"
            )
        return folder, _pictures_in(folder)

    def _named(self, side: Path) -> dict[str, Path]:
        """One side's references and outlines, wherever it keeps them."""
        folders = side, _subfolder(side, "train"), _subfolder(side, compennet.OUTLINE_FOLDER)
        found = {n: p for f in folders for n, p in _by_name(f).items() if n in LEVELS + OUTLINES}
        return found | _by_name(_subfolder(side, compennet.REFERENCES))


def find_setups(root: Path) -> list[Path]:
    """The folders at or below ``root`` that hold a setup's captures, in order of name."""
    found = []
    for folder, below, _ in walk(root):
        if _is_compennet(folder) or CAPTURES in map(_key, below):
            found.append(folder)
            below.clear()
    return found


def has_meaning(name: str) -> bool:
    """Whether a folder of this name would be taken for a part of a layout."""
    layout = compennet.REFERENCES, compennet.OUTLINE_FOLDER, compennet.CAMERA, compennet.INITIAL
    return _key(name) in (*SPLITS, *layout, INPUTS, CAPTURES)


def _is_compennet(folder: Path) -> bool:
    return (folder / compennet.CAMERA).is_dir() or (folder / compennet.NOTE).is_file()


def _require_partners(own: Mapping[str, Path], others: Mapping[str, Path], partner: str) -> None:
    if lone := [path for name, path in own.items() if name not in others]:
        more = f", nor have {len(lone) - 1} more" if len(lone) > 1 else ""
        raise ProcamError(
            f"{lone[0]}: has no {partner}{more}; name each capture as its input, or remove both"
        )


def _key(name: str) -> str:
    # macOS writes an accent as a character of its own.
    name = unicodedata.normalize("NFC", name).casefold()
    return _SPELLINGS.get(name, name)


def _subfolder(folder: Path, name: str) -> Path | None:
    found = sorted(path for path in folder.iterdir() if _key(path.name) == name and path.is_dir())
    if len(found) > 1:
        raise ProcamError(f"{found[1]}: means the same as {found[0].name}; keep one of them")
    return found[0] if found else None


def _pictures_in(folder: Path) -> dict[str, Path]:
    return {name: path for name, path in _by_name(folder).items() if name not in LEVELS + OUTLINES}


def _by_name(folder: Path | None) -> dict[str, Path]:
    """A folder's own images, by their names without suffix or case. It need not exist."""
    found: dict[str, Path] = {}
    for path in frames_in(folder) if folder and folder.is_dir() else ():
        if (first := found.setdefault(_key(path.stem), path)) != path:
            raise ProcamError(f"{path}: has the name of {first.name}; keep one of them")
    return found
