import platform
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional

from procam.benchmark.protocols.costs import Usage, count_flops, count_parameters

IMAGE = torch.zeros(1, 3, 8, 8)
HOLDS_100_MB_TWICE = """
import torch
from procam.benchmark.running.memory import PeakMemory

for _ in range(2):
    with PeakMemory(torch.device("cpu")) as memory:
        held = [torch.ones(25_000) for _ in range(1000)]
    del held
    print(memory.rise_mb)
"""


@pytest.mark.parametrize(
    ("call", "flops"),
    [
        (nn.Conv2d(3, 5, 3, padding=1), 2 * 64 * 5 * 3 * 9),
        (nn.ConvTranspose2d(3, 5, 2, 2), 2 * 64 * 5 * 3 * 4),
        (lambda image: (image * 2 + 1).sum(dim=1), 3 * 192),
        (lambda image: image.clone().permute(0, 2, 3, 1).contiguous(), 0),
        (lambda image: functional.grid_sample(image, IMAGE[..., :2], align_corners=False), 8 * 72),
    ],
)
def test_flops_are_those_counted_on_paper(call, flops):
    assert count_flops(call, IMAGE) == flops
    assert count_flops(torch.inference_mode()(call), IMAGE) == flops


def test_parameters_count_once_whether_frozen_or_shared():
    class Method:
        def __init__(self):
            self.first = nn.Linear(3, 4).requires_grad_(False)
            self.both = nn.Sequential(self.first, nn.Linear(4, 1))

    assert count_parameters(Method()) == 16 + 5
    assert count_parameters(Usage()) is None


def test_a_method_may_be_a_module_itself_or_have_slots():
    class Slotted:
        __slots__ = ()

    assert count_parameters(nn.Linear(3, 4)) == 16
    assert count_parameters(Slotted()) is None


def test_a_pixel_is_clipped_if_any_channel_is_at_either_end():
    usage = Usage(frames=1)
    pixels = [[0, 9, 9], [9, 255, 255], [1, 254, 9], [9, 9, 9]]

    usage.count_clipped(torch.tensor(pixels, dtype=torch.uint8).T.reshape(1, 3, 2, 2))

    assert usage.per_frame()["clipped_share"] == 0.5


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="measured only with glibc")
def test_memory_is_charged_even_where_earlier_work_freed_as_much():
    # In a process of its own, since the heap that other tests leave moves the figure.
    printed = subprocess.check_output([sys.executable, "-c", HOLDS_100_MB_TWICE], text=True)

    # Pages that were partly in use make up the difference.
    assert [*map(float, printed.split())] == pytest.approx([100, 100], rel=0.2)
