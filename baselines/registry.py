"""The built-in methods by name, and the weights that a user may give them."""

import difflib
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike

from procam.baselines.checkpoints import Checkpoint
from procam.baselines.compensation import compenhr, entries, entries_twin, pretrained
from procam.baselines.entry import CompensationMethod, Method
from procam.baselines.separation import entries_classical, entries_learned, entries_through_rig
from procam.baselines.training import seeded_weights
from procam.errors import ProcamError

_ENTRIES: tuple[Method, ...] = (
    *entries.ENTRIES,
    *entries_twin.ENTRIES,
    *entries_classical.ENTRIES,
    *entries_learned.ENTRIES,
    *entries_through_rig.ENTRIES,
)
METHODS = {method.name: method for method in _ENTRIES}


def find_method(name: str, others: Iterable[str] = ()) -> Method:
    """A built-in method. It loads no code, so ``name`` may come from anyone's file.

    ``others`` are further names to suggest.
    """
    if name not in METHODS:
        known = [*METHODS, *sorted(others)]
        close = difflib.get_close_matches(name.lower(), known, n=1)
        fix = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
        raise ProcamError(f"no method named {name!r}; {fix}")
    return METHODS[name]


def as_run(method: Method, weights: Container[str]) -> Method:
    """``method`` as it runs with these networks' files: given a PANet, ``compenhr`` fine-tunes."""
    if "panet" not in weights or method.name != "compenhr":
        return method
    assert isinstance(method, CompensationMethod)
    return replace(
        method,
        name="compenhr/pretrained",
        build=partial(compenhr.CompenHR, fine_tunes=True),
        paper_steps=compenhr.FINE_TUNING.steps,
        paper_pairs=8,
        pretrained=("panet",),
    )


def read_weights(
    files: Mapping[str, str | PathLike[str]], methods: Iterable[Method]
) -> dict[str, Checkpoint]:
    """The user's files by network name, each checked against its network before any training."""
    used = {name for method in methods for name in as_run(method, files).pretrained}
    weights = {}
    for name, path in files.items():
        if name not in used:
            users = [method.name for method in _ENTRIES if name in as_run(method, files).pretrained]
            fix = f"add --method {users[0]}" if users else f"use {' or '.join(pretrained.NETWORKS)}"
            raise ProcamError(f"{path}: no method of this run takes {name} weights; {fix}")
        weights[name] = Checkpoint.read(path)
        with seeded_weights(0):
            weights[name].load_into(pretrained.NETWORKS[name]())
    return weights
