"""Suites: setups, frames, methods and a budget, fixed in one versioned TOML file."""

from os import PathLike
from pathlib import Path

from pydantic import Field, PositiveInt, field_validator

from procam.datasets.options import GenerateOptions
from procam.descriptions import Description, read_toml, validate
from procam.errors import ProcamError
from procam.simulator.setup import Setup
from procam.simulator.setup.model import with_imports

FORMAT_VERSION = 1
_FOLDER = Path(__file__).parent


class Header(Description):
    """The ``[suite]`` table."""

    format_version: PositiveInt = FORMAT_VERSION
    name: str = Field(min_length=1)
    version: PositiveInt
    """Raised by any edit that can change a score."""
    methods: tuple[str, ...] = Field(("all",), min_length=1)
    steps: PositiveInt | None = None
    """By default each method's paper's, on any device."""

    @field_validator("format_version")
    @classmethod
    def _readable(cls, found: int) -> int:
        if found > FORMAT_VERSION:
            raise ValueError(f"{found} is newer than this procam reads; upgrade procam")
        return found


class Suite(Description):
    header: Header = Field(alias="suite")
    options: GenerateOptions = Field(GenerateOptions(), alias="generate")
    setups: dict[str, Setup] = Field(min_length=1)

    @property
    def label(self) -> str:
        return f"{self.header.name} v{self.header.version}"


def suite_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def is_suite(name_or_path: str | PathLike[str]) -> bool:
    """Whether this names a built-in suite, or a TOML file with a ``[suite]`` table."""
    path = Path(name_or_path)
    return str(name_or_path) in suite_names() or (path.is_file() and "suite" in read_toml(path))


def find_suite(name_or_path: str | PathLike[str]) -> Suite:
    """A built-in suite, or else a TOML file. Paths in it are relative to the file."""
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
    if isinstance(setups := tables.get("setups"), dict):
        tables["setups"] = {
            name: with_imports(setup, path) if isinstance(setup, dict) else setup
            for name, setup in setups.items()
        }
    suite = validate(Suite, tables, path)
    if suite.options.images is None:
        return suite
    images = path.parent / suite.options.images.expanduser()
    return suite.model_copy(update={"options": suite.options.model_copy(update={"images": images})})
