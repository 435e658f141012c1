"""`procam generate`: from setups to an HDF5 dataset."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from procam.cli.terminal import progress_bars
from procam.errors import ProcamError

if TYPE_CHECKING:
    from procam.benchmark.sources import Part
    from procam.simulator.setup import Setup

MAX_COUNT = 100_000


def _option(text: str, default: str | bool = False, **limits: Any) -> Any:
    return typer.Option(help=text, show_default=default, **limits)


def generate(
    out: Annotated[Path, _option("A new or empty folder, or that of a job to resume.")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="PRESET|SETUP.toml|SUITE...", help="What to capture."),
    ] = None,
    images: Annotated[Path | None, _option("A folder of photos to project.", "built in")] = None,
    train: Annotated[int | None, _option("Training frames per setup.", "500")] = None,
    validation: Annotated[int | None, _option("Validation frames.", "a tenth of --train")] = None,
    test: Annotated[int | None, _option("Test frames.", "200")] = None,
    input_px: Annotated[
        tuple[int, int] | None,
        _option("The images' width and height.", "the panel's", metavar="W H"),
    ] = None,
    task: Annotated[
        str | None,
        _option("compensation stores frames; separation, captures of patterns.", "compensation"),
    ] = None,
    seed: Annotated[int | None, _option("Decides images, noise and sampled setups.", "0")] = None,
    count: Annotated[int, _option("Setups to draw from the sampler.", min=0, max=MAX_COUNT)] = 0,
    ranges: Annotated[Path | None, _option("A TOML file of the sampler's ranges.")] = None,
    renderer: Annotated[str | None, _option("transport, mitsuba or cycles.", "transport")] = None,
    spp: Annotated[int | None, _option("Samples per pixel of mitsuba or cycles.", "256")] = None,
    layers: Annotated[bool, typer.Option("--layers", help="Store every frame's layers.")] = False,
    quality: Annotated[float | None, _option("Multiplies the trace's sample counts.", "1")] = None,
    device: Annotated[str | None, _option("cpu, cuda or cuda:N.", "cuda if there is one")] = None,
) -> None:
    """Capture images on simulated setups, and store them with the true layers and geometry."""
    from procam.compute import torch_device
    from procam.simulator.sampler import Ranges, sample_setups

    if not sources and not count:
        raise ProcamError("nothing to generate; name a preset, setup or suite, or give --count")
    if ranges and not count:
        raise ProcamError("--ranges is for sampled setups; say how many with --count")
    flags = {
        "images": images,
        "train": train,
        "validation": validation,
        "test": test,
        "input_px": input_px,
        "task": task,
        "seed": seed,
        "renderer": renderer,
        "samples_per_pixel": spp,
        "layers": layers or None,
    }
    given = {key: value for key, value in flags.items() if value is not None}
    first, *others = (_with_flags(part, given, quality) for part in _find(sources or []))
    if others and task:
        raise ProcamError("this suite has a part for each task; leave out --task")
    if spp is not None and first.options.renderer == "transport":
        raise ProcamError("--spp is for --renderer mitsuba or cycles; the operator takes --quality")
    place = torch_device(device)
    samples = sample_setups(Ranges.load(ranges) if ranges else Ranges(), first.options.seed, count)
    with progress_bars() as progress:
        named = [*first.setups.items()]
        for index, sampled in enumerate(samples, start=1):
            named.append(sampled)
            progress("sampling setups", index, count)
        parts = [first.changed(setups=_distinct(named)), *others]
        for part in parts:
            part.generate(out, place, progress)
    for part in parts:
        print(f"{out / part.subfolder}: {_contents(part)} ({part.options.renderer} on {place})")


def _find(sources: list[str]) -> list["Part"]:
    """The setups, with the options that hold where no flag is given."""
    from procam.benchmark.outline import Outline
    from procam.benchmark.sources import Part, suite_parts
    from procam.benchmark.suites import is_suite
    from procam.datasets.options import GenerateOptions
    from procam.simulator.presets import find_setup

    suites = [source for source in sources if is_suite(source)]
    if not suites:
        return [Part(Outline(), _distinct([*map(find_setup, sources)]), GenerateOptions())]
    if len(sources) > 1:
        raise ProcamError(f"{suites[0]}: a suite brings its own setups; generate it alone")
    return suite_parts(suites[0])


def _with_flags(part: "Part", given: dict[str, Any], quality: float | None) -> "Part":
    from procam.datasets.options import FRAME_OPTIONS, GenerateOptions
    from procam.descriptions import validate

    if part.subfolder:  # Those flags are for the suite's other part.
        given = {key: value for key, value in given.items() if key not in (*FRAME_OPTIONS, "task")}
    if quality is not None:
        given = given | {"trace": dict(part.options.trace) | {"quality": quality}}
    options = validate(GenerateOptions, dict(part.options) | given, Path("options"))
    return part.changed(options=options)


def _distinct(named: list[tuple[str, "Setup"]]) -> dict[str, "Setup"]:
    from procam.datasets.job import check_names

    if named:
        check_names([name for name, _ in named])
    return dict(named)


def _contents(part: "Part") -> str:
    setups = "1 setup" if len(part.setups) == 1 else f"{len(part.setups)} setups"
    if part.options.task == "separation":
        return f"{setups} with captures of the separation patterns"
    frames = ", ".join(f"{number} {split}" for split, number in part.options.counts.items())
    return f"{setups} with {frames} frames"
