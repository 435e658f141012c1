"""`procam show`: a picture of a setup or a dataset."""

from pathlib import Path
from typing import Annotated

import typer

from procam.cli.terminal import say
from procam.cli.working import working_on
from procam.errors import ProcamError
from procam.progress import silent
from procam.text import choices


def show(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="PRESET|SETUP.toml|DATASET|RIG.h5...",
            help="One setup gets a page of its own; several get a contact sheet.",
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(help="A .png or .jpg file.", show_default="NAME.png or sheet.jpg")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(help="Show only this setup of a dataset.", show_default="the first"),
    ] = None,
    sheet: Annotated[
        bool, typer.Option("--sheet", help="Draw a contact sheet of all of a dataset's setups.")
    ] = False,
    image: Annotated[Path | None, typer.Option(help="A photo to project.")] = None,
    width: Annotated[
        int, typer.Option(help="A wider camera is traced at this many pixels.", min=16, max=2048)
    ] = 320,
    quality: Annotated[
        float, typer.Option(help="Multiplies sample counts.", min=0.01, max=64)
    ] = 0.25,
    seed: Annotated[int, typer.Option(help="Decides the noise.", min=0)] = 0,
) -> None:
    """Draw the rig from above, its captures, every layer and the geometry."""
    from procam.pictures.overview import overview
    from procam.pictures.saving import check_destination, save_picture
    from procam.pictures.sheet import contact_sheet
    from procam.pictures.sources import Photographer, is_stored

    sheet = sheet or len(sources) > 1
    if image and not image.is_file():
        raise ProcamError(f"{image}: no such file; give --image a photo")
    with working_on("cpu", traces=not all(map(is_stored, sources))) as progress:
        photographer = Photographer(width, quality, seed, image, silent if sheet else progress)
        found = [pair for source in sources for pair in photographer.find(source).items()]
        names = [label for label, _ in found]
        if name is not None and name not in names:
            raise ProcamError(f"--name: no setup named {name!r}; choose from {choices(names)}")
        shoots = [shoot for label, shoot in found if name in (None, label)]
        out = out or Path("sheet.jpg" if sheet else f"{name or names[0]}.png")
        check_destination(out)
        if len(shoots) > 1 and not sheet:
            say(f"showing {names[0]}, the first of {len(names)} setups; see --name and --sheet")
        picture = contact_sheet(shoots, width, progress) if sheet else overview(shoots[0](0))
    save_picture(picture, out)
    print(out)
