"""Calls that a method may make, without a way from them to what answers them.

This keeps a rig or a dataset's path out of reach of attributes, closures, copies and pickles. It
is no sandbox: a method runs in our process, and one that searches for the answers can find them.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, ParamSpec, Self, TypeVar
from weakref import WeakKeyDictionary

from procam.errors import ProcamError

P = ParamSpec("P")
R = TypeVar("R")
D = TypeVar("D")


class _Seal:
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if (answer := _ANSWERS.get(self)) is None:
            raise ProcamError("this can be called only during fit, and in the process that runs it")
        return answer(*arguments, **keywords)

    def __deepcopy__(self, memo: object) -> Self:
        return self


_ANSWERS: WeakKeyDictionary[Any, Callable[..., Any]] = WeakKeyDictionary()


def sealed(call: Callable[P, R]) -> Callable[P, R]:
    """``call`` lives as long as its seal does, so it must not itself lead to the seal."""
    _ANSWERS[seal := _Seal()] = call
    return seal


def with_seals(given: D) -> D:
    """A dataclass, with each of its fields that can be called under a seal."""
    values = {field.name: getattr(given, field.name) for field in fields(given)}  # type: ignore[arg-type]
    return replace(given, **{name: sealed(one) for name, one in values.items() if callable(one)})  # type: ignore[type-var]


def revoke(seal: Callable[..., Any]) -> None:
    _ANSWERS.pop(seal, None)
