"""From what the user typed after ``--method`` to a method.

This is the only way to a user's code. Names from a suite, a dataset or a results file go to
``registry.find_method``, which knows the built-in methods alone.
"""

import ast
import inspect
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any, NoReturn

from pydantic import BeforeValidator, PositiveInt

from procam.baselines.entry import CompensationMethod, Method, SeparationMethod
from procam.baselines.own.adapters import OwnCompensator, own_separator
from procam.baselines.own.predictions import Predictions
from procam.baselines.own.source import Source
from procam.baselines.registry import METHODS, find_method
from procam.descriptions import Description, read_toml, validate
from procam.errors import ProcamError

ENTRY_POINTS = "procam.methods"
ABOUT = "method.toml"
MAX_NAME_LENGTH = 200
_RESERVED = {*METHODS, "all", "true-layers"}
_RENAMED = re.compile(r"([^=:()]+)=(.+)", re.DOTALL)
_CALLED = re.compile(r"(.*?:[\w.]+|[\w.-]+)\s*\((.*)\)", re.DOTALL)
_WORDS = {"true": True, "false": False, "none": None}


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


class _Credit(Description):
    name: str = ""
    citation: str = ""
    departures: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()


class _Attributes(_Credit, frozen=True):
    paper_steps: PositiveInt | None = None
    paper_pairs: PositiveInt | None = None
    needs_coaxial_rig: bool = False


def resolve_method(text: str) -> Method:
    """A built-in name, ``file.py:Class``, ``module:Class``, an entry point, or a folder.

    A class takes options as ``file.py:Class(width=32)``. ``NAME=`` before any but a built-in
    method names its rows. This imports the user's code, so ``text`` must be the user's own.
    """
    text = text.strip()
    if text in METHODS:
        return METHODS[text]
    # A folder may have a name such as lr=0.1.
    is_path = _exists(text) or _exists(text.partition(".py:")[0] + ".py")
    renamed = None if is_path else _RENAMED.fullmatch(text)
    name, target = map(str.strip, renamed.groups()) if renamed else ("", text)
    method = _own(target)
    return _named(method, name or method.name, target)


def _own(text: str) -> Method:
    called = _CALLED.fullmatch(text)
    target, options = (called[1], called[2]) if called else (text, "")
    if points := entry_points(group=ENTRY_POINTS, name=target):
        point = next(iter(points))
        return _of_class(Source(point.module, point.attr or "", _options(options, text)), target)
    if text and _exists(text) and (folder := Path(text).expanduser()).is_dir():
        return _of_folder(folder)
    if target in METHODS:
        raise ProcamError(f"{text}: {target} is built in; it takes no options and no other name")
    place, colon, attribute = target.rpartition(":")
    if not colon or target.endswith(".py"):
        place, attribute = target, ""
    if place.endswith(".py"):
        if not (path := Path(place).expanduser()).is_file():
            raise ProcamError(f"{place}: no such file; paths start from {Path.cwd()}")
        path, given = path.resolve(), _options(options, text)
        return _of_class(Source(path, attribute, given, path.parent, path.read_bytes()))
    if colon and all(part.isidentifier() for part in place.split(".")):
        return _of_class(Source(place, attribute, _options(options, text), Path.cwd()))
    if colon or "/" in text:
        raise ProcamError(
            f"{text}: is not a method; give file.py:Class, module:Class, "
            "'file.py:Class(option=1)' or a folder of predictions"
        )
    return find_method(target, entry_points(group=ENTRY_POINTS).names)


