"""Time the product. Run it on an otherwise idle machine.

python scripts/speed.py frames    a dataset, all in, against per-frame Mitsuba at equal error
python scripts/speed.py traces    the time and peak memory of each preset's trace
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, NamedTuple

import torch
import typer
from torch import Tensor

from procam import ProcamError, Rig, Setup
from procam.cli.terminal import say
from procam.datasets.reader import Dataset
from procam.simulator.mitsuba.frames import MitsubaRenderer
from procam.simulator.presets import find_setup, preset_names
from procam.simulator.verification.estimates import decibels, displayed, squared_error

PILOT_SAMPLES = (4, 36)
AMBIENT_SAMPLES = 100

app = typer.Typer(no_args_is_help=True, add_completion=False, help=__doc__.splitlines()[0])


class Cost(NamedTuple):
    seconds: float
    peak_gb: float


class Trial(NamedTuple):
    """Per-frame Mitsuba at one sample count. Errors are mean squares, in display encoding."""

    samples_per_pixel: int
    seconds_per_frame: float
    error: float
    operator_error: float


@app.command()
def frames(
    preset: Annotated[str, typer.Argument(help="A preset or a TOML file.")] = "corner",
    count: Annotated[int, typer.Option(min=7, help="Frames in the dataset.")] = 700,
    side: Annotated[int, typer.Option(min=16, help="Pixels per side of both devices.")] = 256,
    timed: Annotated[int, typer.Option(min=1, help="Frames that Mitsuba renders, twice.")] = 2,
) -> None:
    """Generate a dataset, then find what per-frame Mitsuba needs for the same error."""
    name, setup = find_setup(preset)
    setup = resized(setup, (side, side), (side, side))
    with tempfile.TemporaryDirectory() as scratch:
        described, out = Path(scratch, f"{name}.toml"), Path(scratch, "all")
        described.write_text(setup.to_toml(), encoding="utf-8")
        # The first run fills the kernel cache, as Mitsuba's own first frame does below.
        cold = generate(described, Path(scratch, "few"), train=1, test=1)
        cost = generate(described, out, train=count - count * 2 // 7, test=count * 2 // 7)
        recording = Dataset.open(out)[name]
        rig, inputs = recording.rig(), recording.inputs("test")[:timed]
    trial, equal_samples = Peer(rig, inputs).at_equal_error()

    peer_s = trial.seconds_per_frame * count
    equal_s = peer_s * equal_samples / trial.samples_per_pixel
    print(f"{name}: {count} frames at {side}×{side}, {torch.get_num_threads()} threads\n")
    print("| | time | error | peak memory |\n|---|---|---|---|")
    print(
        f"| operator: start-up, content, tracing, camera and writing | {cost.seconds:.1f} s "
        f"| {decibels(trial.operator_error):.1f} dB | {cost.peak_gb:.2f} GB |"
    )
    print(
        f"| per-frame Mitsuba, {trial.samples_per_pixel} samples per pixel: rendering alone "
        f"| {peer_s:.0f} s ({trial.seconds_per_frame:.2f} s a frame) "
        f"| {decibels(trial.error):.1f} dB | |"
    )
    print(f"\nratio: {peer_s / cost.seconds:.0f}× as measured")
    print(f"ratio: {equal_s / cost.seconds:.0f}× at equal error ({equal_samples:.0f} samples)")
    print(f"a first run of 2 frames, which compiles any new kernels, took {cold.seconds:.1f} s")


@app.command()
def traces(
    presets: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    side: Annotated[int, typer.Option(min=16, help="Pixels per side of both devices.")] = 256,
    large: Annotated[
        str, typer.Option(help="Also trace this at 4 times the side, for a 16:9 camera.")
    ] = "corner",
) -> None:
    """Trace each preset twice, in new processes; the second finds its kernels compiled."""
    jobs = [(preset, (side, side), (side, side)) for preset in presets or preset_names()]
    if large:
        jobs.append((large, (4 * side, 4 * side), (side * 1920 // 256, side * 1080 // 256)))
    print("| setup | projector | camera | first trace | trace | per camera pixel | peak memory |")
    print("|---|---|---|---|---|---|---|")
    for preset, projector_px, camera_px in jobs:
        name, setup = find_setup(preset)
        setup = resized(setup, projector_px, camera_px)
        # Kernels do not depend on the size, so the large trace need not be paid for twice.
        once = projector_px != (side, side)
        costs = [trace(setup) for _ in range(1 if once else 2)]
        cells = [
            name,
            *("{}×{}".format(*size) for size in (projector_px, camera_px)),
            *(f"{cost.seconds:.1f} s" for cost in (costs[0], costs[-1])),
            f"{costs[-1].seconds / math.prod(camera_px) * 1e6:.0f} µs",
            f"{max(cost.peak_gb for cost in costs):.2f} GB",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


class Peer:
    """Two seeds of per-frame Mitsuba, each loaded once.

    Everything doubtful is settled in its favour. Its ambient light costs no time and has no
    noise, as if rendered once with unlimited samples; its camera and its writing are free.
    """

    def __init__(self, rig: Rig, inputs: Tensor) -> None:
        self.expose, self.emitted = rig.camera.expose, rig.projector(inputs)
        self.operator = self.expose(rig.transport.radiance(self.emitted))
        self.renderers = [
            MitsubaRenderer(rig.setup, seed=seed, ambient_samples_per_pixel=AMBIENT_SAMPLES)
            for seed in (1, 2)
        ]
        ambient = [each.ambient.expand_as(self.operator[:1]) for each in self.renderers]
        self.ambient_noise = self.expose(ambient[0] - ambient[1]) / 2

    def at_equal_error(self) -> tuple[Trial, float]:
        """A trial near the operator's error, and the samples per pixel that reach it exactly."""
        low, high = map(self.trial, PILOT_SAMPLES)
        samples = samples_to_match(low, high)
        last = self.trial(max(1, round(math.sqrt(samples)) ** 2))
        return last, samples_to_match(low if samples > 16 else high, last)

    def trial(self, samples_per_pixel: int) -> Trial:
        draws, seconds = [], []
        for renderer in self.renderers:
            renderer.samples_per_pixel = samples_per_pixel
            radiance = []
            for frame in self.emitted.split(1):
                start = time.perf_counter()
                radiance.append(renderer.radiance(frame))
                seconds.append(time.perf_counter() - start)
            draws.append(self.expose(torch.cat(radiance)))
        operator = squared_error(
            self.operator.flatten(-2)[None], torch.stack(draws).flatten(-2), displayed
        )
        first, second = draws[0] - self.ambient_noise, draws[1] + self.ambient_noise
        error = float((displayed(first) - displayed(second)).square().mean()) / 2
        say(
            f"at {samples_per_pixel} samples per pixel Mitsuba has {decibels(error):.1f} dB, "
            f"and puts the operator at {decibels(operator.converged.value):.1f} dB"
        )
        # The fastest frame: the first of them also compiles the kernel.
        return Trial(samples_per_pixel, min(seconds), error, operator.converged.value)


