"""`procam import`: make a dataset from real captures."""

from pathlib import Path
from typing import Annotated

import typer

from procam.cli.options import ResumableOut, option
from procam.cli.scaling import WorkerCount
from procam.cli.terminal import progress_bars
from procam.text import counted

app = typer.Typer(no_args_is_help=True, help="Make a dataset from real captures.")


@app.command()
def compennet(
    root: Annotated[Path, typer.Argument(help="A setup's folder, or one with setups below it.")],
    out: ResumableOut,
    setup: Annotated[
        list[str] | None, option("NAME", "Repeat for each setup to import.", "all")
    ] = None,
    inputs: Annotated[Path | None, option("DIR", "The projected images, if elsewhere.")] = None,
    size: Annotated[str | None, option("WxH", "Stretch the inputs to this.", "their own")] = None,
    validation: Annotated[
        int | None,
        option("N", "Without such a folder, hold out the last N.", "an eleventh, up to 16", min=0),
    ] = None,
    test: Annotated[int | None, option("N", "Likewise.", "a fifth, up to 200", min=0)] = None,
    linear: Annotated[
        bool, typer.Option("--linear", help="The captures are in linear light.")
    ] = False,
    bits: Annotated[
        int | None, option("N", "The camera fills only the low N of 16 bits.", min=9, max=16)
    ] = None,
    shrink: Annotated[
        int | None,
        option("N", "Shrink the captures N times.", "only if far finer than the inputs", min=1),
    ] = None,
    estimate_references: Annotated[
        bool,
        typer.Option(
            "--estimate-references", help="Make up a missing black, gray or white from the pairs."
        ),
    ] = False,
    trust_names: Annotated[
        bool, typer.Option("--trust-names", help="Do not look for captures of the wrong input.")
    ] = False,
    workers: WorkerCount = None,
) -> None:
    """Read the CompenNet++, CompenNeSt++ or CompenHR layout, or plain paired folders."""
    from procam.datasets.import_plan import ImportOptions
    from procam.datasets.options import SPLITS
    from procam.datasets.real.sizes import parse_size
    from procam.jobs.importing import import_compennet

    options = ImportOptions(
        size_px=None if size is None else parse_size(size)[::-1],
        validation=validation,
        test=test,
        linear=linear,
        bits=bits,
        shrink=shrink,
        estimate_references=estimate_references,
    )
    with progress_bars() as progress:
        dataset = import_compennet(
            root,
            out,
            options,
            inputs=inputs,
            setups=setup or (),
            trust_names=trust_names,
            workers=workers,
            progress=progress,
        )
    for name, recording in dataset.items():
        counts = ", ".join(f"{len(recording.inputs(split))} {split}" for split in SPLITS)
        sizes = ("{1}x{0}".format(*size) for size in (recording.input_size, recording.camera_size))
        print("{}: {} pairs; inputs {}, captures {}".format(name, counts, *sizes))
    print(f"{out}: {counted(len(dataset), 'real setup')}")
