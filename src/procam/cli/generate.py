"""`procam generate`: from setups to an HDF5 dataset."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from procam.cli.sampling import MAX_COUNT, Meshes, RangesFile, Size, Textures, chosen_ranges
from procam.cli.scaling import Scheduler, ShardText, WorkerCount, chosen_workers
from procam.cli.terminal import progress_bars
from procam.cli.working import working_on
from procam.errors import ProcamError
from procam.progress import Progress
from procam.workers import Workers

if TYPE_CHECKING:
    from procam.benchmark.planning.sources import Part
    from procam.datasets.reader import Dataset
    from procam.simulator.sampler import Ranges
    from procam.simulator.setup import Setup

PRETRAIN = "pretrain"


def _option(text: str, default: str | bool = False, **limits: Any) -> Any:
    return typer.Option(help=text, show_default=default, **limits)


def generate(
    out: Annotated[Path, _option("A new or empty folder, or that of a job to resume.")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PRESET|SETUP.toml|SUITE|pretrain...",
            help="What to capture. pretrain is CompenHR's pretraining set: 100 sampled setups "
            "with 500 images at 1024×1024.",
        ),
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
    count: Annotated[
        int | None, _option("Setups to sample. A larger count extends.", min=0, max=MAX_COUNT)
    ] = None,
    ranges: RangesFile = None,
    textures: Textures = None,
    meshes: Meshes = None,
    size: Size = None,
    renderer: Annotated[str | None, _option("transport, mitsuba or cycles.", "transport")] = None,
    spp: Annotated[int | None, _option("Samples per pixel of mitsuba or cycles.", "256")] = None,
    layers: Annotated[bool, typer.Option("--layers", help="Store every frame's layers.")] = False,
    operators_only: Annotated[
        bool, typer.Option("--operators-only", help="Store no captures; loaders make them.")
    ] = False,
    quality: Annotated[float | None, _option("Multiplies the trace's sample counts.", "1")] = None,
    device: Annotated[str | None, _option("cpu, cuda or cuda:N.", "cuda if there is one")] = None,
    workers: WorkerCount = None,
    shard: ShardText = None,
    scheduler: Scheduler = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate time, disk and memory, and write nothing.")
    ] = False,
) -> None:
    """Capture images on simulated setups, and store them with the true layers and geometry."""
    where = chosen_workers(workers, shard, scheduler)
    sources = sources or []
    pretraining = PRETRAIN in sources
    if not sources and not count:
        raise ProcamError("nothing to generate; name a preset, setup or suite, or give --count")
    sampling = {"--ranges": ranges, "--textures": textures, "--meshes": meshes, "--size": size}
    for flag, value in sampling.items():
        if value and not (count or pretraining):
            raise ProcamError(f"{flag} is for sampled setups; say how many with --count")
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
        "operators_only": operators_only or None,
    }
    given = {key: value for key, value in flags.items() if value is not None}
    chosen = chosen_ranges(ranges, textures, meshes, size)
    is_elsewhere = dry_run or where.scheduler
    with progress_bars() if is_elsewhere else working_on(device, traces=True) as progress:
        if not pretraining:
            parts = _parts(sources, count or 0, chosen, given, quality, progress)
        elif len(sources) == 1:
            parts = [_pretraining(count, chosen, given, quality)]
        else:
            raise ProcamError(f"{PRETRAIN}: it samples its own setups; generate it alone")
        if spp is not None and parts[0].options.renderer == "transport":
            raise ProcamError(
                "--spp is for --renderer mitsuba or cycles; the operator takes --quality"
            )
        for part in parts:
            if dry_run:
                _foretell(part, out / part.subfolder, device, where, progress)
            else:
                dataset = part.generate(out, device, progress, workers=where)
                _report(part, dataset, device, where)


def _parts(
    sources: list[str],
    count: int,
    ranges: "Ranges",
    given: dict[str, Any],
    quality: float | None,
    progress: Progress,
) -> list["Part"]:
    from procam.simulator.sampler import sample_setups

    first, *others = (_with_flags(part, given, quality) for part in _find(sources))
    if others and "task" in given:
        raise ProcamError("this suite has a part for each task; leave out --task")
    named = [*first.setups.items()]
    for index, sampled in enumerate(sample_setups(ranges, first.options.seed, count), start=1):
        named.append(sampled)
        progress("sampling setups", index, count)
    return [first.changed(setups=_distinct(named)), *others]


def _pretraining(
    count: int | None, ranges: "Ranges", given: dict[str, Any], quality: float | None
) -> "Part":
    from procam.benchmark.planning.sources import Part
    from procam.benchmark.suites.outline import Outline
    from procam.datasets.pretraining import PAPER_SETUPS, Sampled
    from procam.simulator.sampler.ranges import PAPER_SIDE_PX

    if given.get("test") == 0:
        raise ProcamError("--test 0 would train on the benchmark's test images; leave it out")
    if given.get("task") == "separation":
        raise ProcamError(f"{PRETRAIN} is for compensation; for --task separation, name no source")
    ranges = ranges if ranges.has_sizes else ranges.sized(PAPER_SIDE_PX)
    sampled = Sampled(PAPER_SETUPS if count is None else count, ranges)
    # Here the seed decides the setups alone: another would share out the photos otherwise.
    seed = _with_flags(Part(Outline(), {}, sampled.options()), given, quality).options.seed
    part = Part(Outline(), sampled.setups(seed), sampled.options())
    return _with_flags(part, given | {"seed": part.options.seed}, quality)


def _find(sources: list[str]) -> list["Part"]:
    """The setups, with the options that hold where no flag is given."""
    from procam.benchmark.planning.sources import Part, suite_parts
    from procam.benchmark.suites import is_suite
    from procam.benchmark.suites.outline import Outline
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
    from procam.datasets.generation.job import check_names

    if named:
        check_names([name for name, _ in named])
    return dict(named)


def _contents(part: "Part") -> str:
    setups = "1 setup" if len(part.setups) == 1 else f"{len(part.setups)} setups"
    if part.options.task == "separation":
        return f"{setups} with captures of the separation patterns"
    frames = ", ".join(f"{number} {split}" for split, number in part.options.counts.items())
    if part.options.operators_only:
        return f"{setups} as operators, with {frames} images"
    return f"{setups} with {frames} frames"


def _report(part: "Part", dataset: "Dataset", device: str | None, where: Workers) -> None:
    from procam.compute import torch_device

    place = "Dask" if where.scheduler else torch_device(device)
    print(f"{dataset.folder}: {_contents(part)} ({part.options.renderer} on {place})")
    if left := sum(state.state != "complete" for state in dataset.manifest.setups.values()):
        print(f"shard {where.shard} is done; other shards have {left} left")


def _foretell(
    part: "Part", folder: Path, device: str | None, where: Workers, progress: Progress
) -> None:
    from procam.datasets.costs import size_text
    from procam.datasets.generate import estimate
    from procam.workers.machine import usable_cores

    costs = estimate(part.setups, folder, part.options, progress, device, workers=where)
    here = "" if where.scheduler else f", or {_duration(costs.wall_s)} on {usable_cores()} cores"
    processes = "" if where.scheduler else f", of which {costs.processes} would run"
    print(f"{folder}: {_contents(part)}")
    print(f"to make: {costs.setups} of them")
    print(f"time:    about {_duration(costs.core_s)} on one CPU core{here}")
    print(f"disk:    about {size_text(costs.disk_bytes)}; {size_text(costs.free_disk_bytes)} free")
    print(f"memory:  up to {size_text(costs.worker_bytes)} a worker{processes}")
    try:
        costs.check()
    except ProcamError as refusal:
        print(f"It would be refused. {refusal}")


def _duration(seconds: float) -> str:
    if seconds >= 2 * 3600:
        return f"{seconds / 3600:,.1f} hours"
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.0f} seconds"
