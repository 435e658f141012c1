"""Frozen, validated descriptions read from TOML, with errors that name the file and the field."""

import difflib
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo

from procam.errors import ProcamError

MAX_TOML_BYTES = 16 * 2**20
_BACKSLASH = "a backslash between double quotes is an escape, so write paths with /"


class Description(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Data that survives a trip through JSON. Unknown keys are errors."""


D = TypeVar("D", bound=Description)


def _locate(path: Path, info: ValidationInfo) -> Path:
    # Without a folder the description comes from a dataset, which must open without its assets.
    if not info.context:
        return path
    found = (info.context["folder"] / Path(str(path).replace("\\", "/")).expanduser()).resolve()
    if not found.is_file():
        if not str(path).isprintable():
            raise ValueError(f"no such file: {str(path)!r}; {_BACKSLASH}")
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
        is_text = path.suffix.lower() in (".toml", ".txt")
        cause = "not UTF-8 text; save it as UTF-8" if is_text else "not a TOML file; see --help"
        raise ProcamError(f"{path}: {cause}") from None
    except tomllib.TOMLDecodeError as error:
        fix = f"; {_BACKSLASH}" if str(error).startswith(("Unescaped", "Invalid hex")) else ""
        raise ProcamError(f"{path}: not valid TOML: {error}{fix}") from None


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
    given = repr(first["input"])[:60]
    match first["type"]:
        case "extra_forbidden":
            reason = f"unknown key; {_fix_for_key(kind, first['loc'])}"
        case "tuple_type" if isinstance(first["input"], Mapping):
            reason = f"should be a list of tables; write [[{field}]]"
        case "tuple_type":
            reason = f"should be a list in [ ]; got {given}"
        case "model_type" | "model_attributes_type" | "dict_type":
            reason = f"should be a table, {{ key = value }}; got {given}"
        case "union_tag_invalid":
            field += "." + first["ctx"]["discriminator"].strip("'")
            reason = (
                f"should be one of {first['ctx']['expected_tags']}; got {first['ctx']['tag']!r}"
            )
        case "missing":
            reason = "is missing; add it"
        case "union_tag_not_found":
            reason = f"{first['ctx']['discriminator']} is missing; add it"
        case "value_error":
            reason = first["msg"].removeprefix("Value error, ")
        case _:
            message = first["msg"].removeprefix("Input ")
            reason = f"{message[0].lower()}{message[1:]}; got {given}"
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


def _fix_for_key(kind: type[Description], location: Sequence[int | str]) -> str:
    """What to do about the unknown key at ``location``: respell it, move it, or remove it."""
    root, key = kind.model_json_schema(), str(location[-1])
    definitions, schemas = root.get("$defs", {}), [root]
    for step in location[:-1]:
        # A step that leads nowhere is one of pydantic's union labels.
        schemas = [*_inside(schemas, step, definitions)] or schemas
    here = _keys(schemas, definitions)
    for name, schema in here.items():
        if key in _keys([schema], definitions):
            return f"it belongs inside {name}"
    if key in root["properties"]:
        return "it belongs at the top of the file, above the first [table]"
    longer = [name for name in here if name.startswith(f"{key.lower()}_")]
    is_misplaced = key in _keys(definitions.values(), definitions)
    if close := longer or ([] if is_misplaced else difflib.get_close_matches(key.lower(), here, 1)):
        return f"did you mean {' or '.join(close)}?"
    return f"the keys here are {', '.join(here)}"


_Schema = dict[str, Any]


def _inside(schemas: Iterable[_Schema], step: int | str, definitions: _Schema) -> Iterator[_Schema]:
    for schema in schemas:
        if tagged := schema.get("discriminator", {}).get("mapping", {}).get(step):
            yield {"$ref": tagged}
            continue
        for form in _forms(schema, definitions):
            any_step = form.get("items") or form.get("additionalProperties")
            if isinstance(found := form.get("properties", {}).get(step, any_step), dict):
                yield found


def _keys(schemas: Iterable[_Schema], definitions: _Schema) -> dict[str, _Schema]:
    forms = (form for schema in schemas for form in _forms(schema, definitions))
    return {key: value for form in forms for key, value in form.get("properties", {}).items()}


def _forms(schema: _Schema, definitions: _Schema) -> Iterator[_Schema]:
    """The schema's alternatives, with references followed."""
    yield definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    for alternative in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _forms(alternative, definitions)
