"""`procam generate`: from setups to an HDF5 dataset."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from procam.cli.terminal import progress_bars
from procam.errors import ProcamError

if TYPE_CHECKING:
    from procam.datasets.options import GenerateOptions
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
    from procam.datasets import generate as generation
    from procam.datasets.job import check_names
    from procam.datasets.options import GenerateOptions
    from procam.descriptions import validate
    from procam.simulator.sampler import Ranges, sample_setups

    if not sources and not count:
        raise ProcamError("nothing to generate; name a preset, setup or suite, or give --count")
    if ranges and not count:
        raise ProcamError("--ranges is for sampled setups; say how many with --count")
    named, defaults = _find(sources or [])
    flags = {
        "images": images,
        "train": train,
        "validation": validation,
        "test": test,
        "seed": seed,
        "renderer": renderer,
        "samples_per_pixel": spp,
        "layers": layers or None,
        "trace": None if quality is None else dict(defaults.trace) | {"quality": quality},
    }
    given = {key: value for key, value in flags.items() if value is not None}
    options = validate(GenerateOptions, dict(defaults) | given, Path("options"))
    if spp is not None and options.renderer == "transport":
        raise ProcamError("--spp is for --renderer mitsuba or cycles; the operator takes --quality")
    place = torch_device(device)
    samples = sample_setups(Ranges.load(ranges) if ranges else Ranges(), options.seed, count)
    with progress_bars() as progress:
        for index, sampled in enumerate(samples, start=1):
            named.append(sampled)
            progress("sampling setups", index, count)
        check_names([name for name, _ in named])
        dataset = generation.generate(dict(named), out, options, progress, place)
    frames = ", ".join(f"{number} {split}" for split, number in options.counts.items())
    setups = "1 setup" if len(dataset) == 1 else f"{len(dataset)} setups"
    print(f"{out}: {setups} with {frames} frames ({options.renderer} on {place})")


def _find(sources: list[str]) -> tuple[list[tuple[str, "Setup"]], "GenerateOptions"]:
    """The setups, and the options that hold where no flag is given."""
    from procam.benchmark.suites import find_suite, is_suite
    from procam.datasets.options import GenerateOptions
    from procam.simulator.presets import find_setup

    suites = [source for source in sources if is_suite(source)]
    if not suites:
        return [find_setup(source) for source in sources], GenerateOptions()
    if len(sources) > 1:
        raise ProcamError(f"{suites[0]}: a suite brings its own setups; generate it alone")
    suite = find_suite(suites[0])
    return list(suite.setups.items()), suite.options
