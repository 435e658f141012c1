"""Suites: setups, frames, methods and a budget, fixed in one versioned TOML file.

In: a built-in suite's name, or a file. Out: a `Suite` to generate, and the `outline` that its
dataset keeps.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, model_validator

from procam.benchmark.records import readable_up_to
from procam.benchmark.suites.outline import MethodSettings, Outline, PartName, Splits, Steps
from procam.datasets.options import GenerateOptions
from procam.descriptions import Description, read_toml, validate
from procam.errors import ProcamError
from procam.simulator.setup import Setup
from procam.simulator.setup.model import with_imports

FORMAT_VERSION = 2
_FOLDER = Path(__file__).parent


class _Named(Description):
    format_version: Annotated[PositiveInt, readable_up_to(FORMAT_VERSION)] = FORMAT_VERSION
    name: str = Field(min_length=1)
    version: PositiveInt
    """Raised by any edit that can change a score."""

    @property
    def label(self) -> str:
        return f"{self.name} v{self.version}"


class Header(_Named):
    """The ``[suite]`` table."""

    methods: tuple[str, ...] = Field(("all",), min_length=1)
    steps: Steps = None


class Suite(Description):
    header: Header = Field(alias="suite")
    options: GenerateOptions = Field(GenerateOptions(), alias="generate")
    settings: tuple[MethodSettings, ...] = ()
    groups: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    splits: Splits | None = None
    shared: dict[str, Any] = Field(default_factory=dict)
    """Tables that every setup starts from. They are merged in before validation."""
    setups: dict[str, Setup] = Field(min_length=1)

    @property
    def label(self) -> str:
        return self.header.label

    def outline(self) -> Outline:
        return Outline(
            label=self.label,
            methods=self.header.methods,
            steps=self.header.steps,
            settings=self.settings,
            groups=self.groups,
            splits=self.splits or Splits(),
        )

    @model_validator(mode="after")
    def _known_setups(self) -> Self:
        self._named_once("groups", self.groups)
        if self.splits:
            named = self._named_once("splits", dict(self.splits))
            if missing := [name for name in self.setups if name not in named]:
                raise ValueError(f"splits: {missing[0]} is in none; add it to one")
            if not self.splits.test:
                raise ValueError("splits.test: is empty; name the scenes to score")
        return self

    def _named_once(self, table: str, lists: Mapping[str, Iterable[str]]) -> Counter[str]:
        counts = Counter(name for names in lists.values() for name in names)
        for name, count in counts.items():
            if name not in self.setups:
                raise ValueError(f"{table}: there is no [setups.{name}]; correct the name")
            if count > 1:
                raise ValueError(f"{table}: {name} is named twice; keep one")
        return counts


class _CompositeHeader(_Named):
    parts: tuple[PartName, ...] = Field(min_length=1)


class _Composite(Description):
    """A suite that is made of built-in ones, one for each task."""

    header: _CompositeHeader = Field(alias="suite")


def suite_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def is_suite(name_or_path: str | PathLike[str]) -> bool:
    """Whether this names a built-in suite, or a TOML file with a ``[suite]`` table."""
    path = Path(name_or_path)
    return str(name_or_path) in suite_names() or (path.is_file() and "suite" in read_toml(path))


def find_suite(name_or_path: str | PathLike[str]) -> Suite:
    """A built-in suite, or else a TOML file. Of a suite in several parts, the first."""
    return find_parts(name_or_path)[0][0]


def find_parts(name_or_path: str | PathLike[str]) -> list[tuple[Suite, Outline]]:
    """The suites that this one is made of: most often only itself."""
    path, tables = _read(name_or_path)
    if not (isinstance(tables["suite"], dict) and "parts" in tables["suite"]):
        suite = _suite(path, tables)
        return [(suite, suite.outline())]
    header = validate(_Composite, tables, path).header
    if unknown := set(header.parts) - set(suite_names()):
        raise ProcamError(
            f"{path}: suite.parts: {min(unknown)} is not one of {', '.join(suite_names())}"
        )
    suites = [_suite(*_read(name)) for name in header.parts]
    if len({suite.options.task for suite in suites}) < len(suites):
        raise ProcamError(f"{path}: suite.parts: two are for one task; keep one")
    parts: list[tuple[Suite, Outline]] = []
    for suite in suites:
        changes = {
            "label": f"{header.label}/{suite.label}",
            "parts": () if parts else header.parts[1:],
        }
        parts.append((suite, suite.outline().model_copy(update=changes)))
    return parts


def _read(name_or_path: str | PathLike[str]) -> tuple[Path, dict[str, Any]]:
    built_in = str(name_or_path) in suite_names()
    path = _FOLDER / f"{name_or_path}.toml" if built_in else Path(name_or_path)
    if not path.exists():
        raise ProcamError(
            f"{path}: no such dataset, file or suite; name a folder from `procam generate` "
            f"or one of the suites: {', '.join(suite_names())}"
        )
    tables = read_toml(path)
    if "suite" not in tables:
        raise ProcamError(
            f"{path}: has no [suite] table; if it is a setup, run `procam generate` on it "
            "and name the folder that it writes"
        )
    return path, tables


def _suite(path: Path, tables: dict[str, Any]) -> Suite:
    """Paths in the tables are relative to the file."""
    shared, setups = tables.get("shared", {}), tables.get("setups")
    if isinstance(setups, dict) and isinstance(shared, dict):
        tables["setups"] = {
            name: with_imports(_over(shared, setup), path) if isinstance(setup, dict) else setup
            for name, setup in setups.items()
        }
    suite = validate(Suite, tables, path)
    if suite.options.images is None:
        return suite
    images = path.parent / suite.options.images.expanduser()
    return suite.model_copy(update={"options": suite.options.model_copy(update={"images": images})})


def _over(shared: dict[str, Any], setup: dict[str, Any]) -> dict[str, Any]:
    """The setup's own keys win, one table deep."""
    both = (key for key in setup if all(isinstance(t.get(key), dict) for t in (shared, setup)))
    return shared | setup | {key: shared[key] | setup[key] for key in both}
