"""What every measurement is given."""

import time
from dataclasses import dataclass
from pathlib import Path

import torch

Size = tuple[int, int]
"""A width and a height."""


@dataclass(frozen=True)
class Options:
    folder: Path
    seed: int
    side_px: int
    frames: int
    effort: float
    """Multiplies the time spent on repeats and on estimating errors."""
    device: str
    cpu_time: bool
    setups: tuple[str, ...] = ()
    """Presets or TOML files, in place of a section's own."""
    dataset: Path | None = None
    """In place of the one that the sections generate."""

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    @property
    def large_px(self) -> int:
        return 4 * self.side_px

    def now_s(self) -> float:
        """The wall clock, once the GPU is idle; or the CPU time of this process."""
        if self.device != "cpu":
            torch.cuda.synchronize(self.device)
        return time.process_time() if self.cpu_time else time.perf_counter()


def paper_camera_px(side_px: int) -> Size:
    """For a square panel, in the proportions of CompenHR's 1920×1080 to 1024×1024."""
    return side_px * 1920 // 1024, side_px * 1080 // 1024
