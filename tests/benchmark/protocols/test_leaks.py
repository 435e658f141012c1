"""No method but the oracle is handed an answer, or the truth or operator of a scored setup."""

import copy
import gc
import os
import pickle
from dataclasses import replace
from types import FunctionType, ModuleType

import h5py
import numpy as np
import pytest
import tomli_w
import torch
from torch.nn import functional

from procam import ProcamError, Rig, Setup
from procam.baselines.compensation.oracle import Oracle
from procam.baselines.compensation.uncompensated import Uncompensated
from procam.baselines.entry import CompensationMethod, SeparationMethod
from procam.baselines.separation.protocol import Separated
from procam.benchmark.protocols.compensation import CompensationTask
from procam.benchmark.session import Request, run_benchmark
from procam.datasets.reader import Dataset, Frames, Recording
from procam.simulator.geometry import Geometry
from procam.simulator.light import Layers
from procam.simulator.transport import Transport

FORBIDDEN = (Rig, Transport, Geometry, Layers, Setup, Dataset, Recording, Frames, h5py.HLObject)


def reachable(root):
    """All that attributes, items, closures, bound objects and the bases of views lead to.

    It stops at modules and classes, which any code can import for itself.
    """
    found, waiting = {}, [root]
    while waiting:
        one = waiting.pop()
        if id(one) in found or isinstance(one, type | ModuleType):
            continue
        found[id(one)] = one
        if isinstance(one, FunctionType):
            waiting += [one.__closure__, one.__defaults__, one.__kwdefaults__, one.__dict__]
        else:
            waiting += gc.get_referents(one)
        if isinstance(one, np.ndarray):
            waiting.append(one.base)
        if isinstance(one, torch.Tensor):
            waiting += [one._base, one.grad]
    return found.values()


def leaks(given, dataset, secrets):
    """What ``given`` leads to, of the objects behind the data, its files, and the secret images."""
    found = set()
    for one in reachable(given):
        if isinstance(one, FORBIDDEN):
            found.add(type(one).__name__)
        elif isinstance(one, str | os.PathLike) and str(dataset.folder) in str(one):
            found.add("path")
        elif isinstance(one, torch.Tensor | np.ndarray):
            found |= {name for name, images in secrets.items() if holds(one, images)}
    return found


def holds(array, images):
    """Whether any of the array's frames shows one of the images, at any size or bit depth."""
    frames = torch.as_tensor(array).detach()
    frames = frames.float() / (255 if frames.dtype == torch.uint8 else 1)
    if frames.dim() not in (3, 4) or not frames.numel():
        return False
    frames = frames.reshape(-1, *frames.shape[-3:])
    frames = frames if frames.shape[1] == 3 else frames.permute(0, 3, 1, 2)
    if frames.shape[1] != 3:
        return False
    shown, wanted = (torch.stack([*map(thumbnail, stack)]) for stack in (frames, images))
    return bool((shown[:, None] - wanted).abs().mean(dim=(2, 3, 4)).min() < 0.02)


