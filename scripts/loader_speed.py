"""Random reads through the loader against the same pairs as PNGs, and the stream's throughput.

python scripts/loader_speed.py [DATASET] [--reads N] [--workers N]

Without a dataset it generates one: 2 presets × 200 pairs at 256×256. All files are read once
before the clock starts, so both sides come from the page cache.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Subset

from procam.datasets.generate import generate
from procam.datasets.loader import PairDataset
from procam.datasets.options import GenerateOptions
from procam.datasets.reader import Dataset
from procam.datasets.stream import PairStream
from procam.jobs.exporting import export_compennet
from procam.simulator.frames import to_tensor
from procam.simulator.presets import load_preset

PRESETS = ("corner", "cloth")
BATCH = 8


class PngPairs(torch.utils.data.Dataset[dict[str, torch.Tensor]]):
    """The usual research loader, with the same conversion to floats as ours."""

    def __init__(self, homes: Iterable[Path]) -> None:
        self.files = [
            {"input": home.parent / "train" / capture.name, "capture": capture}
            for home in homes
            for capture in sorted((home / "cam/raw/train").iterdir())
        ]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        files = self.files[index].items()
        return {field: to_tensor(np.asarray(Image.open(path))) for field, path in files}


def pairs_per_s(
    runs: dict[str, tuple[Any, int | None, int]], repeats: int, clock: Callable[[], float]
) -> dict[str, float]:
    """The median of passes that take turns, after one that warms the caches and the workers."""
    loaders = {
        name: DataLoader(pairs, batch, num_workers=workers, persistent_workers=workers > 0)
        for name, (pairs, batch, workers) in runs.items()
    }
    rates: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(1 + repeats):
        for name, loader in loaders.items():
            start = clock()
            for _ in loader:
                pass
            rates[name].append(len(runs[name][0]) / (clock() - start))
    return {name: statistics.median(each[1:]) for name, each in rates.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", type=Path, help="8-bit, with frames of one size")
    parser.add_argument("--reads", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2, help="0 leaves out those rows")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; no workers")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.dataset:
            dataset = Dataset.open(arguments.dataset)
        else:
            options = GenerateOptions(train=200, validation=0, test=0)
            setups = {name: load_preset(name) for name in PRESETS}
            dataset = generate(setups, Path(scratch, "data"), options, device="cpu")
        homes = export_compennet(dataset.folder, Path(scratch, "png"), warped=False, device="cpu")
        ours, pngs = PairDataset(dataset), PngPairs(homes.values())
        order = np.random.default_rng(0).integers(len(ours), size=arguments.reads).tolist()
        for index in set(order):
            stored, decoded = ours[index], pngs[index]
            if not all(torch.equal(stored[field], decoded[field]) for field in decoded):
                raise SystemExit(f"pair {index} differs; use a dataset of 8-bit captures")

        first = next(iter(dataset.values()))
        crops = {"crop_px": min(first.input_size) // 2, "surface": True, "cache": scratch}
        sources = {
            "PNG folders, Pillow": Subset(pngs, order),
            "PairDataset": Subset(ours, order),
            "PairDataset, warped crops": Subset(PairDataset(dataset, **crops), order),
            "PairStream": PairStream(dataset, pairs=arguments.reads),
            "PairStream, warped crops": PairStream(dataset, pairs=arguments.reads, **crops),
        }
        sizes = (*first.input_size[::-1], *first.camera_size[::-1])
        print("{} setups; inputs {}×{}, captures {}×{}".format(len(dataset), *sizes))
        clock = time.process_time if arguments.cpu_time else time.perf_counter
        ways = {"one by one, in this process": (None, 0)}
        if arguments.workers and not arguments.cpu_time:
            ways[f"batches of {BATCH}, {arguments.workers} workers"] = BATCH, arguments.workers
        for way, choice in ways.items():
            runs = {name: (pairs, *choice) for name, pairs in sources.items()}
            rates = pairs_per_s(runs, arguments.repeats, clock)
            print(f"\n| {way} | pairs/s | against PNG |\n|---|---|---|")
            for name, rate in rates.items():
                print(f"| {name} | {rate:.0f} | {rate / rates['PNG folders, Pillow']:.1f}× |")


if __name__ == "__main__":
    main()
