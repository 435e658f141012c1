"""Random reads through the loaders against the same pairs as PNG files, from the page cache."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Subset

from procam import Dataset, PairDataset, PairStream, ProcamError
from procam.jobs.exporting import export_compennet
from procam.workers.machine import usable_cores
from speed import setups
from speed.measuring import Figures, isolated, median_s
from speed.options import Options
from speed.peers.png_folders import PngPairs
from speed.section import Cases, Found, Section
from speed.tables import Row, rounded, size, table, times

PEER = "png"
SOURCES = {
    PEER: "PNG folders, Pillow",
    "stored": "`PairDataset`",
    "stored-crops": "`PairDataset`, warped crops of half the side",
    "stream": "`PairStream`",
    "stream-crops": "`PairStream`, warped crops",
}
BATCH = 8
READS = {"png": 200, "stored": 1000, "stream": 120}
"""In a pass, so that each takes about as long."""
PAIRS_COMPARED = 16


def cases(options: Options) -> Cases:
    def measure(source: str) -> Figures:
        return isolated(options, _rates, setups.common_dataset(options), source)

    return {source: partial(measure, source) for source in SOURCES}


def _rates(options: Options, folder: Path, source: str) -> Figures:
    dataset, recording = Dataset.open(folder), setups.first_recording(folder)
    reads = BATCH * math.ceil(READS[source.split("-")[0]] * options.effort / BATCH)
    pairs, rates = _pairs(options, dataset, source, reads), {}
    for workers in [0] if options.cpu_time else [0, usable_cores()]:
        loader = DataLoader(pairs, BATCH, num_workers=workers, persistent_workers=workers > 0)
        _consume(loader)
        rates[workers] = reads / median_s(options, partial(_consume, loader))
    return {"rates": rates, "sizes": [*recording.input_size[::-1], *recording.camera_size[::-1]]}


def _consume(loader: DataLoader[Any]) -> None:
    for batch in loader:
        # Or a worker's shared memory would never be mapped.
        batch["input"].sum(), batch["capture"].sum()


def _pairs(options: Options, dataset: Dataset, source: str, reads: int) -> Any:
    crops = {}
    if source.endswith("crops"):
        side_px = min(next(iter(dataset.values())).input_size) // 2
        crops = {"crop_px": side_px, "surface": True, "cache": options.scratch}
    if source.startswith("stream"):
        return PairStream(dataset, pairs=reads, **crops)
    stored = PairDataset(dataset, **crops)
    order = np.random.default_rng(options.seed).integers(len(stored), size=reads).tolist()
    if source != PEER:
        return Subset(stored, order)
    homes = export_compennet(dataset.folder, options.scratch / "png", warped=False, device="cpu")
    pngs = PngPairs(homes.values())
    for index in order[:PAIRS_COMPARED]:
        if not all(torch.equal(stored[index][key], frame) for key, frame in pngs[index].items()):
            raise ProcamError(f"pair {index} differs from its PNGs; use 8-bit captures")
    return Subset(pngs, order)


def report(options: Options, found: Found) -> str:
    sizes = next(iter(found.values()))["sizes"]
    lead = "Pairs a second, of {}×{} inputs and {}×{} captures, in batches of {}:"
    rows = (_row(source, figures, found.get(PEER)) for source, figures in found.items())
    return f"{lead.format(*sizes, BATCH)}\n\n{table(rows)}"


def _row(source: str, figures: Figures, peer: Figures | None) -> Row:
    rates = figures["rates"]
    row: Row = {"source": SOURCES[source]}
    row |= {f"`num_workers={workers}`": rounded(round(rate)) for workers, rate in rates.items()}
    if peer:
        row["best against best"] = times(max(rates.values()) / max(peer["rates"].values()))
    return row | {"peak memory, with workers": size(figures["peak_bytes"])}


SECTION = Section("Loading", cases, report)
