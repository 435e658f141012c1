"""`procam export`: write procam's data in other tools' formats."""

from pathlib import Path
from typing import Annotated

import typer

from procam.cli import export_inputs
from procam.cli.options import Device, ResumableOut, option
from procam.cli.scaling import WorkerCount
from procam.cli.terminal import say
from procam.cli.working import working_on

app = typer.Typer(no_args_is_help=True, help="Write a setup or a dataset in another tool's format.")


@app.command()
def blend(
    source: Annotated[str, typer.Argument(metavar="PRESET|SETUP.toml", help="What to save.")],
    out: Annotated[Path, typer.Option(help="A new .blend file.")],
    image: Annotated[
        Path | None, typer.Option(help="What the projector shows.", show_default="a checker")
    ] = None,
) -> None:
    """Save a setup as a Blender file, with a working projector and its images packed."""
    import numpy as np

    from procam.datasets.photos import read_photo
    from procam.simulator.blender.export import save_blend
    from procam.simulator.frames import to_tensor
    from procam.simulator.presets import find_setup

    _, setup = find_setup(source)
    shown = None
    if image is not None:
        photo = read_photo(image, max(setup.projector.width_px, setup.projector.height_px))
        shown = to_tensor(np.asarray(photo)[None])
    save_blend(setup, out, shown)
    say(f"wrote {out}")


@app.command()
def compennet(
    dataset: Annotated[Path, typer.Argument(help="A dataset with frames for compensation.")],
    out: ResumableOut,
    setup: Annotated[
        list[str] | None, option("NAME", "Repeat for each setup to export.", "all")
    ] = None,
    warped: Annotated[
        bool, typer.Option(help="Add cam/warpSL: the captures, warped by the true geometry.")
    ] = True,
    device: Device = None,
    workers: WorkerCount = None,
) -> None:
    """Write the folders of PNGs that the CompenNet++, CompenNeSt++ and CompenHR code reads."""
    from procam.jobs.exporting import export_compennet

    with working_on(device) as progress:
        homes = export_compennet(
            dataset,
            out,
            setups=setup or (),
            warped=warped,
            device=device,
            workers=workers,
            progress=progress,
        )
    for home in homes.values():
        print(out / home.relative_to(out.absolute()))


app.command()(export_inputs.inputs)
