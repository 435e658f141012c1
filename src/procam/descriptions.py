"""Frozen, validated descriptions read from TOML, with errors that name the file and the field."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo

from procam.errors import ProcamError

MAX_TOML_BYTES = 16 * 2**20


class Description(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Data that survives a trip through JSON. Unknown keys are errors."""


D = TypeVar("D", bound=Description)


def _locate(path: Path, info: ValidationInfo) -> Path:
    # Without a folder the description comes from a dataset, which must open without its assets.
    if not info.context:
        return path
    found = (info.context["folder"] / Path(str(path).replace("\\", "/")).expanduser()).resolve()
    if not found.is_file():
        raise ValueError(f"no such file: {found}; paths are relative to the TOML file")
    return found


FilePath = Annotated[Path, AfterValidator(_locate)]
"""A file named relative to the TOML file that mentions it."""


def read_toml(path: Path) -> dict[str, Any]:
    """The tables of a TOML file."""
    try:
        if path.stat().st_size > MAX_TOML_BYTES:
            raise ProcamError(f"{path}: over {MAX_TOML_BYTES >> 20} MiB; is it a TOML file?")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ProcamError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ProcamError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ProcamError(f"{path}: not valid TOML: {error}") from None


def validate(kind: type[D], tables: Mapping[str, Any], source: Path) -> D:
    """Build ``kind`` from tables that were read from the file ``source``."""
    try:
        return kind.model_validate(tables, context={"folder": source.parent})
    except ValidationError as error:
        raise ProcamError(f"{source}: {_explain(error, kind, tables)}") from None


def _explain(error: ValidationError, kind: type[Description], tables: Mapping[str, Any]) -> str:
    # A misspelt key also shows as a missing one; the misspelling is the cause.
    first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    field = "".join(_steps(first["loc"], tables, first["type"] == "missing")).lstrip(".")
    match first["type"]:
        case "extra_forbidden":
            close = difflib.get_close_matches(str(first["loc"][-1]), _known_keys(kind), n=1)
            reason = f"unknown key; did you mean {close[0]}?" if close else "unknown key; remove it"
        case "missing":
            reason = "is missing; add it"
        case "union_tag_not_found":
            reason = f"{first['ctx']['discriminator']} is missing; add it"
        case "value_error" | "union_tag_invalid":
            reason = first["msg"].removeprefix("Value error, ")
        case _:
            message = first["msg"].removeprefix("Input ")
            reason = f"{message[0].lower()}{message[1:]}; got {repr(first['input'])[:60]}"
    return f"{field}: {reason}" if field else reason


def _steps(location: Sequence[int | str], node: Any, keep_last: bool) -> Iterator[str]:
    """The parts of an error's location that the user typed, without pydantic's union labels."""
    for position, step in enumerate(location, start=1):
        if _holds(node, step):
            node = node[step]
        elif not (keep_last and position == len(location)):
            continue
        yield f"[{step}]" if isinstance(step, int) else f".{step}"


def _holds(node: Any, step: int | str) -> bool:
    steps = range(len(node)) if isinstance(node, list) else node
    return isinstance(node, list | Mapping) and step in steps


def _known_keys(kind: type[Description]) -> list[str]:
    schema = kind.model_json_schema()
    tables = [schema, *schema.get("$defs", {}).values()]
    return sorted({key for table in tables for key in table.get("properties", {})})
