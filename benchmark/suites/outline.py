"""What a suite says besides its data. A dataset made from the suite keeps it as `suite.json`."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, StringConstraints

from procam.benchmark.records import Record
from procam.datasets.manifest import SUITE
from procam.descriptions import Description

DEFAULT_METHODS = ("uncompensated", "colour-matrix", "compenhr", "nayar-25", "nayar-2")
"""Together they take minutes per setup on a CPU."""

Steps = PositiveInt | dict[str, PositiveInt] | None
"""For all methods, or by name. A method without any trains as in its paper."""
PartName = Annotated[str, StringConstraints(pattern=r"^[\w-]+$")]


class Splits(Description):
    """Scenes by their use. Those for training and validation are never scored."""

    train: tuple[str, ...] = ()
    validation: tuple[str, ...] = ()
    test: tuple[str, ...] = ()

    def scored(self, names: Iterable[str]) -> list[str]:
        unscored = {*self.train, *self.validation}
        return [name for name in names if name not in unscored]


class MethodSettings(Description, extra="allow"):
    """One ``[[settings]]`` table. Its other keys are those of the methods' ``Settings``."""

    methods: tuple[str, ...] = Field(min_length=1)


class Outline(Record):
    label: str = ""
    """Empty for a dataset that comes from no suite."""
    methods: tuple[str, ...] = DEFAULT_METHODS
    steps: Steps = None
    settings: tuple[MethodSettings, ...] = ()
    groups: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    splits: Splits = Splits()
    parts: tuple[PartName, ...] = ()
    """The folders, inside this dataset's, that hold the rest of its suite."""

    @classmethod
    def of_dataset(cls, folder: Path) -> Self:
        return cls.read(folder / SUITE) if (folder / SUITE).exists() else cls()

    def setup_groups(self) -> dict[str, str]:
        """Each setup that is in a group, with that group."""
        return {name: group for group, names in self.groups.items() for name in names}

    def steps_of(self, method: str) -> int | None:
        """A variant, such as ``compenhr/no-p1``, falls back on its method's."""
        if not isinstance(self.steps, dict):
            return self.steps
        return self.steps.get(method) or self.steps.get(method.partition("/")[0])

    def settings_of(self, method: str) -> dict[str, Any]:
        tables = (table.model_extra or {} for table in self.settings if method in table.methods)
        return {key: value for table in tables for key, value in table.items()}

    def methods_named(self) -> Collection[str]:
        """Those that have steps or settings of their own."""
        with_steps = self.steps if isinstance(self.steps, dict) else ()
        return [*with_steps, *(name for table in self.settings for name in table.methods)]
