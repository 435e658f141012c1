"""Has a network learned the trace's noise? Score it on captures that Mitsuba renders one by one.

python scripts/per_frame_check.py DATASET SETUP
"""

from contextlib import closing
from pathlib import Path

import torch
import typer

from procam.baselines.compensation.compenhr import CompenHR
from procam.baselines.training import Training
from procam.benchmark.protocols.compensation import CompensationTask
from procam.datasets.reader import Dataset
from procam.metrics import score


def main(
    dataset: Path, setup: str, steps: int = 1000, frames: int = 16, samples_per_pixel: int = 1024
) -> None:
    """Train CompenHR on a dataset with an 8-bit camera, then score its first test images twice."""
    recording = Dataset.open(dataset)[setup]
    task, method = CompensationTask(recording, torch.device("cpu")), CompenHR()
    method.fit(task.data(Training(steps)))
    inputs = recording.inputs("test")[:frames]
    with closing(recording.rig().with_renderer("mitsuba", samples_per_pixel)) as per_frame:
        rendered = per_frame.capture(inputs)
    captures = {"operator": recording.captures("test")[:frames], "per-frame Mitsuba": rendered}
    for source, seen in captures.items():
        print(f"{source}: {score(method.compensate(seen * task.mask), inputs).psnr:.2f} dB")


if __name__ == "__main__":
    typer.run(main)
