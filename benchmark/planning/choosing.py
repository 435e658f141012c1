"""The methods that a request and a suite mean, and those that the data cannot serve."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from procam.baselines.entry import CompensationMethod, Method, SeparationMethod
from procam.baselines.own.choosing import resolve_method
from procam.baselines.registry import METHODS, find_method
from procam.benchmark.planning.code_hash import code_hash
from procam.benchmark.planning.sources import Part
from procam.benchmark.protocols.calibration import is_coaxial
from procam.benchmark.suites.outline import Outline
from procam.descriptions import validate
from procam.errors import ProcamError

ALL = "all"
A_RIG = "a rig"


def resolved(asked: Sequence[str | Method]) -> list[str | Method]:
    """The user's own methods, loaded and hashed. Built-in names stay names."""
    return [one if one in (ALL, *METHODS) else _own(one) for one in asked]


def _own(asked: str | Method) -> str | Method:
    if isinstance(asked, str):
        method = resolve_method(asked)
        return method if method.is_own else method.name
    if not asked.name:
        raise ProcamError("a method's name is empty; give it one")
    return replace(asked, fingerprint=asked.fingerprint or code_hash(asked.build))


def choose_methods(
    part: Part, parts: Sequence[Part], asked: Sequence[str | Method], has_rigs: bool
) -> tuple[list[Method], dict[str, str]]:
    """Those to run on ``part``, and those that are left out, each with what it lacks.

    A name is looked up among the built-in methods only, because it may come from a dataset.
    """
    for name in part.outline.methods_named():
        try:
            find_method(name.partition("/")[0])
        except ProcamError as error:
            raise ProcamError(f"suite {part.outline.label}: steps or settings: {error}") from None
    elsewhere = {other.options.task for other in parts if other is not part}
    chosen: dict[str, Method] = {}
    left_out = {}
    for one in asked or part.outline.methods:
        if isinstance(one, str):
            found = METHODS.values() if one == ALL else [find_method(one)]
            methods = [_configured(method, part.outline) for method in found]
        else:
            methods = [one]
        is_optional = one == ALL or (part.is_real and not asked)
        for method in (method for method in methods if method.task not in elsewhere):
            if is_optional and (lack := _lack(method, part, has_rigs)):
                left_out[method.name] = lack
            elif chosen.setdefault(method.name, method) != method:
                raise ProcamError(f"two methods are named {method.name}; rename one")
    return [*chosen.values()], {name: lack for name, lack in left_out.items() if name not in chosen}


def _lack(method: Method, part: Part, has_rigs: bool) -> str | None:
    if isinstance(method, CompensationMethod):
        if part.options.task == "separation":
            return "compensation frames"
        return A_RIG if method.needs_rig and not has_rigs else None
    if part.is_real:
        return "true layers"
    if method.needs_scenes and not part.outline.splits.train:
        return "training scenes"
    if method.needs_coaxial_rig and not all(map(is_coaxial, part.setups.values())):
        return "coaxial rigs"
    return None


def _configured(method: Method, outline: Outline) -> Method:
    if not (changes := outline.settings_of(method.name)):
        return method
    source = f"suite {outline.label}: settings of {method.name}"
    if not isinstance(method, SeparationMethod) or method.settings is None:
        raise ProcamError(f"{source}: it takes none; remove it from [[settings]]")
    settings = validate(type(method.settings), dict(method.settings) | changes, Path(source))
    return replace(method, settings=settings)
