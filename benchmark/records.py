"""The small JSON files that the benchmark keeps."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, PositiveInt, ValidationError

from procam.descriptions import MAX_TOML_BYTES, Description
from procam.errors import ProcamError
from procam.files import write_text

FORMAT_VERSION = 1


def readable_up_to(latest: int) -> AfterValidator:
    """For a ``format_version`` field."""

    def readable(found: int) -> int:
        if found > latest:
            raise ValueError(f"{found} is newer than this procam reads; upgrade procam")
        return found

    return AfterValidator(readable)


class Record(Description):
    format_version: Annotated[PositiveInt, readable_up_to(FORMAT_VERSION)] = FORMAT_VERSION

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            is_small = path.stat().st_size <= MAX_TOML_BYTES
            return cls.model_validate_json(path.read_text("utf-8-sig") if is_small else "")
        except ValueError as error:
            faults = error.errors() if isinstance(error, ValidationError) else []
            if any(fault["loc"] == ("format_version",) for fault in faults):
                raise ProcamError(f"{path}: has a newer format; upgrade procam") from None
            raise ProcamError(f"{path}: is damaged; copy or make it again") from None

    def text(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    def write(self, path: Path) -> None:
        write_text(path, self.text())
