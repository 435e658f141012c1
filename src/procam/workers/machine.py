"""The cores, memory and GPUs that this process may use, and its share of them."""

import os
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
_MEMORY_FILES = {
    "": ("memory.max", "anon"),
    "memory": ("memory.limit_in_bytes", "total_rss"),
}
"""By controller, for cgroup v2 and v1: the limit's file, and the name of the use in memory.stat."""


def usable_cores() -> int:
    """Within the affinity mask and the container's quota."""
    import loky

    return int(loky.cpu_count())


def free_memory_bytes() -> int:
    """Within the limits of this process's cgroups, which Slurm and containers set."""
    import psutil

    free = psutil.virtual_memory().available
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller in _MEMORY_FILES:
            group = Path(name.lstrip("/"))
            for level in (group, *group.parents):
                free = min(free, _room(CGROUPS / controller / level, *_MEMORY_FILES[controller]))
    return max(0, free)


def _room(group: Path, limit_file: str, use: str) -> int:
    try:
        counters = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        return int((group / limit_file).read_text()) - int(counters[use])
    except (OSError, KeyError, ValueError):  # No limit here: "max", or no such file.
        return 2**63


def thread_shares(processes: int) -> list[int]:
    """The cores, dealt out. OMP_NUM_THREADS stays a limit for each process."""
    cores, asked = usable_cores(), os.environ.get("OMP_NUM_THREADS", "")
    most = int(asked) if asked.isdecimal() else cores
    return [max(1, min(most, len(range(i, cores, processes)))) for i in range(processes)]


def limit_threads(count: int) -> None:
    """Each of these libraries would otherwise start a thread for every core that it sees."""
    import cv2
    import drjit
    import torch

    torch.set_num_threads(count)
    cv2.setNumThreads(count)
    drjit.set_thread_count(count)


def visible_gpus(device: str | None) -> list[str]:
    """Those that ``device`` stands for, as CUDA_VISIBLE_DEVICES would name them."""
    import torch

    from procam.compute import torch_device

    kind, _, index = str(torch_device(device)).partition(":")
    if kind != "cuda":
        return []
    count, listed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = listed.split(",")[:count] if listed else list(map(str, range(count)))
    return [names[int(index)]] if index else names