def samples_to_match(other: Trial, trial: Trial) -> float:
    """Where the power law through two trials meets the operator's error, as ``trial`` has it."""
    # Stratified samples converge faster than 1 / n, so the rate is measured, not assumed.
    rate = math.log(other.error / trial.error, trial.samples_per_pixel / other.samples_per_pixel)
    # A trial cannot resolve an error far below its own, and so takes it to be no smaller.
    wanted = max(trial.operator_error, trial.error / 32)
    return trial.samples_per_pixel * (trial.error / wanted) ** (1 / rate)


def resized(setup: Setup, projector_px: tuple[int, int], camera_px: tuple[int, int]) -> Setup:
    """The same horizontal fields of view, on other pixel grids."""
    tables = setup.model_dump()
    for device, (width_px, height_px) in {"projector": projector_px, "camera": camera_px}.items():
        scaled = getattr(setup.rescaled(width_px / tables[device]["width_px"]), device)
        tables[device] |= {"intrinsics": scaled.intrinsics}
        tables[device] |= {"width_px": width_px, "height_px": height_px}
    return Setup.model_validate(tables)


def generate(setup: Path, out: Path, train: int, test: int) -> Cost:
    """The command as a user runs it, start-up included."""
    options = ["--out", out, "--train", train, "--validation", 0, "--test", test]
    return run_python("from procam.cli import main; main()", "generate", setup, *options)[0]


def trace(setup: Setup) -> Cost:
    """``Rig.trace``, with the loading of Mitsuba but not of torch."""
    code = (
        "import sys, time; from procam import Rig, Setup; "
        "setup = Setup.model_validate_json(sys.argv[1]); start = time.perf_counter(); "
        "Rig.trace(setup); print(time.perf_counter() - start)"
    )
    cost, printed = run_python(code, setup.model_dump_json())
    return Cost(float(printed), cost.peak_gb)


def run_python(code: str, *arguments: object) -> tuple[Cost, str]:
    """A process of its own, so that the peak memory is the job's."""
    start = time.perf_counter()
    command = [sys.executable, "-P", "-c", code, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit("the timed job failed")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9), printed


if __name__ == "__main__":
    try:
        app()
    except ProcamError as error:
        sys.exit(f"error: {error}")
