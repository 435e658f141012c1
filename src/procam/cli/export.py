"""`procam export`: write procam's data in other tools' formats."""

from pathlib import Path
from typing import Annotated

import typer

from procam.cli.terminal import say

app = typer.Typer(no_args_is_help=True, help="Write a setup in another tool's format.")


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
    import torch

    from procam.datasets.photos import read_photo
    from procam.simulator.blender.export import save_blend
    from procam.simulator.presets import find_setup

    _, setup = find_setup(source)
    shown = None
    if image is not None:
        photo = read_photo(image, max(setup.projector.width_px, setup.projector.height_px))
        shown = torch.from_numpy(np.array(photo)).permute(2, 0, 1)[None]
    save_blend(setup, out, shown)
    say(f"wrote {out}")
