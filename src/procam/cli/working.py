"""Progress for the commands that compute, which say where they do."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from procam.cli.terminal import progress_bars, say
from procam.progress import Progress


@contextmanager
def working_on(device: str | None, traces: bool = False) -> Iterator[Progress]:
    """``progress_bars`` that name the device once work begins, so a refusal stays one line.

    Args:
        device: As ``--device`` gives it.
        traces: Whether Mitsuba runs too, on a device of its own choice.
    """

    @cache
    def say_device() -> None:
        from procam.compute import torch_device
        from procam.hardware import device_label
        from procam.simulator.mitsuba.runtime import choose_variant

        renderer = f", and Mitsuba's {choose_variant()}" if traces else ""
        say(f"using {device_label(torch_device(device))}{renderer}")

    with progress_bars() as progress:

        def report(label: str, done: int, total: int) -> None:
            say_device()
            progress(label, done, total)

        yield report
    say_device()
