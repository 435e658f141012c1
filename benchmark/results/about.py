"""`methods.json`: each method's source and departures, for readers that import no method."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from pydantic import Field

from procam.benchmark.records import Record
from procam.descriptions import Description

ABOUT = "methods.json"


class About(Description):
    citation: str = ""
    departures: tuple[str, ...] = ()


class _Methods(Record):
    methods: dict[str, About] = Field(default_factory=dict)


def read_about(folder: str | PathLike[str]) -> dict[str, About]:
    """By method name. It is empty for a folder that holds only a ``results.csv``."""
    path = Path(folder, ABOUT)
    return dict(_Methods.read(path).methods) if path.exists() else {}


def add_about(folder: Path, methods: Mapping[str, About]) -> None:
    _Methods(methods=read_about(folder) | dict(methods)).write(folder / ABOUT)