def _of_class(source: Source, default_name: str = "") -> Method:
    kind = source.load()
    where = f"{source.module}:{source.attribute}"
    try:
        inspect.signature(kind).bind(**dict(source.options))
    except TypeError as error:
        raise ProcamError(
            f"{where}: {error}; it takes {inspect.signature(kind)}, "
            f"and options are given as '{where}(option=1)'"
        ) from None
    stated = {key: getattr(kind, key) for key in _Attributes.model_fields if hasattr(kind, key)}
    # A property or a method of such a name is the class's own business.
    plain = {key: value for key, value in stated.items() if not hasattr(value, "__get__")}
    about = validate(_Attributes, plain, Path(where))
    options = ", ".join(f"{key}={value!r}" for key, value in source.options)
    name = about.name or default_name or kind.__name__
    shared: dict[str, Any] = {
        "name": f"{name}({options})" if options else name,
        "citation": about.citation,
        "departures": about.departures,
        "paper_steps": about.paper_steps,
        "is_own": True,
        "options": options,
        "fingerprint": source.fingerprint(),
    }
    if hasattr(kind, "compensate") or not (hasattr(kind, "separate") or hasattr(kind, "patterns")):
        _require(kind, where, {"fit": ("data",), "compensate": ("desired",)})
        build = partial(OwnCompensator, source)
        return CompensationMethod(build=build, paper_pairs=about.paper_pairs, **shared)
    _require(kind, where, {"fit": ("scenes",), "patterns": (), "separate": ("captures",)})
    return SeparationMethod(
        build=partial(own_separator, source), needs_coaxial_rig=about.needs_coaxial_rig, **shared
    )


def _require(kind: type, where: str, calls: Mapping[str, tuple[str, ...]]) -> None:
    for name, arguments in calls.items():
        if not callable(getattr(kind, name, None)):
            raise ProcamError(
                f"{where}: has no {name}({', '.join(arguments)}); a compensator needs fit and "
                "compensate, and a separator fit, patterns and separate"
            )


def _of_folder(folder: Path) -> Method:
    predictions = Predictions(folder.resolve())
    kind = CompensationMethod if predictions.task == "compensation" else SeparationMethod
    tables = read_toml(folder / ABOUT) if (folder / ABOUT).exists() else {}
    about = validate(_Credit, tables, folder / ABOUT)
    return kind(
        name=about.name or predictions.folder.name,
        citation=about.citation,
        departures=about.departures,
        build=_not_runnable,
        is_own=True,
        fingerprint=predictions.fingerprint(),
        predictions=predictions,
    )


def _not_runnable() -> NoReturn:
    raise ProcamError("a folder of predictions cannot be run; score it with `procam bench`")


def _named(method: Method, name: str, target: str) -> Method:
    fix = f"name it as in --method 'mine={target}'"
    # Its rows would merge with the published ones of that name.
    if name.partition("/")[0] in _RESERVED:
        raise ProcamError(f"{target}: the name {name} belongs to a built-in method; {fix}")
    if not name.isprintable() or len(name) > MAX_NAME_LENGTH:
        raise ProcamError(f"{target}: a name is one line of up to {MAX_NAME_LENGTH} letters; {fix}")
    return replace(method, name=name)


def _options(text: str, whole: str) -> tuple[tuple[str, Any], ...]:
    """Keyword arguments as Python writes them. Nothing is evaluated but literals."""
    try:
        call = ast.parse(f"f({text})", mode="eval").body
        is_plain = isinstance(call, ast.Call) and isinstance(call.func, ast.Name)
        if not is_plain or not isinstance(call, ast.Call) or call.args:
            raise ValueError
        values = {word.arg: _literal(word.value) for word in call.keywords if word.arg}
        if len(values) != len(call.keywords):
            raise ValueError
    except (SyntaxError, ValueError, TypeError):
        raise ProcamError(
            f"{whole}: cannot read the options; name each once and quote text, "
            """as in (width=32, weights="best.pth")"""
        ) from None
    return tuple(sorted(values.items()))


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return _WORDS.get(node.id, node.id)
    return ast.literal_eval(node)


def _exists(text: str) -> bool:
    try:
        return Path(text).expanduser().exists()
    except (OSError, RuntimeError):
        return False
