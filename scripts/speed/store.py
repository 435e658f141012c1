"""The output folder, which keeps each finished case so that a run resumes."""

import json
import os
import platform
import re
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import psutil
import torch

from procam import ProcamError
from procam.files import require_empty_folder, write_text
from procam.hardware import device_label
from procam.simulator.blender.process import Worker
from procam.simulator.mitsuba.runtime import choose_variant, compiler
from procam.workers.machine import usable_cores
from speed.measuring import Figures
from speed.options import Options

PACKAGES = "procam", "torch", "mitsuba", "drjit", "numpy", "scikit-image", "pillow"


class Store:
    def __init__(self, options: Options) -> None:
        """Start a folder, or check that it holds a run like this one."""
        self.folder, path = options.folder, options.folder / "run.json"
        settings = asdict(options) | {"machine": _machine(options.device)}
        settings["dataset"] = options.dataset and str(options.dataset)
        del settings["folder"], settings["setups"]
        if not path.exists():
            require_empty_folder(self.folder)
            self.folder.mkdir(parents=True, exist_ok=True)
            write_text(path, json.dumps(settings | {"versions": _versions(options.device)}))
        self.run = json.loads(path.read_text(encoding="utf-8"))
        for key, value in settings.items():
            if self.run.get(key) != value:
                raise ProcamError(
                    f"{path}: its {key} is {self.run.get(key)}, not {value}; "
                    "repeat the first command's options, or name a new folder for --out"
                )

    def heading(self) -> str:
        run = self.run
        clock = " **Times are CPU times.**" * run["cpu_time"]
        return f"{run['machine']}. {run['versions']}. Seed {run['seed']}.{clock}"

    def load(self, section: str, case: str) -> Figures | None:
        path = self._path(section, case)
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None

    def save(self, section: str, case: str, figures: Figures) -> None:
        path = self._path(section, case)
        path.parent.mkdir(exist_ok=True)
        write_text(path, json.dumps(figures, indent=1))

    def _path(self, section: str, case: str) -> Path:
        return self.folder / section / f"{case}.json"


def _machine(device: str) -> str:
    processor = platform.machine()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())[0]
    memory = f"{psutil.virtual_memory().total / 1e9:.0f} GB"
    place = device_label(torch.device(device))
    return f"{processor}, cores: {usable_cores()}, memory: {memory}, device: {place}"


def _versions(device: str) -> str:
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    found = [f"Python {platform.python_version()}", *(f"{n} {version(n)}" for n in PACKAGES)]
    found.append(compiler(choose_variant()))
    with suppress(ProcamError), Worker() as worker:
        found.append(f"Blender {worker.blender_version}")
    return ", ".join(found)
