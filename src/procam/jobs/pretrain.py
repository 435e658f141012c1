"""One pre-training job, from a dataset or the sampler to a file of weights."""

from collections.abc import Callable
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from procam.baselines import checkpoints
from procam.baselines.checkpoints import Checkpoint
from procam.baselines.compensation.crops import RegisteredSetup, register
from procam.baselines.compensation.pretraining import NETWORKS, SCHEDULE, pretrain_network
from procam.baselines.training import Training, seeded_weights
from procam.benchmark.protocols.compensation import CompensationTask
from procam.compute import torch_device
from procam.datasets.generate import generate
from procam.datasets.pretraining import PAPER_FRAMES, PAPER_SETUPS, Sampled
from procam.datasets.reader import Dataset, Recording
from procam.errors import ProcamError
from procam.progress import Progress, silent
from procam.simulator.sampler import Ranges
from procam.text import counted
from procam.workers import Workers
from procam.workspace import Workspace, fingerprint

DATASET = "dataset"
CPU_STEPS = 6000
MIN_CROP_PX, MAX_CROP_PX, MAX_CPU_CROP_PX = 64, 512, 128
SIDE_MULTIPLE_PX = 16


def pretrain(
    source: str | PathLike[str] | Sampled,
    out: str | PathLike[str],
    *,
    network: str = "panet",
    steps: int | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    progress: Progress = silent,
    announce: Callable[[str], None] = lambda line: None,
    workers: Workers | None = None,
) -> Checkpoint:
    """Pre-train a photometric network, and write ``out/NETWORK.pth``.

    The same call goes on where it was stopped. Another call on the same folder is refused.

    Args:
        source: A dataset's folder, or setups to generate into ``out/dataset``.
        steps: By default 20,000 on CUDA and 6,000 on a CPU.
        workers: Where sampled setups are generated.
    """
    place = torch_device(device)
    if network not in NETWORKS:
        raise ProcamError(f"network: {network!r} is unknown; choose {' or '.join(NETWORKS)}")
    if steps is not None and steps < 1:
        raise ProcamError(f"steps: {steps} is too few; give 1 or more")
    steps = steps or (CPU_STEPS if place.type == "cpu" else SCHEDULE.steps)
    if isinstance(source, Sampled):
        if min(source.count, source.train) < 1:
            raise ProcamError("nothing to train on; give --count and --train 1 or more")
        setups = source.setups(seed)
        sides = {n: min(s.projector.width_px, s.projector.height_px) for n, s in setups.items()}
        data = {"source": "the sampler", "count": source.count, "train": source.train}
        data["ranges"] = _ranges(source)
    else:
        dataset = Dataset.open(source)
        sides = {name: min(each.inputs("train").shape[1:3]) for name, each in dataset.items()}
        data = {"source": "a dataset", "data": _checksum(dataset)}
        for recording in dataset.values():
            if not len(recording.inputs("train")):
                raise ProcamError(f"{recording.path}: has no training pairs; generate with --train")
    crop_px = _crop_px(sides, place)
    job = {"network": network, "steps": steps, "seed": seed, "device": place.type} | data

    with Workspace.claim(Path(out), "pretrain", job) as work:
        path = work.folder / f"{network}.pth"
        if isinstance(source, Sampled):
            folder, options = work.folder / DATASET, source.options()
            dataset = generate(setups, folder, options, progress, place, workers=workers)
            # `generate` compares them too, but only for as long as the dataset is kept.
            recipes = [dataset.manifest.inputs.recipe, *_recipes(dataset)]
            work.require({"images or textures": fingerprint(recipes)})
        if not path.exists():
            about = _about(network, dataset, steps, crop_px, place) | {"seed": seed}
            announce(str(about["summary"]))
            registered = _registered(dataset, work.scratch, progress)
            with seeded_weights(seed):
                model = NETWORKS[network]()
            training = Training(steps, seed, place, progress, checkpoints=work.scratch)
            if psnr := pretrain_network(model, registered, crop_px, training):
                about["validation_psnr"] = round(psnr, 2)
            checkpoints.save(path, network, model.state_dict(), about)
        work.finish()
    return Checkpoint.read(path)


def _ranges(source: Sampled) -> str:
    # These count through the dataset's recipes, and files there by their contents.
    assets = {"scene": {"textures", "meshes", "mesh_share"}}
    return fingerprint([(source.ranges or Ranges()).model_dump_json(exclude=assets)])


def _recipes(dataset: Dataset) -> list[str]:
    return [state.recipe for state in dataset.manifest.setups.values()]


def _checksum(dataset: Dataset) -> str:
    return fingerprint(recording.sha256 for recording in dataset.values())


def _crop_px(sides: dict[str, int], device: torch.device) -> int:
    """Half of the least of the setups' inputs' shorter sides."""
    name = min(sides, key=sides.__getitem__)
    if sides[name] < SIDE_MULTIPLE_PX:
        raise ProcamError(f"{name}: its images are too small; use {SIDE_MULTIPLE_PX} px or more")
    most = MAX_CPU_CROP_PX if device.type == "cpu" else MAX_CROP_PX
    side = min(max(MIN_CROP_PX, sides[name] // 2), sides[name], most)
    return side - side % SIDE_MULTIPLE_PX


def _registered(dataset: Dataset, folder: Path, progress: Progress) -> list[RegisteredSetup]:
    setups = []
    for number, recording in enumerate(dataset.values()):
        path = folder / f"registration-{number}.h5"
        if not path.exists():
            _register(recording, path)
        setups.append(RegisteredSetup(recording, path))
        progress("registering setups", number + 1, len(dataset))
    return setups


def _register(recording: Recording, path: Path) -> None:
    try:
        task = CompensationTask(recording, torch.device("cpu"))
        register(recording, task.mask, task.is_linear, path)
    except ProcamError as error:
        raise ProcamError(f"{recording.name}: {error}") from None


def _about(
    network: str, dataset: Dataset, steps: int, crop_px: int, device: torch.device
) -> dict[str, Any]:
    count = len(dataset)
    frames = min(len(recording.inputs("train")) for recording in dataset.values())
    amounts = [
        (steps, SCHEDULE.steps, "pre-training steps", "full"),
        (count, PAPER_SETUPS, "pre-training setups", "paper"),
        (frames, PAPER_FRAMES, "pairs a setup", "paper"),
        (crop_px, MAX_CROP_PX, "px crops", "full"),
    ]
    shortfall = ", ".join(
        f"{used} {unit} ({whose} {full})" for used, full, unit, whose in amounts if used < full
    )
    return ({"shortfall": shortfall} if shortfall else {}) | {
        "summary": f"{NETWORKS[network].__name__} pre-trained for {steps} steps on "
        f"{counted(count, 'setup')} of {frames} pairs",
        "steps": steps,
        "setups": count,
        "pairs_per_setup": frames,
        "crop_px": crop_px,
        "data_sha256": _checksum(dataset),
        "setup_recipes": _recipes(dataset),
        "device": device.type,
        "procam": version("procam"),
        "torch": str(torch.__version__),
    }
