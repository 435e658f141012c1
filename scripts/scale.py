"""Measure generation at scale. Run it on an otherwise idle machine.

python scripts/scale.py flat     memory and time per setup, over 200 small setups
python scripts/scale.py small    100 setups of 500 images at 256×256; it needs 16 GB of disk
python scripts/scale.py full     a setup at the paper's size, as frames and as operators; 7 GB
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import mean, median
from typing import Annotated, NamedTuple

import psutil
import typer

from procam.datasets.costs import size_text
from procam.datasets.generate import estimate, generate
from procam.datasets.pretraining import PAPER_SETUPS, Sampled
from procam.simulator.sampler import Ranges
from procam.workers import Workers
from procam.workers.machine import usable_cores

BLOCKS = 5
SAMPLE_EVERY_S = 0.05

app = typer.Typer(no_args_is_help=True, add_completion=False, help=__doc__.splitlines()[0])
Scratch = Annotated[Path | None, typer.Option(help="Where to write, in place of the system's.")]


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    """Of the command and its workers together."""
    inputs_bytes: int
    setups_bytes: int


@app.command()
def flat(
    count: Annotated[int, typer.Option(min=BLOCKS)] = 200, size: int = 32, quality: float = 0.25
) -> None:
    """Generate in one process, so that whatever a setup leaves behind adds up."""
    sampled = Sampled(count, Ranges().sized(size), train=16)
    options = sampled.options()
    options = options.model_copy(update={"trace": type(options.trace)(quality=quality)})
    marks = []

    def mark(label: str, done: int, total: int) -> None:
        if label == "setups" or (label.startswith("drawing") and done == total):
            process = psutil.Process()
            marks.append((time.process_time(), process.memory_info().rss, process.num_fds()))

    with tempfile.TemporaryDirectory() as out:
        generate(sampled.setups(0), out, options, mark, workers=Workers(1))
    print(f"{count} setups at {size}×{size} with 16 images, quality {quality}\n")
    print("| setups | CPU time per setup, median | memory, median | open files |")
    print("|---|---|---|---|")
    for block in range(BLOCKS):
        first, last = count * block // BLOCKS + 1, count * (block + 1) // BLOCKS
        seconds = median(marks[n][0] - marks[n - 1][0] for n in range(first, last + 1))
        memory = median(resident for _, resident, _ in marks[first : last + 1])
        print(f"| {first} to {last} | {seconds:.2f} s | {size_text(memory)} | {marks[last][2]} |")


@app.command()
def small(count: int = 100, train: int = 500, size: int = 256, scratch: Scratch = None) -> None:
    """Time `procam generate pretrain` with its default workers."""
    sampled = Sampled(count, Ranges().sized(size), train=train)
    with tempfile.TemporaryDirectory(dir=scratch) as out:
        told = estimate(sampled.setups(0), out, sampled.options())
    done = run(scratch, "pretrain", "--count", count, "--train", train, "--size", size)
    disk = done.inputs_bytes + done.setups_bytes
    print(f"{count} setups of {train} images at {size}×{size}, on {usable_cores()} cores\n")
    print("| | time | disk | peak memory |\n|---|---|---|---|")
    for name, seconds, stored, peak in [
        ("measured", done.seconds, disk, done.peak_bytes),
        ("--dry-run", told.wall_s, told.disk_bytes, told.processes * told.worker_bytes),
    ]:
        print(f"| {name} | {seconds / 60:.1f} min | {size_text(stored)} | {size_text(peak)} |")


@app.command()
def full(
    index: Annotated[
        list[int] | None,
        typer.Option(help="Of the setup; repeatable. 0 is matte, 3 glossy and 7 translucent."),
    ] = None,
    train: int = 500,
    size: int = 1024,
    scratch: Scratch = None,
) -> None:
    """Generate single setups of the pretraining set both ways, and project the whole set's cost."""
    sampled = Sampled(PAPER_SETUPS, Ranges().sized(size), train=train)
    setups = list(sampled.setups(0).items())
    chosen = dict(setups[number] for number in index or [0])
    camera = setups[0][1].camera
    print(f"{size}×{size} images, a {camera.width_px}×{camera.height_px} camera, {train} pairs")
    print(f"\n| setup | stored as | time on {usable_cores()} cores | peak memory | its file |")
    print("|---|---|---|---|---|")
    projections = []
    with tempfile.TemporaryDirectory() as folder:
        for form, flags in (("frames", []), ("operators", ["--operators-only"])):
            runs = []
            for name, setup in chosen.items():
                (described := Path(folder, f"{name}.toml")).write_text(setup.to_toml(), "utf-8")
                counts = ["--train", train, "--validation", 8, "--test", 1]
                runs.append(done := run(scratch, described, *counts, *flags))
                sizes = f"{size_text(done.peak_bytes)} | {size_text(done.setups_bytes)}"
                print(f"| {name} | {form} | {done.seconds:.0f} s | {sizes} |", flush=True)
            # The other setups differ from these as the estimates for them do.
            options = sampled.options().model_copy(update={"operators_only": bool(flags)})
            whole, part = (
                estimate(each, Path(folder, "none"), options) for each in (dict(setups), chosen)
            )
            inputs = mean(done.inputs_bytes for done in runs)
            stored = sum(done.setups_bytes for done in runs)
            stored *= (whole.disk_bytes - inputs) / (part.disk_bytes - inputs)
            hours = sum(done.seconds for done in runs) * whole.core_s / part.core_s / 3600
            projections.append((form, hours, inputs + stored))
    print(f"\nThe inputs, which all setups share, take {size_text(inputs)}.\n")
    print(f"| {PAPER_SETUPS} setups, a projection | time | disk |\n|---|---|---|")
    for form, hours, stored in projections:
        print(f"| {form} | {hours:.1f} h | {size_text(stored)} |")
    print(f"\nAs operators it is {projections[0][2] / projections[1][2]:.1f}× smaller.")


def run(scratch: Path | None, *arguments: object) -> Run:
    with tempfile.TemporaryDirectory(dir=scratch) as out:
        command = [sys.executable, "-m", "procam", "generate", *map(str, arguments), "--out", out]
        began, peak = time.perf_counter(), 0
        child = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while child.poll() is None:
            with suppress(psutil.Error):
                family = [child, *child.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(SAMPLE_EVERY_S)
        seconds = time.perf_counter() - began
        if child.returncode:
            raise typer.Exit(child.returncode)
        setups = sum(path.stat().st_size for path in Path(out, "setups").iterdir())
        return Run(seconds, peak, Path(out, "inputs.h5").stat().st_size, setups)


if __name__ == "__main__":
    app()
