"""A hash of the user's own code in a method that was put together in Python."""

import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType
from typing import Any

_PLAIN = (bool, int, float, complex, str, bytes, PurePath, type(None))
_LIBRARIES = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


def code_hash(build: object) -> str:
    """Of the classes, functions and plain values that ``build`` leads to. Empty if all are ours.

    It reads bytecode, since a notebook's or a prompt's classes have no source file.
    """
    followed: dict[int, object] = {}
    parts = list(_parts(build, followed))
    if not any(map(_is_users, followed.values())):
        return ""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _parts(value: Any, followed: dict[int, object]) -> Iterator[object]:
    if isinstance(value, _PLAIN):
        yield value
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    elif id(value) not in followed:
        followed[id(value)] = value
        for inner in _inside(value):
            yield from _parts(inner, followed)


def _inside(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return [len(value), *value]
    if isinstance(value, dict):
        return [*value.items()]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType | staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if not _is_users(value):
        # A decorator, such as torch.no_grad, hides the user's function inside the library's.
        is_code = isinstance(value, type | FunctionType)
        return [value.__qualname__, getattr(value, "__wrapped__", None)] if is_code else []
    if isinstance(value, type):
        members = vars(value).items()
        return [*value.__bases__, *(m for m in members if callable(m[1]) or m[0][:2] != "__")]
    used = [value.__globals__.get(name) for name in _names(value.__code__)]
    for cell in value.__closure__ or ():
        with suppress(ValueError):  # It has not been assigned yet.
            used.append(cell.cell_contents)
    # A list out there is most often a log, which the run itself changes.
    outside = [one for one in used if not isinstance(one, list)]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, *outside]


def _names(code: CodeType) -> list[str]:
    inner = (one for one in code.co_consts if isinstance(one, CodeType))
    return [*code.co_names, *(name for one in inner for name in _names(one))]


def _is_users(value: object) -> bool:
    if not isinstance(value, type | FunctionType):
        return False
    module = value.__globals__.get("__name__") if isinstance(value, FunctionType) else None
    name = module or value.__module__ or ""
    if name.partition(".")[0] in {"procam", *sys.stdlib_module_names}:
        return False
    file = getattr(sys.modules.get(name), "__file__", None)
    return not file or not any(map(Path(file).is_relative_to, _LIBRARIES))
