"""A miniature of the product, in which the manual's examples run as they are written.

The code is the real one. Only sizes change: every setup is one small wall, traced once; suites keep
a few setups and methods; and frames, steps and samples are capped.
"""

import copy
import sys
from functools import cache

import pytest

from procam import Setup
from procam.baselines.training import Training
from procam.benchmark import suites
from procam.datasets.options import GenerateOptions
from procam.datasets.pretraining import Sampled
from procam.simulator.tracing import trace
from procam.workers import pools, running

FRAMES = {"train": 32, "validation": 2, "test": 2}
SETUPS_NAMED = ("waves", "corner")
PROJECTOR = {
    "width_px": 64,
    "height_px": 64,
    "throw_ratio": 2,
    "position_m": [0, 0, 1],
    "look_at_m": [0, 0, 0],
}
CAMERA = PROJECTOR | {"width_px": 80, "height_px": 72, "throw_ratio": 1.4}
WALL = {"shape": "rectangle", "size_m": [2, 2], "material": {"albedo": [0.8, 0.6, 0.5]}}


def small_tables(is_coaxial):
    camera = {} if is_coaxial else CAMERA | {"position_m": [0.02, 0, 1]}
    return {
        "rig": "coaxial" if is_coaxial else "side-by-side",
        "projector": PROJECTOR,
        "camera": camera | {"full_well_e": 20000},
        "objects": [WALL],
    }


def small_suite(path, tables):
    if "setups" not in tables:
        return path, tables
    names, splits = list(tables["setups"]), tables.get("splits", {})
    kept = [some[0] for some in splits.values() if some] or [n for n in names if n in SETUPS_NAMED]
    kept = kept or names[:1]
    is_coaxial = (tables.pop("shared", {}) | tables["setups"][kept[0]]).get("rig") == "coaxial"
    tables["setups"] = {name: small_tables(is_coaxial) for name in kept}
    for key in {"splits", "groups"} & set(tables):
        lists = {group: [n for n in some if n in kept] for group, some in tables[key].items()}
        tables[key] = {group: some for group, some in lists.items() if some}
    if "methods" in tables["suite"]:
        tables["suite"]["methods"] = tables["suite"]["methods"][:1]
    return path, tables


def cap(patch, kind, field, most):
    build = kind.__init__

    def capped(self, *arguments, **keywords):
        build(self, *arguments, **keywords)
        object.__setattr__(self, field, min(getattr(self, field) or most, most))

    patch.setattr(kind, "__init__", capped)


@pytest.fixture(scope="module")
def miniature(tmp_path_factory):
    validate = Setup.model_validate.__func__
    read, counts = suites._read, GenerateOptions.counts.fget
    traced = cache(trace.trace)

    def small_setup(kind, *arguments, **keywords):
        whole = validate(kind, *arguments, **keywords)
        return validate(kind, small_tables(whole.rig == "coaxial")) if kind is Setup else whole

    def few_frames(options):
        return {split: min(count, FRAMES[split]) for split, count in counts(options).items()}

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(sys, "path", [*sys.path])
        patch.setattr(Setup, "model_validate", classmethod(small_setup))
        patch.setattr(suites, "_read", lambda name: small_suite(*read(name)))
        patch.setattr(GenerateOptions, "counts", property(few_frames))
        patch.setattr(trace, "trace", lambda setup, *_, **__: copy.deepcopy(traced(setup)))
        # Another process would not be a miniature.
        patch.setattr(running, "LocalProcesses", lambda _, __, say: pools.ThisProcess("cpu", say))
        cap(patch, Training, "steps", 2)
        cap(patch, Sampled, "count", 2)
        yield
