"""Measure what is missing, and print the tables."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Any

import typer

from procam import Dataset, ProcamError
from procam.cli.terminal import one_line_failures, say, show
from procam.compute import torch_device
from procam.files import write_text
from speed import setups
from speed.catalogue import ON_REQUEST, USUAL
from speed.measuring import procam
from speed.options import Options
from speed.store import Store

SECTIONS = USUAL | ON_REQUEST
TABLES = "tables.md"

app = typer.Typer(add_completion=False)


def _option(text: str, **limits: Any) -> Any:
    return typer.Option(help=text, **limits)


@app.command()
def speed(
    out: Annotated[Path, _option("A new or empty folder, or that of a run to resume.")],
    sections: Annotated[
        list[str] | None,
        typer.Argument(help=f"By default {', '.join(USUAL)}. Also {', '.join(ON_REQUEST)}."),
    ] = None,
    case: Annotated[list[str] | None, _option("Only these; * is a wildcard. Repeatable.")] = None,
    setup: Annotated[
        list[str] | None, _option("Presets or TOML files for generation, large and gradient.")
    ] = None,
    dataset: Annotated[
        Path | None, _option("For inference, fitting, loaders, plugin and scores.")
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Replace what is stored.")] = False,
    seed: Annotated[int, _option("Decides the fresh setups, images and noise.", min=0)] = 0,
    side: Annotated[int, _option("The small size, a multiple of 16; large is 4×.", min=32)] = 256,
    frames: Annotated[int, _option("In a dataset.", min=14)] = 700,
    effort: Annotated[float, _option("Multiplies the time for repeats and errors.", min=0.01)] = 1,
    device: Annotated[str, _option("cpu, cuda or cuda:N.")] = "cpu",
    cpu_time: Annotated[bool, typer.Option("--cpu-time", help="For a busy machine.")] = False,
) -> None:
    """Time the product beside its peers, and print Markdown tables. Use an idle machine."""
    with one_line_failures():
        if unknown := set(sections or ()) - set(SECTIONS):
            raise ProcamError(f"no section named {min(unknown)}; choose from {', '.join(SECTIONS)}")
        if side % 16:
            raise ProcamError(f"--side: the networks need a multiple of 16; got {side}")
        place, given = str(torch_device(device)), tuple(setup or ())
        data = dataset and Dataset.open(dataset).folder.absolute()
        options = Options(out.absolute(), seed, side, frames, effort, place, cpu_time, given, data)
        failed = run(options, sections or list(USUAL), case or ["*"], again)
        if failed:
            raise ProcamError(f"failed: {', '.join(failed)}")


def run(options: Options, names: list[str], patterns: list[str], again: bool) -> list[str]:
    """Returns the cases that failed. One failure does not stop the others."""
    offered = [(name, *case) for name in names for case in SECTIONS[name].cases(options).items()]
    chosen = [each for each in offered if any(fnmatch(each[1], pattern) for pattern in patterns)]
    if not chosen:
        raise ProcamError(f"--case: choose from {', '.join(case for _, case, _ in offered)}")
    store, failed = Store(options), []
    missing = [each for each in chosen if again or store.load(*each[:2]) is None]
    with _scratch(options):
        if missing:
            _warm_up(options)
        for name, case, measure in missing:
            started_s = time.monotonic()
            try:
                store.save(name, case, measure())
            except ProcamError as error:
                failed.append(f"{name}/{case}")
                typer.echo(f"{name}/{case}: {error}", err=True)
            say(f"{name}/{case}: took {time.monotonic() - started_s:.0f} s")
    write_text(options.folder / TABLES, _tables(options, store, list(SECTIONS)) + "\n")
    show(_tables(options, store, names))
    return failed


@contextmanager
def _scratch(options: Options) -> Iterator[None]:
    shutil.rmtree(options.scratch, ignore_errors=True)  # A killed run leaves it.
    options.scratch.mkdir()
    try:
        yield
    finally:
        shutil.rmtree(options.scratch)


def _warm_up(options: Options) -> None:
    """What only an installation's first run pays: bytecode, and the proof that Mitsuba works."""
    described = setups.saved(setups.sized(options, "flat", 16), options.scratch / "warm-up.toml")
    flags = *setups.frame_counts(8), "--device", options.device
    procam(options, "generate", described, *flags, "--out", options.scratch / "warm-up")


def _tables(options: Options, store: Store, names: list[str]) -> str:
    parts = [store.heading()]
    for name in names:
        section = SECTIONS[name]
        stored = {case: store.load(name, case) for case in section.cases(options)}
        if found := {case: figures for case, figures in stored.items() if figures is not None}:
            parts += [f"## {section.title}", section.report(options, found)]
    return "\n\n".join(parts)