def thumbnail(frame):
    """Without a black surround."""
    rows, columns = frame.sum(0).nonzero().T if frame.any() else torch.zeros(2, 1, dtype=int)
    inside = frame[:, rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    return functional.adaptive_avg_pool2d(inside, 6)


def bench(source, out, *methods, **choices):
    return run_benchmark(source, out, Request(methods, device="cpu", **choices))


def compensator(build, name="spy"):
    return CompensationMethod(name=name, build=build, citation="", departures=(), paper_pairs=6)


@pytest.fixture(scope="module")
def answers(walls):
    return {"test input": walls["tinted"].inputs("test")[:]}


def test_a_compensator_meets_no_answer_until_the_surrogate_is_scored(walls, answers, tmp_path):
    calls = []

    class Spy(Uncompensated):
        def fit(self, data):
            super().fit(data)
            every = (pairs[torch.arange(len(pairs))] for pairs in (data.train, data.validation))
            given = data, *every, data.capture(torch.ones(1, 3, *data.input_size))
            calls.append(("fit", leaks(given, walls, answers)))

        def compensate(self, desired):
            calls.append(("compensate", leaks(desired, walls, answers)))
            return super().compensate(desired)

    def progress(label, done, total):
        calls.append((label, walls))  # The caller's own callback may hold anything.

    request = Request([compensator(Spy)], device="cpu", setups=["tinted"])
    rows = run_benchmark(walls.folder, tmp_path, request, progress)

    assert [row.status for row in rows] == ["ok", "ok"]
    scored = [label for label, _ in calls].index("tinted: spy: surrogate")
    assert [label for label, _ in calls[:2]] == ["fit", "compensate"]
    assert not any(found for _, found in calls[:scored])
    # The closed loop asks for the test images themselves, and for nothing else.
    later = [found for label, found in calls[scored:] if label == "compensate"]
    assert later == [{"test input"}] * 2


def test_the_search_finds_what_is_there(walls, answers):
    task, oracle = CompensationTask(walls["tinted"], torch.device("cpu")), Oracle()
    task.reveal(oracle)
    stack = np.concatenate([walls["tinted"].inputs(split).array() for split in ("train", "test")])

    assert {"Rig", "Transport", "Recording", "path"} <= leaks(oracle, walls, answers)
    assert "path" in leaks(lambda: task, walls, answers)
    assert leaks(stack[:2], walls, answers) == {"test input"}
    assert leaks(stack[:2].copy(), walls, answers) == set()


def test_only_the_marked_oracle_gets_the_rig(walls, tmp_path):
    class Heir(Oracle):
        pass

    rows = bench(walls.folder, tmp_path, compensator(Heir), setups=["tinted"])

    assert all("has no rig" in row.error for row in rows)


def test_a_method_cannot_project_while_it_is_scored(walls, tmp_path):
    class Feedback(Uncompensated):
        def fit(self, data):
            super().fit(data)
            self.data = copy.deepcopy(replace(data, training=None))
            self.data.capture(torch.ones(1, 3, *data.input_size))
            assert len(pickle.dumps((data.capture, data.train))) < 1000

        def compensate(self, desired):
            self.data.train[torch.arange(2)]
            self.data.capture(super().compensate(desired))

    rows = bench(walls.folder, tmp_path, compensator(Feedback), setups=["tinted"])

    assert all("only during fit" in row.error for row in rows)


def test_a_separator_meets_the_truth_of_its_training_scenes_alone(tmp_path):
    pose = {"throw_ratio": 2, "position_m": (0, 0, 2), "look_at_m": (0, 0, 0)}
    albedos = {"red": (0.8, 0.3, 0.2), "green": (0.2, 0.7, 0.3), "blue": (0.3, 0.3, 0.9)}
    corner = {"shape": "corner", "size_m": (1, 2)}
    suite = {
        "suite": {"name": "corners", "version": 1},
        "generate": {"task": "separation", "trace": {"quality": 0.1}},
        "splits": {"train": ["red"], "validation": ["green"], "test": ["blue"]},
        "shared": {"rig": "coaxial", "projector": {"width_px": 16, "height_px": 16} | pose},
        "setups": {
            n: {"objects": [corner | {"material": {"albedo": a}}]} for n, a in albedos.items()
        },
    }
    (tmp_path / "suite.toml").write_text(tomli_w.dumps(suite))
    handed, lent = [], []

    class Spy:
        def fit(self, scenes):
            handed.append(scenes)
            for scene in (*scenes.train, *scenes.validation):
                lent.append((scene.rig(), scene.targets()))
                handed.append((scene.light(self.patterns()), scene.targets()))

        def patterns(self):
            return torch.ones(1, 3, 1, 1) * 0.5

        def calibrate(self, calibration):
            handed.append((calibration, calibration.projector_xy(), calibration.on_white()))

        def separate(self, captures):
            handed.append(captures)
            return Separated(captures, captures)

    spy = SeparationMethod(name="spy", build=Spy, citation="", departures=())
    rows = bench(tmp_path / "suite.toml", tmp_path / "out", spy)

    dataset = Dataset.open(tmp_path / "out" / "dataset")
    truths = {name: dataset[name].truth() for name in albedos}
    secrets = {name: torch.cat([one.direct, one.global_]) for name, one in truths.items()}
    assert [row.status for row in rows] == ["ok", "ok"]
    assert leaks(handed, dataset, secrets) == {"red", "green"}
    setups = [one for one in reachable(lent) if isinstance(one, Setup)]
    assert {setup.objects[0].material.albedo for setup in setups} == {
        albedos["red"],
        albedos["green"],
    }
    assert "path" not in leaks(lent, dataset, {})
    with pytest.raises(ProcamError, match="never scored"):
        bench(tmp_path / "suite.toml", tmp_path / "out", spy, setups=["red"])
